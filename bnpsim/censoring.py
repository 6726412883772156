"""Censoring that is independent of the lifetimes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError
from bnpsim.truths.base import Truth

# The midpoint rule on this many equally likely lifetimes gives a censored share to within their reciprocal.
_TYPICAL = 10_000


@dataclass(frozen=True)
class Censoring:
    """Censoring times are exponential with mean `scale`, uniform on (0, scale), or fixed at `scale`."""

    scheme: str = "none"
    scale: float = math.inf

    def __post_init__(self) -> None:
        if self.scheme not in ("none", "exponential", "uniform", "fixed_time"):
            raise InputError(f"censoring must be none, exponential, uniform or fixed_time, not {self.scheme!r}")

    def still_followed(self, t: Floats) -> Floats:
        """P(censoring time >= t)."""
        if self.scheme == "exponential":
            return np.exp(-t / self.scale)
        if self.scheme == "uniform":
            return np.maximum(1 - t / self.scale, 0)
        return np.where(t <= self.scale, 1.0, 0.0)

    def apply(self, lifetimes: Floats, rng: np.random.Generator, rounding: float = 0.0) -> dict[str, np.ndarray]:
        """The columns `time` and `event`. More lifetimes and the same stream give the same first rows.

        With `rounding`, subjects are seen only at its multiples. Both times are rounded up before they are compared,
        which keeps the censoring independent of the rounded lifetimes.
        """
        uniform = 1 - rng.random(len(lifetimes))
        ends = self.scale * {"exponential": -np.log(uniform), "uniform": uniform}.get(self.scheme, 1.0)
        if rounding:
            lifetimes, ends = (rounding * np.ceil(times / rounding) for times in (lifetimes, ends))
        return {"time": np.minimum(lifetimes, ends), "event": lifetimes <= ends}


def typical_lifetimes(truth: Truth) -> Floats:
    """Equally likely lifetimes that stand for the distribution."""
    return truth.quantile((np.arange(_TYPICAL) + 0.5) / _TYPICAL)


def tune_censoring(spec: Mapping[str, Any] | None, lifetimes: Floats) -> Censoring:
    """The scheme `{type, fraction}` that censors that share of these lifetimes, or `{type: fixed_time, time}`."""
    if spec is None:
        return Censoring()
    if "time" in spec:
        return Censoring(spec["type"], spec["time"])
    if spec["type"] == "fixed_time":
        return Censoring("fixed_time", float(np.quantile(lifetimes, 1 - spec["fraction"], method="hazen")))
    low, high = math.log(max(lifetimes.min(), 1e-290)) - 20, math.log(min(lifetimes.max(), 1e290)) + 20
    while high - low > 1e-12:
        middle = (low + high) / 2
        censored = 1 - Censoring(spec["type"], math.exp(middle)).still_followed(lifetimes).mean()
        low, high = (middle, high) if censored > spec["fraction"] else (low, middle)
    return Censoring(spec["type"], math.exp(high))


def last_well_observed(truth: Truth, censoring: Censoring, share: float = 0.1) -> float:
    """The last time at which this share of subjects is expected to be still at risk."""
    low, high = 0.0, float(truth.quantile(1 - share))
    if censoring.scheme in ("none", "fixed_time"):
        return min(high, censoring.scale)
    while high - low > 1e-12 * high:
        middle = np.array((low + high) / 2)
        enough = truth.survival(middle) * censoring.still_followed(middle) >= share
        low, high = (float(middle), high) if enough else (low, float(middle))
    return low
