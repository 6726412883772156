"""One cell for each model, all on the same bundled data set or file."""

from typing import Any, Literal

from pydantic import Field

from bnpsim import datasets
from bnpsim.errors import InputError, under
from bnpsim.experiments.contract import CHAINS, Catalogue, Cell, ExperimentSettings
from bnpsim.experiments.costs import fit_seconds
from bnpsim.reading import file_digest

# What `read_data` takes, besides the file.
_READING = ("time", "event", "event_value", "entry", "group", "covariates")
_READING_OPTIONS = ("drop_incomplete", "drop_invalid", "decimal", "sheet", "encoding")
_SUMMARY_SECONDS = 1.0


class Settings(ExperimentSettings):
    """`dataset` names bundled data, or `file` the user's own. The other keys are `bnpsim fit`'s flags."""

    models: list[str] = Field(min_length=1)
    dataset: str | None = None
    file: str | None = None
    time: str | None = None
    event: str | None = None
    event_value: bool | int | float | str | list[int | float | str] | None = None
    entry: str | None = None
    group: str | None = None
    covariates: str | None = None
    drop_incomplete: bool = False
    drop_invalid: bool = False
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    encoding: str | None = None
    at: list[float] | None = Field(None, min_length=1)
    start: float | None = None
    horizon: float | None = None
    level: float = Field(0.95, gt=0, lt=1)
    draws: int = Field(1000, ge=100, le=100_000)


def plan(settings: Settings, catalogue: Catalogue) -> list[Cell]:
    data = _data_spec(settings, catalogue)
    models = {label: spec for name in settings.models for label, spec in catalogue.models[name].items()}
    window = {"start": settings.start, "times": settings.at, "horizon": settings.horizon, "level": settings.level}
    rows = _check(data, models, window)
    return [
        Cell(
            keys={"model": label},
            data=data,
            fit={"model": spec, "window": window, "draws": settings.draws, "chains": CHAINS},
            replicates=1,
            seconds=fit_seconds(spec, rows, CHAINS * settings.draws) + _SUMMARY_SECONDS,
            subjects=rows,
        )
        for label, spec in models.items()
    ]


def _data_spec(settings: Settings, catalogue: Catalogue) -> dict[str, Any]:
    """The file's digest is in the spec, so an edit to the file is a new cell."""
    reading = {key: getattr(settings, key) for key in (*_READING, *_READING_OPTIONS)}
    if (settings.dataset is None) == (settings.file is None):
        raise InputError(f"give either dataset ({', '.join(datasets.DATASETS)}) or file")
    if settings.dataset is not None:
        bundled = datasets.describe(settings.dataset)
        if settings.time or settings.event:
            raise InputError("time, event: a bundled data set has its own")
        path, source = bundled.file, {"dataset": settings.dataset}
        reading |= {"time": bundled.time, "event": bundled.event}
    else:
        if settings.time is None:
            raise InputError("time: is missing")
        path = (catalogue.folder / str(settings.file)).resolve()
        source = {"path": str(path)}
    try:
        digest = file_digest(path)
    except OSError as error:
        raise InputError(f"file: cannot read {path}: {error.strerror}") from None
    return {**source, "sha256": digest, "reading": reading}


def _check(data: dict[str, Any], models: dict[str, Any], window: dict[str, Any]) -> int:
    """Refuse a faulty file, or a model that cannot use it, before any job starts. Return the number of rows."""
    from bnpsim.experiments.real_data.generate import read_groups
    from bnpsim.fitting.arms import choose_window
    from bnpsim.specs import build

    groups = list(read_groups(data).values())
    choose_window(groups, **window)
    for label, spec in models.items():
        with under(f"models: {label}"):
            for group in groups:
                build("models", spec).check_data(group)
    return sum(map(len, groups))
