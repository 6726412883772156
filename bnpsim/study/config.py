"""Reading and checking a study file. Every mistake is found here or in `plan`, before any job starts."""

import pkgutil
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from bnpsim import experiments, own_parts, specs
from bnpsim.errors import InputError, under
from bnpsim.experiments.contract import Catalogue, ExperimentSettings, Spec
from bnpsim.study.combinations import expand
from bnpsim.study.document import read_document
from bnpsim.study.fingerprints import OwnFiles, find_module, read_own_files
from bnpsim.study.settings import Execution, StudyFile, suggest, validate

MAX_SUBJECTS = 1_000_000
_FOLDER_NAME = re.compile(r"\w[\w .,()-]{0,79}")
_FILE_NAME = re.compile(r"\w[\w.-]{0,79}")
# No leading sign, which a spreadsheet would take for a formula.
_LABEL = re.compile(r"\w[^\x00-\x1f]{0,79}")
_RESERVED = ("claims", "failures")


@dataclass(frozen=True)
class Study:
    """`experiments` maps each name to its type and settings."""

    file: Path
    name: str
    seed: int
    catalogue: Catalogue
    experiments: Mapping[str, tuple[str, ExperimentSettings]]
    own_files: OwnFiles
    execution: Execution


def experiment_types() -> list[str]:
    names = (module.name for module in pkgutil.iter_modules(experiments.__path__))
    return [name for name in names if find_module(f"bnpsim.experiments.{name}.design")]


def read_study(file: Path) -> Study:
    with under(str(file)):
        written = validate(StudyFile, read_document(file))
        _check_names(written)
        if written.execution.scheduler and written.execution.jobqueue:
            raise InputError("execution: give a scheduler or a jobqueue, not both")
        folder = file.absolute().parent
        own_files = read_own_files(folder, written.model_dump())
        own_files.use()
        catalogue = _catalogue(written, folder)
        entries = {}
        for name, entry in sorted(written.experiments.items()):
            with under(f"experiments.{name}"):
                entries[name] = _experiment(entry, catalogue)
    return Study(file.absolute(), written.name, written.seed, catalogue, entries, own_files, written.execution)


def _check_names(written: StudyFile) -> None:
    if not _FOLDER_NAME.fullmatch(written.name):
        raise InputError(
            f"name: {written.name!r} names a folder, so use up to 80 letters, digits, spaces and . , ( ) - _"
        )
    for name in written.experiments:
        if not _FILE_NAME.fullmatch(name):
            raise InputError(f"experiments: {name!r} names files, so use up to 80 letters, digits and . - _")
    stems = [*_RESERVED, *(name.lower() for name in written.experiments)]
    for name in written.experiments:
        clashes = [stem for stem in stems if f"{name.lower()}-".startswith(f"{stem}-")]
        if len(clashes) > 1:
            raise InputError(f"experiments.{name}: its files could overwrite those of {min(clashes)}; rename it")
    for family in ("truths", "models", "estimators"):
        for name in getattr(written, family):
            if not _LABEL.fullmatch(name):
                raise InputError(f"{family}: {name!r} must begin with a letter or digit, and have at most 80 of them")
    if shared := set(written.models) & set(written.estimators):
        raise InputError(f"estimators.{min(shared)}: a model has the same name")


def _catalogue(written: StudyFile, folder: Path) -> Catalogue:
    models = {}
    for name, spec in sorted(written.models.items()):
        with under(f"models.{name}"):
            models[name] = expand(name, spec)
            for combination in models[name].values():
                _check_part("models", combination)
    for family in ("truths", "estimators"):
        for name, spec in getattr(written, family).items():
            with under(f"{family}.{name}"):
                _check_part(family, spec)
    return Catalogue(dict(sorted(written.truths.items())), models, dict(sorted(written.estimators.items())), folder)


def _check_part(family: str, spec: Spec) -> None:
    try:
        part = specs.build(family, spec)
        if family == "models" and own_parts.is_own(spec.get("kernel")):
            part.sample_prior(draws=1, seed=0)  # which refuses a kernel that cannot be treated accurately
    except InputError:
        raise
    except Exception as error:
        raise InputError(own_parts.explain(error)) from None


def _experiment(entry: dict[str, Any], catalogue: Catalogue) -> tuple[str, ExperimentSettings]:
    kind = entry.get("type")
    if kind not in experiment_types():
        raise InputError(
            f"type: {f'unknown type {kind!r}' if kind else 'is missing'}{suggest(kind, experiment_types())}"
        )
    values = {key: value for key, value in entry.items() if key != "type"}
    settings = validate(import_module(f"bnpsim.experiments.{kind}.design").Settings, values)
    for key, items in values.items():
        if not isinstance(items, list):
            continue
        if key in ("truths", "models"):
            known = getattr(catalogue, key)
            for name in items:
                if name not in known:
                    raise InputError(f"{key}: {name!r} is not defined under {key}{suggest(name, known)}")
        if len(set(map(repr, items))) < len(items):
            raise InputError(f"{key}: the list repeats a value")
    return str(kind), settings
