"""What the Dirichlet, beta and gamma processes share."""

import dataclasses
import math
from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError, require_positive
from bnpsim.mcmc import Progress
from bnpsim.models.base import Model
from bnpsim.models.neutral.guess import check_support, default_guess
from bnpsim.models.neutral.moments import log_survival_moment
from bnpsim.models.neutral.pieces import Knots, octaves
from bnpsim.models.neutral.posterior import NeutralPosterior, Update
from bnpsim.numerics.streams import new_keys
from bnpsim.posterior import as_times

# A tenth of a subject: too little to matter beside a risk set of one.
DEFAULT_CONCENTRATION = 0.1
MAX_CONCENTRATION = 1e9
MIN_CONCENTRATION = 1e-100


def require_concentration(name: str, value: object) -> None:
    if not MIN_CONCENTRATION <= require_positive(name, value) <= MAX_CONCENTRATION:
        raise InputError(f"{name} must lie between {MIN_CONCENTRATION:g} and {MAX_CONCENTRATION:g}, not {value!r}")


def constant_knots(c: float, top: float) -> Knots:
    levels = octaves(top)
    return levels, np.full(len(levels), math.log(c))


class NeutralToTheRight(Model[NeutralPosterior]):
    """A prior that is set by a guess, a concentration c(t) and its family."""

    guess: Any

    posterior_class = NeutralPosterior
    uses_entry = True
    beta_family: ClassVar[bool] = True
    # Whether c falls with the guess's survival, so that H soon passes the largest float.
    vanishes: ClassVar[bool] = False

    @abstractmethod
    def concentration(self, times: Floats, levels: Floats) -> Floats:
        """c(t), where `levels` is -log of the guess's chance of reaching t."""

    @abstractmethod
    def knots(self, top: float) -> Knots:
        """log c against the guess's cumulative hazard, as far as `top`, with a knot at each of its `octaves`."""

    def check_data(self, data: SurvivalData) -> None:
        super().check_data(data)
        check_support(self.guess, data)

    def with_defaults(self, data: SurvivalData | None) -> Self:
        model: Any = self
        return self if self.guess is not None else dataclasses.replace(model, guess=default_guess(data))

    def survival_mean(self, data: SurvivalData | None, times: ArrayLike) -> Floats:
        """The exact posterior mean of S(t), or the prior's if `data` is None.

        For the Dirichlet process this is the Susarla-Van Ryzin estimator.
        """
        return np.exp(log_survival_moment(self._update(data), as_times(times), 1))

    def survival_variance(self, data: SurvivalData | None, times: ArrayLike) -> Floats:
        """The exact variance that goes with `survival_mean`."""
        update, asked = self._update(data), as_times(times)
        first, second = log_survival_moment(update, asked, 1), log_survival_moment(update, asked, 2)
        with np.errstate(invalid="ignore"):
            return np.where(second > -np.inf, np.exp(second) * -np.expm1(np.minimum(2 * first - second, 0)), 0.0) + 0.0

    def _update(self, data: SurvivalData | None) -> Update:
        if data is not None:
            self.check_data(data)
        return Update(self.with_defaults(data), data)

    def _fit(
        self, data: SurvivalData, draws: int, chains: int, rng: np.random.Generator, progress: Progress
    ) -> NeutralPosterior:
        return self._draw(data, draws, chains, rng)

    def _sample_prior(self, draws: int, chains: int, rng: np.random.Generator) -> NeutralPosterior:
        return self._draw(None, draws, chains, rng)

    def _draw(self, data: SurvivalData | None, draws: int, chains: int, rng: np.random.Generator) -> NeutralPosterior:
        posterior = NeutralPosterior(self, data, chains, draws, {"keys": new_keys(rng, (chains, draws))})
        posterior.update.check()
        return posterior
