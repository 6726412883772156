"""Checks of section 2 of Florens, Mouchart and Rolin (1998), on explicit draws of the atoms."""

import math
from collections.abc import Iterator

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.experiments.outcomes import Row
from bnpsim.experiments.spot_checks.measurement import at_least, at_most, mean, share, value
from bnpsim.models.beta_process import BetaProcess
from bnpsim.models.dirichlet_process import DirichletProcess
from bnpsim.models.random_measures import Atoms, product_integral, stick_weights
from bnpsim.truths.exponential import Exponential

N0 = 2.0
PRIOR = DirichletProcess(N0, Exponential(1.0))
LIFETIMES = np.array([0.4, 1.0, 1.0, 1.7, 2.5])


def _survival_moments(case: str, survival: Floats, expected: float, precision: float) -> Iterator[Row]:
    """(2.10) and (2.11)."""
    yield mean(f"{case}, mean", survival, expected)
    yield mean(f"{case}, variance", (survival - expected) ** 2, expected * (1 - expected) / (precision + 1))


def _sample(atoms: Atoms, size: int, rng: np.random.Generator) -> Floats:
    return rng.choice(atoms.locations, size, p=atoms.weights)


def _cell_masses(precision: float, probabilities: list[float], draws: int, rng: np.random.Generator) -> Floats:
    """The masses that stick-breaking gives to the cells of a partition, as (draw, cell)."""
    edges = np.cumsum(probabilities[:-1])
    masses = np.empty((draws, len(probabilities)))
    for row in masses:
        weights = stick_weights(precision, rng)
        row[:] = np.bincount(np.searchsorted(edges, rng.random(len(weights))), weights, len(row))
    return masses


def ties(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """Samples from drawn distributions, not from the urn, whose law is what is being checked."""
    size = 10
    samples = np.array([_sample(PRIOR.stick_breaking(rng), size, rng) for _ in range(draws)])
    yield share("P(t2 = t1)", samples[:, 0] == samples[:, 1], 1 / (N0 + 1))
    distinct = 1 + np.count_nonzero(np.diff(np.sort(samples), axis=1), axis=1)
    yield mean(f"distinct values among {size}", distinct, sum(N0 / (N0 + i) for i in range(size)))
    fresh = samples[samples[:, 0] != samples[:, 1], 1]
    yield share("P(a new value > 1)", fresh > 1, math.exp(-1))


def dirichlet_moments(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    survival = np.array([PRIOR.stick_breaking(rng).survival(1.0) for _ in range(draws)])
    yield from _survival_moments("S(1)", survival, math.exp(-1), N0)


def representations(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """Ferguson's ordered jumps and stick-breaking give one law."""
    ordered, sticks = ([draw(rng) for _ in range(draws)] for draw in (PRIOR.ordered_jumps, PRIOR.stick_breaking))
    yield from _survival_moments(
        "S(1) by ordered jumps", np.array([a.survival(1.0) for a in ordered]), math.exp(-1), N0
    )
    difference = [first.weights[0] - second.weights.max() for first, second in zip(ordered, sticks, strict=True)]
    yield mean("largest weight: ordered less sticks", difference, 0.0)


def discrete_part(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """The mean M has two atoms, of mass 0.2 and 0.3, and a continuous rest."""
    first, second, _ = _cell_masses(5.0, [0.2, 0.3, 0.5], draws, rng).T
    yield mean("E Phi_d({a_1})", first / (first + second), 0.2 / 0.5, 0.2)


def posterior_split(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """The fitted paths' mass at the observations is Beta(n, n0), and the rest is as in the prior."""
    points, n = np.unique(LIFETIMES), len(LIFETIMES)
    posterior = PRIOR.fit(SurvivalData(LIFETIMES), draws, 1, rng)
    survival = posterior.values("survival", [*np.nextafter(points, 0), *points, 1.2])[0]
    jumps = survival[:, : len(points)] - survival[:, len(points) : -1]
    at_data = jumps.sum(axis=1)
    yield from _survival_moments("mass at the data", at_data, n / (n + N0), n + N0)
    rest = (survival[:, -1] - jumps[:, points > 1.2].sum(axis=1)) / (1 - at_data)
    yield from _survival_moments("the rest's S(1.2)", rest, math.exp(-1.2), N0)


def two_cumulative_hazards(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    paths, times = [PRIOR.stick_breaking(rng) for _ in range(draws // 4)], [0.3, 1.0]
    excess = np.array([atoms.cumulative_hazard(times) - atoms.integrated_hazard(times) for atoms in paths])
    yield value("least excess of (2.20) over (2.21)", excess.min(), at_least(-1e-12))
    errors = [product_integral(*atoms.hazard_jumps(), times) - atoms.survival(times) for atoms in paths]
    yield value("largest error of (2.27)", np.abs(errors).max(), at_most(1e-12))


def discrete_hazard(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """(2.29) at the second of three points."""
    probabilities = [0.3, 0.2, 0.5]
    _, second, third = _cell_masses(5.0, probabilities, draws, rng).T
    yield mean("E hazard at a_2", second / (second + third), 1 - 0.5 / 0.7, 1 - 0.5 / 1.0)


def dirichlet_as_beta(draws: int, rng: np.random.Generator) -> Iterator[Row]:
    """(2.30) to (2.33): beta process paths have the Dirichlet's moments, and Dirichlet atoms the beta's."""
    beta = BetaProcess(lambda t: N0 * np.exp(-t), Exponential(1.0))
    survival = beta.sample_prior(draws, seed=rng).values("survival", [1.0]).ravel()
    yield from _survival_moments("beta prior's S(1)", survival, math.exp(-1), N0)
    survival = beta.fit(SurvivalData(LIFETIMES), draws, 1, rng).values("survival", [1.2]).ravel()
    precision = N0 + len(LIFETIMES)
    expected = (N0 * math.exp(-1.2) + np.sum(LIFETIMES > 1.2)) / precision
    yield from _survival_moments("beta posterior's S(1.2)", survival, expected, precision)
    integrated = np.array([PRIOR.stick_breaking(rng).integrated_hazard(1.0) for _ in range(draws)])
    yield mean("Dirichlet's (2.21) at 1, mean", integrated, 1.0)
    # A beta process's variance is the integral of dL0 / (c + 1).
    yield mean("Dirichlet's (2.21) at 1, variance", (integrated - 1) ** 2, math.log((math.e + N0) / (1 + N0)))
