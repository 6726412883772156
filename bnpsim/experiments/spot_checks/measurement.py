"""A simulated number, beside what we state that it is and what the papers print.

A statement is a number, a range (low, high), or None where the measurement only shows a trend.
"""

import math
from typing import Any

import numpy as np

from bnpsim.experiments.draw_statistics import Sample
from bnpsim.experiments.outcomes import Row

Statement = float | tuple[float, float] | None
POSITIVE = (1e-300, math.inf)


def at_most(bound: float) -> tuple[float, float]:
    return -math.inf, bound


def at_least(bound: float) -> tuple[float, float]:
    return bound, math.inf


def mean(case: str, values: Any, stated: Statement, printed: Statement = None, **place: float) -> Row:
    """Of independent values, or of a sampler's as (chain, draw)."""
    draws = np.asarray(values, dtype=float)
    sample = Sample(draws, independent=draws.ndim == 1)
    row = _row(case, "mean", *sample.standardized_mean(), round(sample.effective_draws), stated, printed)
    return row | {"skewness": sample.skewness()[0]} | place


def share(case: str, happened: Any, stated: Statement, printed: Statement = None, **place: float) -> Row:
    """Of independent trials."""
    trials = np.ravel(happened)
    return _row(case, "share", *Sample(trials, independent=True).share(trials), trials.size, stated, printed) | place


def value(case: str, number: Any, stated: Statement, printed: Statement = None) -> Row:
    """A number that is judged as it stands, such as the largest error of an identity over the draws."""
    return _row(case, "value", float(number), 0.0, 0, stated, printed)


def _row(case: str, metric: str, estimate: float, mcse: float, draws: int, *statements: Statement) -> Row:
    row: Row = {"case": case, "metric": metric, "value": estimate, "mcse": mcse, "draws": draws}
    for name, statement in zip(("stated", "printed"), statements, strict=True):
        if statement is not None:
            low, high = statement if isinstance(statement, tuple) else (statement, statement)
            row |= {f"{name}_low": float(low), f"{name}_high": float(high)}
    return row
