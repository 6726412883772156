"""A prior's guess at the distribution of lifetimes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import TIE_TOLERANCE, SurvivalData
from bnpsim.errors import InputError
from bnpsim.truths.base import Truth, as_truth
from bnpsim.truths.exponential import Exponential
from bnpsim.truths.piecewise_constant import PiecewiseConstant

MAX_ATOMS = 1_000_000


def mean_lifetime(data: SurvivalData | None) -> float:
    """Time at risk for each event: the unit of time of a default prior. Sorting makes row order irrelevant."""
    if data is None:
        return 1.0
    exposure = np.sort(data.time if data.entry is None else data.time - data.entry).sum()
    return float(exposure / max(1, int(data.event.sum()))) or 1.0


def default_guess(data: SurvivalData | None) -> Truth:
    """The constant hazard that fits best. It starts at the first entry, since the data are conditional on that."""
    start = 0.0 if data is None or data.entry is None else float(data.entry.min())
    scale = mean_lifetime(data)
    return PiecewiseConstant((start,), (0.0, 1 / scale)) if start else Exponential(scale)


@dataclass(frozen=True)
class DiscreteGuess:
    """A discrete `scipy.stats` distribution: a frozen one, or one made by `rv_discrete(values=...)`."""

    distribution: Any

    def atoms(self, until: float) -> tuple[Floats, Floats, Floats]:
        """The support up to `until`, the logarithm of each point's mass, and that of the mass beyond it."""
        low, high = self.distribution.support()
        family = getattr(self.distribution, "dist", self.distribution)
        if hasattr(family, "xk"):
            points, masses = family.xk + (low - family.xk[0]), family.pk
            kept = (points <= until * (1 + TIE_TOLERANCE)) & (masses > 0)
            beyond = np.append(np.cumsum(masses[::-1])[-2::-1], 0)
            with np.errstate(divide="ignore"):
                return points[kept].astype(float), np.log(masses[kept]), np.log(beyond[kept])
        count = math.floor(min(high, until * (1 + TIE_TOLERANCE)) - low) + 1
        if count > MAX_ATOMS:
            raise InputError(f"the guess has {count:,} points up to time {until:g}; the limit is {MAX_ATOMS:,}")
        points = low + np.arange(float(count))
        with np.errstate(divide="ignore"):
            log_mass, log_beyond = self.distribution.logpmf(points), self.distribution.logsf(points)
        kept = log_mass > -np.inf
        return points[kept], log_mass[kept], log_beyond[kept]

    def survival(self, t: Any) -> Floats:
        return self.distribution.sf(t)

    def cumulative_hazard(self, t: Floats) -> Floats:
        return 0.0 - self.distribution.logsf(t)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        return np.asarray(self.distribution.rvs(size=n, random_state=rng), dtype=float)


def as_guess(value: Any) -> Truth | DiscreteGuess:
    if not hasattr(value, "logpmf") or not (hasattr(value, "dist") or hasattr(value, "xk")):
        return as_truth("guess", value)
    if not value.support()[0] >= 0:
        raise InputError("guess must be a valid distribution of non-negative times")
    return DiscreteGuess(value)


def nearest_atom(points: Floats, times: Floats) -> np.ndarray:
    """The index of the point that equals each time up to rounding, or -1."""
    index = np.searchsorted(points, times * (1 - TIE_TOLERANCE))
    return np.where(np.append(points, np.inf)[index] <= times * (1 + TIE_TOLERANCE), index, -1)


def check_support(value: Any, data: SurvivalData) -> None:
    """Refuse data that a guess, if one was given, holds to be impossible."""
    if value is None:
        return
    guess = as_guess(value)
    with np.errstate(divide="ignore", over="ignore"):
        beyond = ~np.isfinite(guess.cumulative_hazard(data.time))
    if isinstance(guess, DiscreteGuess):
        missed = nearest_atom(guess.atoms(data.time.max())[0], data.time) < 0
        data.refuse_rows(data.event & missed, "an event is not on the support of the discrete guess")
        beyond &= ~data.event
    data.refuse_rows(beyond, "the guess gives no chance of living this long; check its unit of time")
