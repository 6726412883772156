"""Checks of De Blasi (2007). The parameters avoid gamma = 1 and sigma = 0.5, at which misprints cancel."""

import math
from collections.abc import Iterator

import numpy as np

from bnpsim import kernels, theory
from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.experiments.contract import CHAINS
from bnpsim.experiments.outcomes import Row
from bnpsim.experiments.spot_checks.measurement import POSITIVE, at_least, at_most, mean, share, value
from bnpsim.measures import GeneralizedGamma
from bnpsim.models.mixture_hazard import MixtureHazard

SIGMA, GAMMA, TAU, KAPPA = 0.3, 1.3, 0.6, 0.8
MEASURE = GeneralizedGamma(SIGMA, GAMMA)
K1 = MEASURE.moment(1)
DYKSTRA_LAUD = MixtureHazard(kernels.DykstraLaud(), MEASURE)
RECTANGULAR = MixtureHazard(kernels.Rectangular(TAU), MEASURE)
ORNSTEIN_UHLENBECK = MixtureHazard(kernels.OrnsteinUhlenbeck(KAPPA), MEASURE)
EXPONENTIAL = MixtureHazard(kernels.Exponential(1.0), MEASURE)
# With no events the posterior has no latent jumps, so its mean is known exactly.
SURVIVORS = 20
ALL_CENSORED_AT_1 = SurvivalData(np.ones(SURVIVORS), np.zeros(SURVIVORS, bool))

_HALVINGS, _WINDOW = 80, 10


def log_masses(lengths: Floats, sigma: float, rng: np.random.Generator) -> Floats:
    """log mu(A) for disjoint sets of these lengths, up to about 1. Exact, however short they are.

    For sigma > 0 it is a positive stable variable by Kanter's formula, kept with probability exp(-gamma mu(A)).
    """
    if sigma == 0:
        return np.log(rng.gamma(lengths + 1) / GAMMA) - rng.standard_exponential(lengths.shape) / lengths
    angle, wait = rng.uniform(0, np.pi, lengths.shape), rng.standard_exponential(lengths.shape)
    logs = np.log(np.sin(sigma * angle)) + np.log(lengths / sigma / np.sin(angle)) / sigma
    logs += np.log(np.sin((1 - sigma) * angle) / wait) * (1 - sigma) / sigma
    rejected = logs > np.log(rng.standard_exponential(lengths.shape) / GAMMA)
    if rejected.any():
        logs[rejected] = log_masses(lengths[rejected], sigma, rng)
    return logs


def short_time(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """Proposition 1(b): the share of paths with mu(0, s] > 10 s^r at every halving s of t, down to t / 1024."""
    times = 0.5 ** np.arange(_HALVINGS, -1, -1)
    lengths = np.tile(np.diff(times, prepend=0), (draws, 1))
    for sigma, powers in ((0.3, (2.5, 5.0)), (0.7, (1.1, 2.0)), (0.0, (20.0,))):
        paths = np.logaddexp.accumulate(log_masses(lengths, sigma, rng), axis=1)
        exponent = ((GAMMA + 1) ** sigma - GAMMA**sigma) / sigma if sigma else math.log1p(1 / GAMMA)
        yield mean(f"sigma = {sigma:g}: E exp(-mu(0, 1])", np.exp(-np.exp(paths[:, -1])), math.exp(-exponent))
        for power in powers:
            above = paths > math.log(10) + power * np.log(times)
            in_the_limit = at_least(0.98) if sigma * power > 1 else at_most(0.02)
            for end in (_WINDOW, 30, 50, 60, 65, 70, 72, 74, 76, 78, _HALVINGS):
                stays = above[:, end - _WINDOW : end + 1].all(axis=1)
                stated = in_the_limit if end == _WINDOW else None
                yield share(f"sigma = {sigma:g}, r = {power:g}", stays, stated, x=float(times[end]))


def support_lemma(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """Lemma 1, with G(x) = mu[0, x] as a Dykstra-Laud hazard. Both curves rise, so a grid bounds their distance."""
    x = np.union1d(np.linspace(0, 1, 101), np.nextafter(0.5, 0))
    paths = DYKSTRA_LAUD.sample_prior(draws, seed=rng).values("hazard", x)[0]
    for name, target in {"x^2": x**2, "0": 0 * x, "min(2x, 1/2)": np.minimum(2 * x, 0.5)}.items():
        most = np.maximum(paths[:, 1:] - target[:-1], target[1:] - paths[:, :-1]).max(axis=1)
        yield share(f"G0 = {name}: share of paths within 0.35", most < 0.35, POSITIVE)
    least = abs(paths - (x >= 0.5)).max(axis=1).min()
    yield value("G0 jumps by 1 at 1/2: least distance of any path", least, at_least(0.5 - 1e-9), at_most(0.35))


def uniform_balls(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """The theorem's condition on [0, 1], for a truth with half the prior's mean hazard."""
    times = np.linspace(0, 1, 51)
    for model in (DYKSTRA_LAUD, RECTANGULAR, ORNSTEIN_UHLENBECK, EXPONENTIAL):
        truth = theory.mean_hazard(model, times) / 2
        distance = abs(model.sample_prior(draws, seed=rng).values("hazard", times)[0] - truth).max(axis=1)
        radius = truth.max() / 2
        yield share(f"{type(model.kernel).__name__}: share of paths within {radius:.2f}", distance < radius, POSITIVE)


def prior_mean_hazard(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    times = [0, 3]
    # The hazard is very skewed, so its mean needs more draws to be normal.
    hazards = EXPONENTIAL.sample_prior(5 * draws, seed=rng).values("hazard", times)[0]
    for time, hazard in zip(times, hazards.T, strict=True):
        yield mean(f"E h({time})", hazard, K1 / (2 * math.sqrt(1 + time)), K1 / math.sqrt(1 + time))


def _tilted_mass(length: float) -> float:
    """E mu(A) given the survivors, whose exposure rises from 0 at unit slope across an interval A of this length."""
    return ((GAMMA + SURVIVORS * length) ** SIGMA - GAMMA**SIGMA) / (SURVIVORS * SIGMA)


def _hazards_given_survivors(model: MixtureHazard, times: list[float], draws: int, rng: np.random.Generator) -> Floats:
    return np.moveaxis(model.fit(ALL_CENSORED_AT_1, 5 * draws // CHAINS, CHAINS, rng).values("hazard", times), -1, 0)


def rectangular_reach(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """h(1 + tau) is the mass of [1, 1 + 2 tau], all of it past the last observation."""
    near, far = _hazards_given_survivors(RECTANGULAR, [1 + TAU, 1 + 2 * TAU], draws, rng)
    yield mean("E mu[Y, Y + 2 tau] given the data", near, _tilted_mass(TAU) + TAU * K1, 2 * TAU * K1)
    yield mean("E mu[Y + tau, Y + 3 tau] given the data", far, 2 * TAU * K1)


def level_shift(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    times = [3.0, 10.0]
    for time, hazard in zip(times, _hazards_given_survivors(DYKSTRA_LAUD, times, draws, rng), strict=True):
        yield mean(f"E[h({time:g}) | data] - E h({time:g})", hazard - K1 * time, _tilted_mass(1) - K1, 0.0)
