"""Proportional hazards with a Dirichlet or gamma process baseline."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError, require_positive
from bnpsim.mcmc import Progress, run_until_converged
from bnpsim.models.base import Model
from bnpsim.models.dirichlet_process import DirichletProcess
from bnpsim.models.gamma_process import WEAK_C, GammaProcess
from bnpsim.models.neutral.coefficients import Chains
from bnpsim.models.neutral.guess import check_support
from bnpsim.models.neutral.likelihood import log_constant, log_likelihoods, make_likelihood
from bnpsim.models.neutral.posterior import Update
from bnpsim.models.neutral.regression_posterior import ProportionalHazardsPosterior
from bnpsim.models.partial_likelihood import as_coefficients, covariate_matrix, fit_cox
from bnpsim.numerics.streams import new_keys
from bnpsim.truths.base import as_truth

# The default prior sd of the change in log hazard across one sd of a covariate.
DEFAULT_EFFECT_SD = 5.0
MAX_COVARIATES = 100
_MAX_THINNING = 64
# A coefficient that keeps this share of its prior variance is reported as driven by the prior.
_PRIOR_DRIVEN = 0.1
_DRIVEN_NOTE = (
    "The prior drives the coefficient of {}: the data alone do not pin it down, as under separation of early events "
    "from late ones, with a group that has no events, or with collinear covariates."
)
_MOVED_NOTE = (
    "The coefficient of {} is more than a standard error from Cox's estimate. Unless ties are heavy, that is the pull "
    "of the baseline's prior; the default gamma process has almost none."
)


@dataclass(frozen=True)
class ProportionalHazards(Model[ProportionalHazardsPosterior]):
    """H(t | z) = exp(beta'(z - centre)) H(t), where H has the prior `baseline`.

    The centre is the covariates' mean, or 0 if not `center`: the baseline's prior describes that subject.
    The coefficients are independent normals with mean 0 and sd `coefficient_sd`, which is one number or one for each
    covariate. Left out, it is 5 over the covariate's own sd.
    """

    baseline: DirichletProcess | GammaProcess = field(default_factory=GammaProcess)
    center: bool = True
    coefficient_sd: float | Sequence[float] | None = None

    posterior_class = ProportionalHazardsPosterior
    uses_entry = True
    uses_covariates = True

    def __post_init__(self) -> None:
        if not isinstance(self.baseline, DirichletProcess | GammaProcess):
            raise InputError(f"baseline must be a DirichletProcess or a GammaProcess, not {self.baseline!r}")
        if self.baseline.guess is not None:
            as_truth("the baseline's guess", self.baseline.guess)
        if not isinstance(self.center, bool):
            raise InputError(f"center must be true or false, not {self.center!r}")
        if isinstance(self.coefficient_sd, list | tuple | np.ndarray) and len(self.coefficient_sd):
            each = tuple(require_positive("each coefficient_sd", sd) for sd in self.coefficient_sd)
            object.__setattr__(self, "coefficient_sd", each)
        elif self.coefficient_sd is not None:
            require_positive("coefficient_sd", self.coefficient_sd)

    def check_data(self, data: SurvivalData) -> None:
        super().check_data(data)
        size = covariate_matrix(data).shape[1]
        if size > MAX_COVARIATES:
            raise InputError(f"there are {size} covariates; the limit is {MAX_COVARIATES}")
        if isinstance(self.coefficient_sd, tuple) and len(self.coefficient_sd) != size:
            raise InputError(f"coefficient_sd has {len(self.coefficient_sd)} values, for {size} covariates")
        check_support(self.baseline.guess, data)

    def with_defaults(self, data: SurvivalData | None) -> Self:
        sd = self.coefficient_sd
        if sd is None:
            sd = DEFAULT_EFFECT_SD if data is None else tuple(DEFAULT_EFFECT_SD / _spreads(data))
        return dataclasses.replace(self, baseline=self.baseline.with_defaults(data), coefficient_sd=sd)

    def log_marginal_likelihood(self, data: SurvivalData, beta: ArrayLike) -> Any:
        """The log density of the data given the coefficients, with the baseline integrated out.

        `beta` has a value for each covariate. Several rows of them give an array.
        """
        self.check_data(data)
        betas, update = as_coefficients(data, beta), Update(self.baseline.with_defaults(data), data)
        likelihood, work = make_likelihood(update, covariate_matrix(data) - self._centre(data))
        values = log_likelihoods(likelihood, work, np.atleast_2d(betas)) + log_constant(update, likelihood)
        return values if betas.ndim == 2 else float(values[0])

    def _centre(self, data: SurvivalData) -> Floats:
        return np.sort(covariate_matrix(data).T).mean(axis=1) * self.center

    def _fit(
        self, data: SurvivalData, draws: int, chains: int, rng: np.random.Generator, progress: Progress
    ) -> ProportionalHazardsPosterior:
        centre, names = self._centre(data), data.covariate_names
        prior_sd = np.full(len(centre), self.coefficient_sd, dtype=float)
        likelihood, work = make_likelihood(Update(self.baseline, data), covariate_matrix(data) - centre)
        betas, convergence = run_until_converged(
            Chains(likelihood, work, prior_sd, chains, rng, progress).run,
            lambda betas: {f"coefficient of {name}": betas[..., index] for index, name in enumerate(names)},
            draws,
            chains,
            _MAX_THINNING,
        )
        arrays = {"keys": new_keys(rng, (chains, draws)), "coefficients": betas, "centre": centre}
        notes = self._notes(data, betas.reshape(-1, len(names)), prior_sd)
        return ProportionalHazardsPosterior(self, data, chains, draws, arrays, convergence, notes)

    def _notes(self, data: SurvivalData, betas: Floats, prior_sd: Floats) -> tuple[str, ...]:
        """Name the coefficients that the priors, and not the data, have settled."""
        names, sd, span = np.array(data.covariate_names), betas.std(axis=0), np.ptp(covariate_matrix(data), axis=0)
        driven, moved = (sd / prior_sd) ** 2 > _PRIOR_DRIVEN, np.zeros(len(sd), bool)
        weak_baseline = isinstance(self.baseline, GammaProcess) and self.baseline.c <= WEAK_C
        # Under separation, the log hazard ratio across a covariate's range is uncertain by far more than this.
        if not weak_baseline or (sd * span).max() > 0.75:
            cox = fit_cox(data)
            driven |= (np.abs(cox.coefficients) * span > 10) & (not cox.converged)
            moved = (np.abs(betas.mean(axis=0) - cox.coefficients) > cox.standard_errors) & (not weak_baseline)
        return (*map(_DRIVEN_NOTE.format, names[driven]), *map(_MOVED_NOTE.format, names[moved & ~driven]))

    def _sample_prior(self, draws: int, chains: int, rng: np.random.Generator) -> ProportionalHazardsPosterior:
        """There are as many covariates as values of `coefficient_sd`, and their centre is 0."""
        sd = np.atleast_1d(np.asarray(self.coefficient_sd, dtype=float))
        betas = sd * rng.standard_normal((chains, draws, len(sd)))
        arrays = {"keys": new_keys(rng, (chains, draws)), "coefficients": betas, "centre": np.zeros(len(sd))}
        return ProportionalHazardsPosterior(self, None, chains, draws, arrays)


def _spreads(data: SurvivalData) -> Floats:
    columns = np.sort(covariate_matrix(data).T)
    constant = columns[:, -1] - columns[:, 0] <= 1e-14 * np.abs(columns[:, 0])
    if constant.any():
        name = data.covariate_names[np.argmax(constant)]
        raise InputError(f"covariate {name} is the same in every row, so it can have no hazard ratio; leave it out")
    return columns.std(axis=1)
