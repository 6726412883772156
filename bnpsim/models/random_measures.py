"""Draws of a Dirichlet process as explicit atoms, and the law of the ties that they cause."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exp1, gammaln

from bnpsim.arrays import Floats
from bnpsim.errors import InputError, require_count, require_positive
from bnpsim.models.base import Seed

MAX_PRECISION = 100_000
# Atoms are drawn until the mass that is left is exp(-this) of the whole, which is below rounding error.
_DEPTH = 40.0


@dataclass(frozen=True, eq=False)
class Atoms:
    """A discrete distribution of lifetimes."""

    locations: Floats
    weights: Floats

    def survival(self, times: ArrayLike) -> Floats:
        points, masses = self._merged()
        return np.append(np.cumsum(masses[::-1])[::-1] / masses.sum(), 0)[np.searchsorted(points, times, "right")]

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        """-log S(t)."""
        with np.errstate(divide="ignore"):
            return np.maximum(-np.log(self.survival(times)), 0)

    def hazard_jumps(self) -> tuple[Floats, Floats]:
        """The distinct locations in order, and the chance of dying at each, having reached it."""
        points, masses = self._merged()
        return points, masses / np.cumsum(masses[::-1])[::-1]

    def integrated_hazard(self, times: ArrayLike) -> Floats:
        """The sum of `hazard_jumps` up to t. It never exceeds the cumulative hazard."""
        points, jumps = self.hazard_jumps()
        return np.append(0, np.cumsum(jumps))[np.searchsorted(points, times, "right")]

    def _merged(self) -> tuple[Floats, Floats]:
        positive = self.weights > 0
        points, index = np.unique(self.locations[positive], return_inverse=True)
        return points, np.bincount(index, self.weights[positive]).astype(float)


@dataclass(frozen=True, eq=False)
class Split:
    """A posterior draw in three independent parts."""

    data_share: float
    data_part: Atoms
    prior_part: Atoms

    @property
    def atoms(self) -> Atoms:
        weights = np.append(self.data_share * self.data_part.weights, (1 - self.data_share) * self.prior_part.weights)
        return Atoms(np.append(self.data_part.locations, self.prior_part.locations), weights)


def product_integral(locations: Floats, jumps: Floats, times: ArrayLike) -> Floats:
    """S(t), as the product of 1 - jump over the jumps of an integrated hazard at increasing locations up to t."""
    return np.append(1, np.cumprod(1 - jumps))[np.searchsorted(locations, times, "right")]


def bayesian_bootstrap(lifetimes: ArrayLike, seed: Seed = None) -> Atoms:
    """One draw from the limit of the posterior as n0 goes to 0: Dirichlet weights on the observed values."""
    points, counts = np.unique(np.asarray(lifetimes, dtype=float), return_counts=True)
    return Atoms(points, np.random.default_rng(seed).dirichlet(counts))


def stick_weights(n0: float, rng: np.random.Generator) -> Floats:
    """-log of what is left of the stick grows by Exponential(n0) steps, so the breaks are a Poisson process."""
    _check_precision(n0)
    breaks = np.sort(rng.uniform(0, _DEPTH, rng.poisson(n0 * _DEPTH)))
    return -np.diff(np.exp(-breaks), prepend=1, append=0)


def ordered_weights(n0: float, rng: np.random.Generator) -> Floats:
    """The jumps J solve n0 E1(J) = the arrival times of a unit Poisson process."""
    _check_precision(n0)
    span = _DEPTH + math.log1p(n0)
    arrivals = rng.exponential(1 / n0) + np.append(0, np.sort(rng.uniform(0, span, rng.poisson(n0 * span))))
    # E1(J) is a little above -euler - log J, and equal to it in floating point once J is small.
    log_jumps = -np.euler_gamma - arrivals
    large = arrivals < _DEPTH
    root, target = log_jumps[large], arrivals[large]
    for _ in range(100):  # Newton's method climbs to the root, as E1 is convex and falling in log J.
        step = (exp1(np.exp(root)) - target) * np.exp(np.exp(root))
        root += step
        if np.all(step < 1e-12):
            break
    log_jumps[large] = root
    weights = np.exp(log_jumps - log_jumps[0])
    return weights / weights.sum()


def distinct_count_law(n0: float, size: int) -> Floats:
    """The number of distinct values is a sum of independent Bernoulli(n0 / (n0 + i)) variables."""
    law, reach = np.zeros(size + 1), 1
    law[0] = 1
    for seen in range(size):
        fresh = law[:reach] * (n0 / (n0 + seen))
        law[:reach] *= seen / (n0 + seen)
        law[1 : reach + 1] += fresh
        reach += law[reach] > 1e-300
    return law


def partition_probability(n0: float, sizes: ArrayLike) -> float:
    """The chance that the urn's ties form one given partition, whose groups have these sizes (Ewens's formula)."""
    counts = np.array([require_count("each size", size, 10**9) for size in np.ravel(sizes)])
    log_groups = len(counts) * math.log(require_positive("n0", n0)) + gammaln(counts).sum()
    return math.exp(log_groups + gammaln(n0) - gammaln(n0 + counts.sum()))


def _check_precision(n0: float) -> None:
    if n0 > MAX_PRECISION:
        raise InputError(f"explicit atoms need n0 of at most {MAX_PRECISION:,}, not {n0:g}; sample_prior has no limit")
