"""Censored data from one draw of a prior."""

from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.experiments.contract import Spec
from bnpsim.posterior import Posterior

_SECTIONS = 8


def simulate_from(truth: Any, spec: Spec, rng: np.random.Generator) -> SurvivalData:
    """Lifetimes from one draw of the distribution. Half the subjects drop out at a uniform time before the end."""
    n, follow_up = int(spec["n"]), float(spec["follow_up"])
    ends = follow_up * np.minimum(2 * (1 - rng.random(n)), 1)
    delayed = spec["delayed_entry"] and truth.model.uses_entry
    entry = ends * np.maximum(rng.uniform(-0.5, 0.5, n), 0) if delayed else np.zeros(n)
    covariates = _covariates(n, len(truth.covariate_names), rng) if truth.model.uses_covariates else None
    waits, time, event = rng.standard_exponential(n), ends.copy(), np.zeros(n, bool)
    for row in [None] if covariates is None else np.unique(covariates, axis=0):
        alike = np.arange(n) if row is None else np.flatnonzero((covariates == row).all(axis=1))
        subject = truth if row is None else truth.given(row)
        at_entry, at_end = (_cumulative_hazard(subject, times[alike]) for times in (entry, ends))
        levels = at_entry + waits[alike]
        dying = at_end >= levels
        event[alike[dying]] = True
        if dying.any():
            time[alike[dying]] = first_times(subject, levels[dying], entry[alike[dying]], ends[alike[dying]])
    return SurvivalData(time, event, entry if delayed else None, covariates)


def _covariates(n: int, count: int, rng: np.random.Generator) -> Floats:
    """Each takes the values -1/2 and 1/2 equally often, and 0 once if n is odd, so that centring changes nothing."""
    column = np.sign(np.arange(n) - (n - 1) / 2) / 2
    return np.column_stack([rng.permutation(column) for _ in range(count)])


def first_times(path: Posterior, levels: Floats, after: Floats, until: Floats) -> Floats:
    """The first float in (after, until] at which H reaches each level, so that a jump of H gives exact ties.

    Non-negative floats are ordered as their bit patterns are, and the search runs over those.
    """
    low, high, rows = after.view(np.int64), until.view(np.int64), np.arange(len(levels))
    while (high - low > 1).any():
        steps = -((low - high) // _SECTIONS)
        points = np.minimum(low[:, None] + steps[:, None] * np.arange(_SECTIONS + 1), high[:, None])
        reached = _cumulative_hazard(path, points[:, 1:-1].copy().view(float)) >= levels[:, None]
        section = np.where(reached.any(axis=1), reached.argmax(axis=1), _SECTIONS - 1)
        low, high = points[rows, section], points[rows, section + 1]
    return high.view(float)


def _cumulative_hazard(path: Posterior, times: Floats) -> Floats:
    return path.values("cumulative_hazard", times.ravel()).reshape(times.shape)
