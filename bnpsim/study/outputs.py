"""Tables, figures and the report, each stamped with a hash of all that it was made from."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bnpsim.documents import read_json, write_json
from bnpsim.errors import InputError
from bnpsim.files import write_atomically
from bnpsim.study.fingerprints import PACKAGE, PRESENTATION, checksum, closure, digest
from bnpsim.study.plan import Plan

AGGREGATE = "aggregate"
_PUBLISHERS = ("bnpsim.documents", "bnpsim.exports", "bnpsim.study.publish", "bnpsim.study.rows")


def step_keys(plan: Plan) -> dict[str, str]:
    """The hash of the inputs of `summary-<experiment>`, `figures-<experiment>` and the final step."""
    keys: dict[str, str] = {}
    for name, cells in plan.cells.items():
        entry, stages = plan.study["experiments"][name], f"bnpsim.experiments.{plan.kind(name)}"
        parts = {
            family: {part: spec for part, spec in plan.study[family].items() if json.dumps(part) in json.dumps(entry)}
            for family in ("truths", "models", "estimators")
        }
        stored = [(cell.keys, cell.folder, cell.replicates) for cell in cells]
        code = closure([f"{stages}.summary", f"{stages}.design"], PRESENTATION)
        code |= {module: plan.package[module] for module in _PUBLISHERS}
        keys[f"summary-{name}"] = digest(entry, parts, stored, code)
        keys[f"figures-{name}"] = digest(keys[f"summary-{name}"], closure([f"{stages}.figures"]))
    report_files = sorted(path for path in (PACKAGE / "report").rglob("*.*") if path.suffix != ".pyc")
    templates = [checksum(path.read_bytes()) for path in report_files if path.is_file()]
    keys[AGGREGATE] = digest(keys, plan.study, plan.package, plan.own_files.texts, plan.file, templates)
    return keys


def _stamp_path(folder: Path, step: str) -> Path:
    return folder / "store" / "stamps" / f"{step}.json"


def _read_stamp(folder: Path, step: str) -> dict[str, Any]:
    try:
        return read_json(_stamp_path(folder, step))
    except InputError:
        return {"key": None, "files": {}, "whole": False}


def stamp(folder: Path, step: str, key: str, files: Iterable[Path], whole: bool = True) -> None:
    """Record what a step wrote. `whole` is false when it wrote only one named figure."""
    sums = {path.relative_to(folder).as_posix(): checksum(path.read_bytes()) for path in files}
    earlier = _read_stamp(folder, step)
    if not whole and earlier["key"] == key:
        sums, whole = earlier["files"] | sums, earlier["whole"]
    write_json(_stamp_path(folder, step), {"key": key, "whole": whole, "files": sums})


def damaged_files(folder: Path, step: str, key: str) -> list[str] | None:
    """The files that have changed since the step wrote them, or None if it has not run on these inputs."""
    found = _read_stamp(folder, step)
    if found["key"] != key or not found["whole"]:
        return None
    return _changed(folder, found["files"])


def _changed(folder: Path, sums: Mapping[str, str]) -> list[str]:
    return [
        name
        for name, value in sums.items()
        if not (folder / name).is_file() or checksum((folder / name).read_bytes()) != value
    ]


def retire(folder: Path, current: Mapping[str, str]) -> None:
    """Move to previous/ every output that is not stamped with its current key, so that none looks current.

    One that has changed may hold a user's edits, so a copy goes to edited/, where nothing replaces or deletes it.
    """
    for path in sorted(_stamp_path(folder, "").parent.glob("*.json")):
        found = _read_stamp(folder, path.stem)
        shown = {name: value for name, value in found["files"].items() if not name.startswith("store/")}
        present = {name: value for name, value in shown.items() if (folder / name).is_file()}
        for name in _changed(folder, present):
            content, copy = (folder / name).read_bytes(), folder / "edited" / name
            write_atomically(copy.with_stem(f"{copy.stem}-{checksum(content)[:8]}"), content)
        if found["key"] is None or found["key"] != current.get(path.stem):
            for name in present:
                (folder / "previous" / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).replace(folder / "previous" / name)
            path.unlink()
