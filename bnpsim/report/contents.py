"""What a study's folder holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bnpsim.documents import read_json
from bnpsim.exports import read_csv
from bnpsim.report.layout import Block, as_blocks

_READING_ORDER = ("consistency", "clt", "regression", "heterogeneity", "calibration", "spot_checks", "real_data")


@dataclass(frozen=True)
class Picture:
    name: str
    png: Path
    caption: str


@dataclass(frozen=True)
class Experiment:
    """`tables` maps the name of each CSV file to the blocks that it is shown as."""

    name: str
    settings: dict[str, Any]
    pictures: list[Picture]
    tables: dict[str, list[Block]]


@dataclass(frozen=True)
class Contents:
    study: dict[str, Any]
    provenance: dict[str, Any]
    experiments: list[Experiment]
    claims: pd.DataFrame
    failures: pd.DataFrame


def read_contents(folder: Path) -> Contents:
    study, provenance = (read_json(folder / name) for name in ("study.json", "provenance.json"))
    kinds = {name: settings["type"] for name, settings in study["experiments"].items()}
    names = sorted(kinds, key=lambda name: [*_READING_ORDER, kinds[name]].index(kinds[name]))
    study["experiments"] = {name: study["experiments"][name] for name in names}
    tables, pngs = (
        sorted(folder.glob(pattern), key=lambda path: path.stem) for pattern in ("tables/*.csv", "figures/*.png")
    )
    experiments = [
        Experiment(
            name,
            settings,
            [Picture(path.stem, path, _caption(path)) for path in _owned(pngs, name, names)],
            {path.stem: as_blocks(_read_table(path)) for path in _owned(tables, name, names)},
        )
        for name, settings in study["experiments"].items()
    ]
    claims, failures = (_read_table(folder / "tables" / f"{name}.csv") for name in ("claims", "failures"))
    return Contents(study, provenance, experiments, claims, failures)


def _owned(paths: Iterable[Path], name: str, names: list[str]) -> list[Path]:
    """A file `<experiment>-<suffix>` belongs to the longest name that it begins with."""

    def owner(path: Path) -> str:
        return max((each for each in names if f"{path.stem}-".startswith(f"{each}-")), key=len, default="")

    return [path for path in paths if owner(path) == name]


def _caption(png: Path) -> str:
    path = png.with_suffix(".txt")
    return path.read_text(encoding="utf-8").strip() if path.exists() else ""


def _read_table(path: Path) -> pd.DataFrame:
    """As text, so that a label such as 007 stays as it is."""
    if not path.exists() or not path.read_bytes().strip():
        return pd.DataFrame()
    return read_csv(path, dtype=str)
