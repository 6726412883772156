"""The folder that a fit is written to. Nothing that is already there is ever replaced."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from bnpsim.errors import InputError
from bnpsim.files import write_atomically

FORMAT = 1
RECORD = "fit.json"


def posterior_names(labels: Iterable[str]) -> dict[str, str]:
    """A file name for each group's posterior, distinct even where the file system ignores case."""
    names: dict[str, str] = {}
    for label in labels:
        letters = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
        stem = "posterior" + (f"-{re.sub('[^A-Za-z0-9]+', '-', letters).strip('-')[:40] or 'group'}" if label else "")
        taken = {name.lower() for name in names.values()}
        choices = (f"{stem}-{number}.nc" if number > 1 else f"{stem}.nc" for number in count(1))
        names[label] = next(name for name in choices if name.lower() not in taken)
    return names


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse, before any fitting, a folder that cannot be written or has other files by these names."""
    existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write in {existing}; choose another folder with --out")
    earlier = _earlier_files(folder)
    for name in [*names, RECORD]:
        if os.path.lexists(folder / name) and name not in earlier:
            raise InputError(f"{folder / name} exists, and is not from an earlier fit; choose another --out")


def write_folder(folder: Path, files: Mapping[str, bytes], record: Mapping[str, Any]) -> Path | None:
    """Write the files and their record. Return the subfolder to which an earlier fit was moved, if there was one."""
    check_folder(folder, files)
    kept = None
    if earlier := [name for name in _earlier_files(folder) if (folder / name).is_file()]:
        kept = next(path for path in (folder / f"earlier-{number}" for number in count(1)) if not path.exists())
        kept.mkdir()
        for name in earlier:
            (folder / name).rename(kept / name)
    # The record comes first, so that an interrupted fit's files are still known to be a fit's.
    described = json.dumps({"format": FORMAT, **record, "files": list(files)}, indent=2, default=repr)
    for name, content in {RECORD: f"{described}\n".encode(), **files}.items():
        write_atomically(folder / name, content)
    return kept


def _earlier_files(folder: Path) -> list[str]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        return [*(Path(name).name for name in record["files"]), RECORD] if "bnpsim" in record else []
    except OSError, ValueError, KeyError, TypeError:
        return []
