"""The shape of a study file, and the wording of its errors."""

import difflib
import json
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from bnpsim.errors import InputError
from bnpsim.experiments.contract import ExperimentSettings as Strict


class JobQueue(Strict):
    """`options` go to dask-jobqueue's class for `cluster`."""

    cluster: Literal["slurm", "pbs", "lsf", "sge", "oar", "moab", "htcondor"]
    jobs: int = Field(ge=1, le=10_000)
    options: dict[str, Any]


class Execution(Strict):
    """Where the fits run. Nothing here changes a number."""

    job_minutes: float = Field(default=10, gt=0, le=1440)
    job_cores: int = Field(default=4, ge=1, le=1024)
    stored_rows: int = Field(default=20_000_000, ge=0)
    scheduler: str | None = None
    jobqueue: JobQueue | None = None
    wait_seconds: float | None = Field(default=None, gt=0)

    @property
    def distributed(self) -> bool:
        return bool(self.scheduler or self.jobqueue)


class StudyFile(Strict):
    name: str
    seed: int = Field(ge=0)
    truths: dict[str, dict[str, Any]] = Field(default_factory=dict)
    models: dict[str, dict[str, Any]] = Field(default_factory=dict)
    estimators: dict[str, dict[str, Any]] = Field(default_factory=dict)
    experiments: dict[str, dict[str, Any]] = Field(min_length=1)
    execution: Execution = Execution()


def validate[Shape: BaseModel](shape: type[Shape], values: Any) -> Shape:
    try:
        return shape.model_validate_json(json.dumps(values))
    except ValidationError as error:
        raise InputError("; ".join(_explain(shape, fault) for fault in error.errors()[:4])) from None


def _explain(shape: type[BaseModel], fault: Any) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"{key}: unknown key{suggest(key, shape.model_fields) if len(fault['loc']) == 1 else ''}"
    if fault["type"] == "missing":
        return f"{key}: is missing"
    reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    reason = reason.replace("a valid array", "a list in [brackets]").replace("an object", "a mapping")
    if fault["type"] != "value_error" and not isinstance(fault["input"], dict | list):
        reason += f", not {json.dumps(fault['input'], ensure_ascii=False)[:80]}"
    return f"{key}: {reason}" if key else reason


def suggest(word: object, choices: Iterable[str]) -> str:
    known = sorted(choices)
    close = difflib.get_close_matches(str(word).lower(), known, n=1)
    return f"; did you mean {close[0]}?" if close else f"; choose from {', '.join(known)}" if known else ""
