"""Checks of section 3 of Florens, Mouchart and Rolin (1998).

Posteriors come from rejection: draw a distribution, draw lifetimes from it, and keep it if they fit the data.
"""

import math
from collections.abc import Iterator

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.censoring import Censoring
from bnpsim.data import SurvivalData
from bnpsim.estimators import kaplan_meier
from bnpsim.experiments.outcomes import Row
from bnpsim.experiments.samples import survival_data
from bnpsim.experiments.spot_checks.dirichlet import N0, PRIOR
from bnpsim.experiments.spot_checks.measurement import at_most, mean, value
from bnpsim.models.dirichlet_process import DirichletProcess
from bnpsim.truths.weibull import Weibull

_PROPOSALS = 25  # for each draw
_DATA_SETS = 0.025  # for each draw


def _survival_given(times: Floats, data: SurvivalData, draws: int, rng: np.random.Generator) -> Floats:
    """S at increasing times, among which are the censoring times. The events update the prior by (2.7)."""
    events, edges = data.time[data.event], np.concatenate([[0], times, [np.inf]])
    weights = -N0 * np.diff(np.exp(-edges)) + np.bincount(np.searchsorted(times, events), minlength=len(times) + 1)
    survival = 1 - rng.dirichlet(weights, _PROPOSALS * draws).cumsum(axis=1)[:, :-1]
    at_censoring = survival[:, np.searchsorted(times, data.time[~data.event])]
    return survival[(rng.random(at_censoring.shape) < at_censoring).all(axis=1)]


def censored_likelihood(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """(3.7) on three points, with a death at the first, and a subject who is followed to the second and outlives it."""
    weights = N0 * np.array([0.3, 0.3, 0.4])
    masses = rng.dirichlet(weights, _PROPOSALS * draws)
    dies, outlives = rng.random((2, len(masses))) < masses[:, [0, 2]].T
    # (3.16). The printed likelihood lets the censored subject die at the second point.
    past_first = 1 - (weights[0] + 1) / (N0 + 2)
    stated, printed = (past_first * (1 - weights[1] / (weights[1:].sum() + at_risk)) for at_risk in (1, 0))
    yield mean("E[S(a_2) | data]", masses[dies & outlives, 2], stated, printed)


def censored_cell(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """One subject censored at 0.8, inside the cell (0.5, 1]."""
    data = SurvivalData([0.8], [False])
    start, _, end = _survival_given(np.array([0.5, 0.8, 1.0]), data, draws // 5, rng).T
    before, after = PRIOR.survival_mean(data, [0.5, 1.0])
    yield mean("E[S(1) / S(0.5) | data]", end / start, after / before, math.exp(-0.5))


def susarla_van_ryzin(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """(3.20), with a censoring time that equals an event time."""
    data = SurvivalData([0.5, 1, 1, 1, 1.5, 2], [1, 1, 1, 0, 0, 1])
    times = np.array([0.75, 1.0, 1.5, 2.0])
    paths = _survival_given(times, data, 2 * draws, rng)
    for time, survival, stated in zip(times, paths.T, PRIOR.survival_mean(data, times), strict=True):
        yield mean(f"E[S({time:g}) | data]", survival, stated)


def kaplan_meier_limit(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """The estimator tends to Kaplan-Meier's as n0 falls or n grows, and goes on past a censored last time."""
    truth, censoring, times = Weibull(2.0, 1.0), Censoring("uniform", 3.0), np.linspace(0, 1, 101)

    def distances(model: DirichletProcess, n: int) -> Floats:
        gaps = []
        for _ in range(round(_DATA_SETS * draws)):
            data = survival_data(censoring.apply(truth.sample(n, rng), rng))
            observed = times[times < data.time.max()]
            gaps.append(abs(model.survival_mean(data, observed) - kaplan_meier(data).survival(observed)).max())
        return np.array(gaps)

    for n in (20, 200, 2000):
        stated = at_most(0.1) if n == 2000 else None
        yield mean(f"n0 = {N0:g}: distance times sqrt(n)", math.sqrt(n) * distances(PRIOR, n), stated, x=n)
    vague = DirichletProcess(1e-9, PRIOR.guess)
    yield value("n0 = 1e-9, n = 20: largest distance", distances(vague, 20).max(), at_most(1e-8))
    last, later = PRIOR.survival_mean(SurvivalData([0.5, 1.0], [1, 0]), [1.0, 2.0])
    yield value("past a censored last time: departure from the guess", abs(later / last - math.exp(-1)), at_most(1e-9))
