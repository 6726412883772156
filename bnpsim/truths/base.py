"""A known distribution of lifetimes: the truth of a simulation, or a prior's guess."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnpsim.arrays import Floats
from bnpsim.errors import InputError, require_number, require_positive
from bnpsim.truths.tabulation import invert_increasing


class Truth(ABC):
    """S(t) = exp(-H(t)). Subclasses are frozen dataclasses, and their methods keep the argument's shape."""

    @abstractmethod
    def hazard(self, t: Floats) -> Floats: ...

    @abstractmethod
    def cumulative_hazard(self, t: Floats) -> Floats: ...

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        """The first time at which H reaches `level`."""
        return invert_increasing(self.cumulative_hazard, np.asarray(level, dtype=float))

    @property
    def knots(self) -> Floats:
        """The times at which the hazard is known to jump or bend."""
        return np.empty(0)

    def survival(self, t: ArrayLike) -> Floats:
        return np.exp(-self.cumulative_hazard(np.asarray(t, dtype=float)))

    def density(self, t: ArrayLike) -> Floats:
        return self.hazard(np.asarray(t, dtype=float)) * self.survival(t)

    def quantile(self, probability: ArrayLike) -> Floats:
        return self.inverse_cumulative_hazard(-np.log1p(-np.asarray(probability, dtype=float)))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """Lifetimes. A larger sample from the same stream begins with the smaller one."""
        return self.inverse_cumulative_hazard(rng.standard_exponential(n))


@dataclass(frozen=True)
class ShapeAndScale(Truth):
    """A family with these two positive parameters."""

    shape: float
    scale: float = 1.0

    def __post_init__(self) -> None:
        require_positive("shape", self.shape)
        require_positive("scale", self.scale)


@dataclass(frozen=True)
class ScipyTruth(Truth):
    """A frozen continuous `scipy.stats` distribution."""

    distribution: Any

    def hazard(self, t: Floats) -> Floats:
        return np.exp(self.distribution.logpdf(t) - self.distribution.logsf(t))

    def cumulative_hazard(self, t: Floats) -> Floats:
        return 0.0 - self.distribution.logsf(t)

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        early, late = self.distribution.ppf(-np.expm1(-level)), self.distribution.isf(np.exp(-level))
        return np.where(level < 1, early, late)


def as_truth(name: str, value: object) -> Truth:
    """The parameter `name`, which is one of the package's truths or a frozen SciPy distribution."""
    if isinstance(value, Truth):
        return value
    distribution: Any = value
    if not hasattr(distribution, "dist") or not hasattr(distribution, "logpdf"):
        raise InputError(f"{name} must be a frozen continuous scipy.stats distribution or a truth: {value!r}")
    if not distribution.support()[0] >= 0:
        raise InputError(f"{name} must be a valid distribution of non-negative times")
    return ScipyTruth(distribution)


def store_numbers(truth: Truth, name: str, increasing: bool = False) -> Floats:
    """Check that the field `name` lists non-negative numbers, and store it as a tuple so that truths hash."""
    given = getattr(truth, name)
    if not isinstance(given, list | tuple | np.ndarray):
        raise InputError(f"{name} must be a list of numbers, not {given!r}")
    numbers = np.array([require_number(f"each of {name}", item) for item in given])
    if np.any(numbers < 0):
        raise InputError(f"{name} must not be negative: {given!r}")
    if increasing and np.any(np.diff(numbers, prepend=0) <= 0):
        raise InputError(f"{name} must be positive and increasing: {given!r}")
    object.__setattr__(truth, name, tuple(numbers.tolist()))
    return numbers


def store_steps(truth: Truth) -> Floats:
    """Check and store the fields `breaks` and `levels` of a step function, and return the levels."""
    breaks, levels = store_numbers(truth, "breaks", increasing=True), store_numbers(truth, "levels")
    if len(levels) != len(breaks) + 1:
        raise InputError(f"{len(breaks)} breaks need {len(breaks) + 1} levels, not {len(levels)}")
    return levels
