"""A study frozen into the cells that it needs, each named by its content and by the code that affects it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bnpsim.documents import FORMAT, read_json
from bnpsim.errors import InputError, under
from bnpsim.experiments.contract import Catalogue, Cell, ExperimentSettings, Key, Spec
from bnpsim.files import write_atomically
from bnpsim.study import fingerprints
from bnpsim.study.config import MAX_SUBJECTS, Study
from bnpsim.study.fingerprints import OwnFiles, code_behind, digest, require_same_code
from bnpsim.study.settings import Execution

MAX_FITS = 2_000_000
MAX_CELLS = 20_000
MAX_FIT_SECONDS = 86_400


@dataclass(frozen=True)
class PlannedCell:
    """`id` hashes the content alone. The two folders, under the store, add the seed and the code."""

    id: str
    kind: str
    keys: dict[str, Key]
    data: Spec | None
    fit: Spec
    replicates: int
    seconds: float
    subjects: int
    code: str
    folder: str
    data_folder: str | None

    @property
    def setting(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.keys.items())


@dataclass(frozen=True)
class Plan:
    """All that a job needs, so that no job reads the study file. `study` is what study.json holds."""

    file: str
    study: dict[str, Any]
    execution: Execution
    own_files: OwnFiles
    cells: dict[str, list[PlannedCell]]
    package: dict[str, str]
    fit_modules: list[str]
    libraries: dict[str, str]

    @property
    def seed(self) -> int:
        return int(self.study["seed"])

    @property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.study["truths"], self.study["models"], self.study["estimators"], Path(self.file).parent)

    @property
    def fit_code(self) -> dict[str, str]:
        """The checksums of the modules that a fit runs."""
        return {module: self.package[module] for module in self.fit_modules}

    def kind(self, experiment: str) -> str:
        return str(self.study["experiments"][experiment]["type"])

    def settings(self, experiment: str) -> ExperimentSettings:
        values = {key: value for key, value in self.study["experiments"][experiment].items() if key != "type"}
        return stage(self.kind(experiment), "design").Settings.model_validate_json(json.dumps(values))

    def all_cells(self) -> Iterator[PlannedCell]:
        return (cell for cells in self.cells.values() for cell in cells)

    def save(self, path: Path) -> None:
        content = vars(self) | {"execution": self.execution.model_dump(), "own_files": asdict(self.own_files)}
        write_atomically(path, json.dumps({"format": FORMAT, **content}, default=vars).encode())

    @classmethod
    def load(cls, path: Path) -> Plan:
        content = read_json(path)
        del content["format"]
        content["execution"] = Execution.model_validate(content["execution"])
        content["own_files"] = OwnFiles(**content["own_files"])
        content["cells"] = {name: [PlannedCell(**cell) for cell in cells] for name, cells in content["cells"].items()}
        return cls(**content)


def stage(kind: str, name: str) -> Any:
    return import_module(f"bnpsim.experiments.{kind}.{name}")


def library_versions() -> dict[str, str]:
    """The libraries whose releases can change a draw. Their patch releases do not."""
    return {name: ".".join(version(name).split(".")[:2]) for name in ("numba", "numpy", "scipy")}


def require_same_environment(code: dict[str, str], libraries: dict[str, str], where: str) -> None:
    require_same_code(code, where)
    if (found := library_versions()) != libraries:
        raise InputError(f"{where} has the libraries {found}, and the run was planned with {libraries}")


def require_current(work: Path) -> None:
    """A newer run removes the folder that holds this one's plan."""
    if not (work / "plan.json").exists():
        raise InputError("a newer run has taken over this study")


def make_plan(study: Study) -> Plan:
    designs: dict[str, list[Cell]] = {}
    with under(str(study.file.name)):
        for name, (kind, settings) in study.experiments.items():
            with under(f"experiments.{name}"):
                designs[name] = stage(kind, "design").plan(settings, study.catalogue)
                _check_limits([cell for cells in designs.values() for cell in cells], designs[name])
    keyer = _Keyer(study)
    cells = {
        name: [keyer.key(study.experiments[name][0], cell) for cell in sorted(design, key=_rank)]
        for name, design in designs.items()
    }
    experiments = {
        name: {"type": kind, **settings.model_dump(mode="json", by_alias=True)}
        for name, (kind, settings) in study.experiments.items()
    }
    parts = {family: getattr(study.catalogue, family) for family in ("truths", "models", "estimators")}
    frozen = {"format": FORMAT, "name": study.name, "seed": study.seed, **parts, "experiments": experiments}
    package = fingerprints.PACKAGE_AT_IMPORT
    modules = sorted(keyer.modules & set(package) | {"bnpsim.documents", "bnpsim.study.tasks", "bnpsim.study.store"})
    return Plan(str(study.file), frozen, study.execution, study.own_files, cells, package, modules, keyer.libraries)


def _check_limits(so_far: list[Cell], cells: list[Cell]) -> None:
    if not cells:
        raise InputError("it has nothing to run")
    sizes = [
        ("fits", sum(cell.replicates for cell in so_far), MAX_FITS),
        ("cells", len(so_far), MAX_CELLS),
        ("subjects in one data set", max(cell.subjects for cell in cells), MAX_SUBJECTS),
        ("estimated CPU-seconds for one fit", max(cell.seconds for cell in cells), MAX_FIT_SECONDS),
    ]
    for what, size, limit in sizes:
        if size > limit:
            raise InputError(f"{size:,.0f} {what} pass the limit of {limit:,}")


def _rank(cell: Cell) -> list[tuple[str, bool, Key]]:
    return [(key, isinstance(value, str), value) for key, value in cell.keys.items()]


class _Keyer:
    """Names cells. Many cells share their parts, so each set of parts is traced once."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.libraries = library_versions()
        self.modules: set[str] = set()
        self._codes: dict[str, str] = {}

    def key(self, kind: str, cell: Cell) -> PlannedCell:
        # Through JSON with sorted keys, so that every process sees the same specs, whatever the file's order.
        data, fit = json.loads(json.dumps([cell.data, cell.fit], sort_keys=True))
        identity, code = digest(kind, data, fit, length=12), self._code(kind, ("generate", "replicate"), [data, fit])
        folder = f"fits/{identity}-{digest(self.study.seed, code, length=12)}"
        data_folder = None
        if data is not None:
            data_folder = f"data/{digest(self.study.seed, data, self._code(kind, ('generate',), data), length=24)}"
        sizes = int(cell.replicates), float(cell.seconds), int(cell.subjects)
        return PlannedCell(identity, kind, dict(cell.keys), data, fit, *sizes, code, folder, data_folder)

    def _code(self, kind: str, stages: tuple[str, ...], specs: Any) -> str:
        roots = [f"bnpsim.experiments.{kind}.{name}" for name in stages]
        parts = {(key, part["type"], str(part.get("file"))) for key, part in fingerprints.typed_parts(specs)}
        known = repr((roots, sorted(parts)))
        if known not in self._codes:
            code = code_behind([*roots, "bnpsim.experiments.contract"], specs, self.study.own_files)
            self.modules.update(code)
            self._codes[known] = digest(FORMAT, code, self.libraries)
        return self._codes[known]
