"""Proportional hazards with five covariates, against nutpie on the same gamma-process marginal likelihood."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import bnpsim as bs
from benchmarks.harness import Comparison, side_by_side

BETA = np.array([0.7, -0.5, 0.3, 0.0, 0.2])
C, PRIOR_SD, CHAINS, DRAWS = 1.0, 5.0, 4, 1000


def simulate(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    covariates = rng.standard_normal((n, len(BETA)))
    lifetime, censoring = rng.exponential(np.exp(-covariates @ BETA)), rng.exponential(3, n)
    return np.minimum(lifetime, censoring), lifetime <= censoring, covariates


def ours(time: np.ndarray, event: np.ndarray, covariates: np.ndarray, seed: int) -> np.ndarray:
    model = bs.ProportionalHazards(bs.GammaProcess(C, bs.truths.Exponential(1)), coefficient_sd=PRIOR_SD)
    return model.fit(bs.SurvivalData(time, event, covariates=covariates), DRAWS, CHAINS, seed).coefficients.values


def compile_nutpie(time: np.ndarray, event: np.ndarray, covariates: np.ndarray) -> Callable[[int], np.ndarray]:
    """The peer is spared sorting, and assumes that there are no ties."""
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt

    latest_first = np.argsort(-time)
    centred = (covariates - covariates.mean(axis=0))[latest_first]
    widths, events = -np.diff(time[latest_first], append=0), np.flatnonzero(event[latest_first])
    with pm.Model() as model:
        weights = pt.exp(centred @ pm.Normal("beta", 0, PRIOR_SD, shape=len(BETA)))
        risk = pt.cumsum(weights)
        jumps = pt.log1p(weights[events] / (C + risk[events] - weights[events]))
        pm.Potential("likelihood", pt.log(jumps).sum() - C * (widths * pt.log1p(risk / C)).sum())
    compiled = nutpie.compile_pymc_model(model)

    def sample(seed: int) -> np.ndarray:
        settings = {"chains": CHAINS, "cores": 1, "save_warmup": False, "progress_bar": False}
        return nutpie.sample(compiled, draws=DRAWS, tune=300, seed=seed + 1, **settings).posterior["beta"].values

    return sample


def run(quick: bool) -> Iterator[Comparison]:
    ours(*simulate(100), 0)
    for n in (100, 1000) if quick else (100, 1000, 10_000, 100_000):
        case, repeats = simulate(n), 5 if n <= 10_000 else 1
        speeds = side_by_side(partial(ours, *case), compile_nutpie(*case), repeats)
        yield Comparison("Proportional hazards", f"n = {n:,}", *speeds, must_reach=3)
