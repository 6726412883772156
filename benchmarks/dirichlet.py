"""Dirichlet survival draws under censoring, against vectorized NumPy beta draws."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import bnpsim as bs
from benchmarks import scenarios
from benchmarks.harness import Comparison, side_by_side

CHAINS, DRAWS = 4, 1000


def ours(time: np.ndarray, event: np.ndarray, probes: np.ndarray, n0: float, seed: int) -> np.ndarray:
    model = bs.DirichletProcess(n0, bs.truths.Exponential(1))
    return model.fit(bs.SurvivalData(time, event), DRAWS, CHAINS, seed).survival(probes).values


def numpy_betas(time: np.ndarray, event: np.ndarray, probes: np.ndarray, n0: float, seed: int) -> np.ndarray:
    """Between two cuts, which are censorings or probes, S falls by one beta factor."""
    rng = np.random.default_rng(seed)
    cuts = np.union1d(time[~event & (time < probes[-1])], probes)
    deaths = np.diff(np.searchsorted(np.sort(time[event]), cuts, "right"), prepend=0)
    censored = np.sort(time[~event])
    surviving = len(time) - np.cumsum(deaths) - np.searchsorted(censored, cuts) + n0 * np.exp(-cuts)
    dying = deaths - np.diff(n0 * np.exp(-cuts), prepend=n0)
    wanted, batch = np.searchsorted(cuts, probes), 100
    blocks = [
        np.cumprod(rng.beta(surviving, dying, (batch, len(cuts))), axis=1)[:, wanted]
        for _ in range(CHAINS * DRAWS // batch)
    ]
    return np.concatenate(blocks).reshape(CHAINS, DRAWS, -1)


def run(quick: bool) -> Iterator[Comparison]:
    scenario = scenarios.STANDARD[0]
    probes = scenario.probes
    ours(*scenario.sample(100), probes, 1.0, 0)
    # In a small sample most of our time goes to the prior's jumps, whose number follows n0. Its default is 0.1.
    for n, n0 in [(100, 0.1), (100, 1.0), (1000, 1.0), (10_000, 1.0), (100_000, 1.0)][: 3 if quick else None]:
        case, repeats = (*scenario.sample(n), probes, n0), 25 if n <= 1000 else 3
        speeds = side_by_side(partial(ours, *case), partial(numpy_betas, *case), repeats)
        yield Comparison("Dirichlet process", f"n = {n:,}, n0 = {n0:g}", *speeds, must_reach=2)
