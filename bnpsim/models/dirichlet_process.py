"""Ferguson's Dirichlet process."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError, require_count
from bnpsim.models import random_measures
from bnpsim.models.base import Seed
from bnpsim.models.neutral.guess import DiscreteGuess, as_guess
from bnpsim.models.neutral.pieces import SMALLEST_CONCENTRATION, Knots, octaves
from bnpsim.models.neutral.prior import DEFAULT_CONCENTRATION, NeutralToTheRight, require_concentration
from bnpsim.models.random_measures import Atoms, Split
from bnpsim.truths.base import Truth

MAX_URN = 10_000_000


@dataclass(frozen=True)
class DirichletProcess(NeutralToTheRight):
    """The probabilities of any partition are Dirichlet, with n0 times those of `guess` as parameters.

    `guess` is continuous or discrete, and `n0` weighs like that many observations from it.
    This is the beta process with c(t) = n0 P0(lifetime >= t).
    """

    n0: float = DEFAULT_CONCENTRATION
    guess: Any = None

    vanishes = True

    def __post_init__(self) -> None:
        require_concentration("n0", self.n0)
        if self.guess is not None:
            as_guess(self.guess)

    def concentration(self, times: Floats, levels: Floats) -> Floats:
        return np.maximum(self.n0 * np.exp(-levels), SMALLEST_CONCENTRATION)

    def knots(self, top: float) -> Knots:
        floor = math.log(self.n0) - math.log(SMALLEST_CONCENTRATION)
        levels = octaves(top) if top <= floor else np.union1d(octaves(top), floor)
        return levels, math.log(self.n0) - np.minimum(levels, floor)

    def stick_breaking(self, seed: Seed = None) -> Atoms:
        """One draw from the prior, whose weights take independent Beta(1, n0) shares of what is left."""
        rng = np.random.default_rng(seed)
        return self._place(random_measures.stick_weights(self.n0, rng), rng)

    def ordered_jumps(self, seed: Seed = None) -> Atoms:
        """One draw from the prior, whose weights are a gamma process's jumps, normalised, from the largest down."""
        rng = np.random.default_rng(seed)
        return self._place(random_measures.ordered_weights(self.n0, rng), rng)

    def conjugate_update(self, data: SurvivalData) -> DirichletUpdate:
        """The Dirichlet process that is the posterior, given lifetimes that were all observed."""
        self.check_data(data)
        data.refuse_rows(~data.event, "after censoring the posterior is no Dirichlet process, so use fit; censored")
        if data.entry is not None:
            raise InputError("after delayed entry the posterior is no Dirichlet process, so use fit")
        return DirichletUpdate(self.with_defaults(data), np.sort(data.time))

    def urn(self, size: int, seed: Seed = None) -> Floats:
        """Lifetimes from the predictive urn: after i of them, the next is new with probability n0 / (n0 + i)."""
        return DirichletUpdate(self.with_defaults(None), np.empty(0)).urn(size, seed)

    def distinct_count_law(self, size: int) -> Floats:
        """The probabilities of 0, 1, ..., size distinct values among `size` from the urn, for a continuous guess."""
        if isinstance(self._guess(), DiscreteGuess):
            raise InputError("the law of ties needs a continuous guess, since a discrete one adds ties of its own")
        return random_measures.distinct_count_law(self.n0, require_count("size", size, 100_000))

    def _guess(self) -> Truth | DiscreteGuess:
        return as_guess(self.with_defaults(None).guess)

    def _place(self, weights: Floats, rng: np.random.Generator) -> Atoms:
        return Atoms(self._guess().sample(len(weights), rng), weights)


@dataclass(frozen=True, eq=False)
class DirichletUpdate:
    """The Dirichlet process of precision n0 + n, whose mean mixes the guess with n sorted lifetimes."""

    prior: DirichletProcess
    lifetimes: Floats

    @property
    def precision(self) -> float:
        return self.prior.n0 + len(self.lifetimes)

    def survival_mean(self, times: Any) -> Floats:
        later = len(self.lifetimes) - np.searchsorted(self.lifetimes, times, "right")
        return (self.prior.n0 * self.prior._guess().survival(times) + later) / self.precision

    def survival_variance(self, times: Any) -> Floats:
        mean = self.survival_mean(times)
        return mean * (1 - mean) / (self.precision + 1)

    def split(self, seed: Seed = None) -> Split:
        """One draw, as a Beta(n, n0) share of a Bayesian bootstrap, with a draw from the prior for the rest."""
        rng = np.random.default_rng(seed)
        share = rng.beta(len(self.lifetimes), self.prior.n0)
        return Split(share, random_measures.bayesian_bootstrap(self.lifetimes, rng), self.prior.stick_breaking(rng))

    def urn(self, size: int, seed: Seed = None) -> Floats:
        """Further lifetimes from the predictive urn, which starts with the observed ones in it."""
        rng, seen = np.random.default_rng(seed), len(self.lifetimes)
        position = seen + np.arange(require_count("size", size, MAX_URN))
        pick = rng.random(size) * (self.prior.n0 + position)
        source = np.append(np.arange(seen), np.where(pick < position, pick, position).astype(int))
        while not np.array_equal(source, source[source]):
            source = source[source]
        return np.append(self.lifetimes, self.prior._guess().sample(size, rng))[source[seen:]]
