"""The Dirichlet mixture, against the Gibbs sampler (4.19) of Florens, Mouchart and Rolin (1998) in Numba."""

import math
from collections.abc import Iterator
from functools import partial

import numba
import numpy as np
from scipy.special import betainc, gammainc

import bnpsim as bs
from benchmarks import scenarios
from benchmarks.harness import Comparison, side_by_side

N0, THETA0, NU0, TAU0, MU0 = 1.0, 8.0, 8.0, 1.0, 1.0
CHAINS, DRAWS, WARM_UP, MOST_CLUSTERS = 4, 1000, 500, 200


def ours(time: np.ndarray, event: np.ndarray, probes: np.ndarray, seed: int) -> np.ndarray:
    model = bs.DirichletMixture(N0, THETA0, NU0, TAU0, MU0)
    return model.fit(bs.SurvivalData(time, event), DRAWS, CHAINS, seed).survival(probes).values


@numba.njit(error_model="numpy")
def _gamma_below(rng: np.random.Generator, limit: float) -> float:
    """Gamma(NU0) given that it is below the limit: by waiting for one, or from the tangent to the log density."""
    while limit > NU0 - 2:
        x = rng.gamma(NU0, 1.0)
        if x < limit:
            return x
    slope = (NU0 - 1) / limit - 1
    while True:
        x = limit - rng.exponential(1.0) / slope
        if x > 0 and -rng.exponential(1.0) < (NU0 - 1) * (math.log(x / limit) + 1 - x / limit):
            return x


@numba.njit(error_model="numpy")
def _gibbs(
    rng: np.random.Generator, time: np.ndarray, event: np.ndarray, label: np.ndarray, sweeps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each sweep's cluster sizes and values of tau. Subjects with one tau share one evaluation of the kernel."""
    sizes, taus = np.zeros((sweeps, MOST_CLUSTERS)), np.ones((sweeps, MOST_CLUSTERS))
    size, tau, weight = np.zeros(MOST_CLUSTERS), np.ones(MOST_CLUSTERS), np.empty(MOST_CLUSTERS)
    for subject in range(len(time)):
        size[label[subject]] += 1
        tau[label[subject]] = time[subject]
    log_tau, used = np.log(tau), label.max() + 1
    log_fresh = math.log(N0) + math.lgamma(MU0 + NU0) - math.lgamma(MU0) - MU0 * math.log(TAU0)
    for sweep in range(sweeps):
        for subject in range(len(time)):
            rate, own = THETA0 / time[subject], label[subject]
            if not event[subject]:
                rate = _gamma_below(rng, rate * tau[own]) / tau[own]
            size[own] -= 1
            total, log_rate = 0.0, math.log(rate)
            for k in range(used):
                if size[k]:
                    total += size[k] * math.exp(NU0 * (log_tau[k] + log_rate) - rate * tau[k])
                weight[k] = total
            fresh = math.exp(log_fresh + NU0 * log_rate - (MU0 + NU0) * math.log(1 / TAU0 + rate))
            own = np.searchsorted(weight[:used], rng.random() * (total + fresh), "right")
            if own == used:
                own = np.argmin(size)
                tau[own] = rng.gamma(MU0 + NU0, 1.0) / (1 / TAU0 + rate)
                log_tau[own], used = math.log(tau[own]), max(used, own + 1)
            size[own] += 1
            label[subject] = own
        sizes[sweep], taus[sweep] = size, tau
    return sizes, taus


def survey_gibbs(time: np.ndarray, event: np.ndarray, probes: np.ndarray, seed: int) -> np.ndarray:
    """Chains start from 4 to 32 clusters of neighbouring times. The unoccupied atoms are replaced by their mean."""
    rng, chains = np.random.default_rng(seed), []
    rank = np.argsort(np.argsort(time))
    for clusters in (4, 8, 16, 32):
        sizes, taus = _gibbs(rng, time, event, rank * clusters // len(time), WARM_UP + DRAWS)
        used = sizes[WARM_UP:].any(axis=0)
        weights, rest = rng.standard_gamma(sizes[WARM_UP:, used]), rng.standard_gamma(N0, (DRAWS, 1))
        kernels = gammainc(NU0, THETA0 * taus[WARM_UP:, used, None] / probes)
        prior = betainc(NU0, MU0, THETA0 * TAU0 / (THETA0 * TAU0 + probes))
        chains.append(
            ((weights[..., None] * kernels).sum(axis=1) + rest * prior) / (weights.sum(axis=1)[:, None] + rest)
        )
    return np.array(chains)


def run(quick: bool) -> Iterator[Comparison]:
    truths = {"Lomax": scenarios.STANDARD[3], "Weibull": scenarios.STANDARD[0]}
    for name, scenario in list(truths.items())[: 1 if quick else None]:
        for sampler in (ours, survey_gibbs):
            sampler(*scenario.sample(50), scenario.probes, 0)
        for n, must_reach in ((1000, 0),) if quick else ((1000, 0), (10_000, 10)):
            case, repeats = (*scenario.sample(n), scenario.probes), 3 if n <= 1000 else 1
            speeds = side_by_side(partial(ours, *case), partial(survey_gibbs, *case), repeats)
            yield Comparison("Dirichlet mixture", f"{name}, n = {n:,}", *speeds, must_reach=must_reach)
