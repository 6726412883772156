"""Checks of sections 4 and 5 of Florens, Mouchart and Rolin (1998), in which subjects differ."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import beta as beta_function
from scipy.special import betainc, gammaln, softmax

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.experiments.outcomes import Row
from bnpsim.experiments.spot_checks.dirichlet import N0, PRIOR
from bnpsim.experiments.spot_checks.measurement import at_least, at_most, mean, share, value
from bnpsim.models.dirichlet_process import DirichletProcess
from bnpsim.models.partial_likelihood import fit_cox, limit_log_likelihood
from bnpsim.models.proportional_hazards import ProportionalHazards

_COEFFICIENT = 0.7
_DATA_SETS = 0.015  # for each draw
_SHIFT = -1.0


def spurious_dependence(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """Exponential lifetimes with Gamma(2, 2) rates have the hazard 2 / (2 + t), in place of a constant 1."""
    lifetimes = rng.standard_exponential(10 * draws) / rng.gamma(2, 1 / 2, 10 * draws)
    yield share("P(die within 1)", lifetimes <= 1, 1 - (2 / 3) ** 2)
    yield share("P(die within 1 | alive at 2)", lifetimes[lifetimes > 2] <= 3, 1 - (4 / 5) ** 2)


def mixture_density(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """(4.22), through its integral up to 2."""
    theta0, nu0, tau0, mu0, time = 2.0, 3.0, 1.5, 2.0, 2.0
    lifetimes = theta0 / rng.gamma(nu0, 1, draws) * rng.gamma(mu0, tau0, draws)
    scale, total = theta0 * tau0, mu0 + nu0
    stated = betainc(mu0, nu0, time / (scale + time))
    printed = scale**-total * (1 - (1 + time / scale) ** (1 - total)) / ((total - 1) * beta_function(mu0, nu0))
    yield share("P(t <= 2)", lifetimes <= time, stated, printed)


def joint_survivor(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    times, weights = np.array([0.3, 0.8, 1.5]), np.array([2.0, 0.5, 1.5])
    survival = np.array([PRIOR.stick_breaking(rng).survival(times) for _ in range(draws)])
    c, at_risk = N0 * np.exp(-times), np.append(np.cumsum(weights[::-1])[::-1], 0)
    factors = gammaln(c + at_risk[:-1]) - gammaln(c + at_risk[1:])
    stated = math.exp(gammaln(N0) - gammaln(N0 + at_risk[0]) + factors.sum())
    yield mean("P(three subjects outlive 0.3, 0.8 and 1.5)", (survival**weights).prod(axis=1), stated)


def _regression_data(n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    covariate = rng.standard_normal((n, 1))
    return rng.standard_exponential(n) / np.exp(_COEFFICIENT * covariate[:, 0]), covariate - covariate.mean()


def noninformative_limit(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """(5.7) at n0 = 1e-12 is (5.9) times a constant, for any times with the same ranks."""
    times, covariate = _regression_data(30, rng)
    betas = np.linspace(-1, 2, 7)[:, None]
    limit = [limit_log_likelihood(SurvivalData(times, covariates=covariate), beta) for beta in betas]
    model = ProportionalHazards(DirichletProcess(1e-12, PRIOR.guess))
    for name, same_ranks in {"times": times, "their square roots": np.sqrt(times)}.items():
        difference = model.log_marginal_likelihood(SurvivalData(same_ranks, covariates=covariate), betas) - limit
        yield value(f"{name}: range over beta of log (5.7) - log (5.9)", np.ptp(difference), at_most(1e-6))


def cox_comparison(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """We read "rather different" as: by a standard error or more on average, even in a large sample."""
    for n in (30, 300, 10_000):
        pairs = [_distances_from_cox(*_regression_data(n, rng)) for _ in range(round(_DATA_SETS * draws))]
        centred, shifted = np.transpose(pairs)
        stated, printed = (at_most(0.5), at_least(1.0)) if n == 10_000 else (None, None)
        yield mean("centred covariate", centred, stated, printed, x=n)
        yield mean(f"covariate shifted by {_SHIFT:g} sd", shifted, None, x=n)
        if n == 30:
            yield mean("n = 30: distance when shifted, less when centred", shifted - centred, at_least(0.0))


def _distances_from_cox(times: Floats, covariate: Floats) -> list[float]:
    """The prior is flat within 6 of Cox's standard errors of his estimate, since (5.9) need not be integrable."""
    cox = fit_cox(SurvivalData(times, covariates=covariate))
    scores = np.linspace(-6, 6, 13)
    betas = cox.coefficients + cox.standard_errors * scores[:, None]
    distances = []
    for shift in (0.0, _SHIFT):
        data = SurvivalData(times, covariates=covariate + shift)
        distances.append(abs(softmax([limit_log_likelihood(data, beta) for beta in betas]) @ scores))
    return distances
