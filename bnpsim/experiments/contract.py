"""What the pipeline asks of an experiment.

An experiment of type `some_name` is the package `bnpsim.experiments.some_name`, with one module for each stage,
so that an edit to one stage reruns only that stage and the later ones:

    design      class Settings(ExperimentSettings), and plan(settings, catalogue) -> list[Cell]
    generate    simulate(spec, streams) -> dict of equally long columns: one replicate's data set
    replicate   run(spec, dataset, streams) -> Outcome
    summary     summarize(settings, catalogue, rows) -> {suffix: table}
    figures     draw(settings, catalogue, tables, rows) -> {name: Plot}

`design` imports nothing heavy. `rows` has the cell's keys, `replicate`, `status` ("ok", "unconverged" or
"failed"), `message`, the outcome's own keys, `metric` and `value`. A failed replicate is one row with no metric.
The table with suffix "" is `<experiment>.csv`.

Optional names bound the memory that `rows` takes:

    summary.SPLIT_BY           cell keys across which `summarize` compares nothing, so it may get some values at a time
    summary.summarize_trends   like `summarize`, for tables that span n: it gets every n, but only `TREND_METRICS`
    figures.METRICS            the only metrics that `draw` needs
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Spec = Mapping[str, Any]
Key = str | int | float
CHAINS = 4


class ExperimentSettings(BaseModel):
    """An entry under `experiments` in a study file, less its `type`."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Catalogue:
    """A study's named parts, as specs. `models[name]` maps the label of each combination to its spec."""

    truths: Mapping[str, Spec]
    models: Mapping[str, Mapping[str, Spec]]
    estimators: Mapping[str, Spec] = field(default_factory=dict)
    folder: Path = Path()  # of the study file, against which its relative paths are read


@dataclass(frozen=True)
class Cell:
    """One setting of an experiment, run `replicates` times.

    `keys` label its rows and affect no number. `data` and `fit` are the JSON specs that `simulate` and `run`
    receive; they hold content and no names, since they key the seeds and the stored results. Cells with equal
    `data` see the same data sets, and `data` is None for a cell that needs none.
    """

    keys: Mapping[str, Key]
    data: Spec | None
    fit: Spec
    replicates: int
    seconds: float  # estimated CPU time of one replicate
    subjects: int = 0


@dataclass(frozen=True)
class Streams:
    """Random streams keyed by the study's seed and the replicate, never by position, batch or worker."""

    seed: int
    replicate: int

    def __call__(self, purpose: str, *content: Any) -> np.random.Generator:
        """The same purpose and JSON content give the same stream."""
        text = json.dumps([self.seed, self.replicate, purpose, content], sort_keys=True)
        return np.random.default_rng(int.from_bytes(hashlib.sha256(text.encode()).digest()))


@dataclass(frozen=True)
class Outcome:
    """One replicate. Each row has `metric`, `value`, and any keys of its own, such as `epsilon`."""

    rows: Sequence[Mapping[str, Key]]
    converged: bool = True


@dataclass(frozen=True)
class Plot:
    """A figure, its caption, and the numbers that it shows."""

    figure: Figure
    caption: str
    data: pd.DataFrame
