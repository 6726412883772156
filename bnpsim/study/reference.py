"""Keeping a study's tables as a reference."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bnpsim.documents import read_json
from bnpsim.errors import InputError
from bnpsim.files import write_atomically

DIGITS = {"estimate": 6, "mcse": 3}


def keep_reference(folder: Path, reference: Path, figures: Sequence[str]) -> list[Path]:
    """Replace the reference's tables, figures and provenance by those of a finished study."""
    read_json(folder / "provenance.json")
    occupied = any((reference / name).exists() for name in ("tables", "figures"))
    if (reference / "store").exists() or (occupied and not (reference / "provenance.json").exists()):
        raise InputError(f"{reference} holds other files than a reference; choose another folder")
    files = {Path("provenance.json"): (folder / "provenance.json").read_bytes()}
    for path in sorted((folder / "tables").glob("*.csv")):
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        for column in DIGITS.keys() & set(table):
            table[column] = [value and f"{float(value):.{DIGITS[column]}g}" for value in table[column]]
        files[path.relative_to(folder)] = table.to_csv(index=False, lineterminator="\n").encode()
    for name in figures:
        path = Path("figures", f"{name}.png")
        if not (folder / path).is_file():
            raise InputError(f"{folder} has no figure {name!r}")
        files[path] = (folder / path).read_bytes()
    for path in [*reference.glob("tables/*.csv"), *reference.glob("figures/*.png")]:
        path.unlink()
    for path, content in files.items():
        write_atomically(reference / path, content)
    return [reference / path for path in files]
