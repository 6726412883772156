"""What every model offers."""

import warnings
from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from bnpsim.data import SurvivalData
from bnpsim.errors import ConvergenceWarning, InputError, require_count
from bnpsim.mcmc import Progress
from bnpsim.posterior import Posterior

MAX_DRAWS = 1_000_000
MAX_CHAINS = 256

Seed = int | np.random.SeedSequence | np.random.Generator | None


class Model[Draws: Posterior](ABC):
    """A prior on lifetime distributions. Subclasses are frozen dataclasses of their parameters."""

    posterior_class: ClassVar[type[Posterior]]
    uses_entry: ClassVar[bool] = False
    uses_covariates: ClassVar[bool] = False

    def fit(
        self,
        data: SurvivalData,
        draws: int = 1000,
        chains: int = 4,
        seed: Seed = None,
        progress: Progress | None = None,
    ) -> Draws:
        """Draw from the posterior: `draws` in each of `chains`. Its `model` has every default filled in."""
        self.check_data(data)
        _check_size(draws, chains)
        report = progress or (lambda task, share: None)
        posterior = self.with_defaults(data)._fit(data, draws, chains, _generator(seed), report)
        if not posterior.converged:
            warnings.warn(f"the chains have {posterior.convergence}", ConvergenceWarning, stacklevel=2)
        return posterior

    def sample_prior(self, draws: int = 1000, chains: int = 1, seed: Seed = None) -> Draws:
        """Independent draws from the prior. A parameter left out takes 1 as the unit of time."""
        _check_size(draws, chains)
        return self.with_defaults(None)._sample_prior(draws, chains, _generator(seed))

    def check_data(self, data: SurvivalData) -> None:
        """Refuse what the model would otherwise have to ignore."""
        name = type(self).__name__
        if not isinstance(data, SurvivalData):
            raise InputError(f"data must be a SurvivalData, not {type(data).__name__}; see read_data")
        if data.entry is not None and not self.uses_entry:
            raise InputError(f"{name} cannot use entry times; a mixture hazard can")
        if data.covariates is not None and not self.uses_covariates:
            raise InputError(f"{name} cannot use covariates; ProportionalHazards can")

    @abstractmethod
    def with_defaults(self, data: SurvivalData | None) -> Self:
        """A copy with each left-out parameter set from the data's time scale, or for a unit scale."""

    @abstractmethod
    def _fit(
        self, data: SurvivalData, draws: int, chains: int, rng: np.random.Generator, progress: Progress
    ) -> Draws: ...

    @abstractmethod
    def _sample_prior(self, draws: int, chains: int, rng: np.random.Generator) -> Draws: ...


def _check_size(draws: int, chains: int) -> None:
    require_count("chains", chains, MAX_CHAINS)
    require_count("draws", draws, MAX_DRAWS // chains)


def _generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(f"seed must be a non-negative whole number, not {seed!r}") from None
