"""Lifetimes with hazard h0(t) exp(beta'z), for independent standard normal covariates z. Nested in n."""

import numpy as np
from scipy.special import ndtri

from bnpsim.censoring import Censoring, tune_censoring
from bnpsim.experiments.contract import Spec, Streams
from bnpsim.experiments.samples import remembered, true_distribution


@remembered
def _censoring(truth: Spec, censoring: Spec | None, coefficients: list[float]) -> Censoring:
    """Tuned to the whole population, on a lattice of equally likely pairs of a linear predictor and a level of H."""
    count, stride = 10_946, 6_765  # Fibonacci numbers, which spread the lattice evenly
    index = np.arange(count)
    levels, predictors = -np.log((index + 0.5) / count), ndtri((index * stride % count + 0.5) / count)
    levels *= np.exp(-np.linalg.norm(coefficients) * predictors)
    return tune_censoring(censoring, true_distribution(truth).inverse_cumulative_hazard(levels))


def simulate(spec: Spec, streams: Streams) -> dict[str, np.ndarray]:
    truth, n, coefficients = spec["truth"], spec["n"], spec["coefficients"]
    covariates = {f"z{j + 1}": streams("covariate", j).normal(size=(n,)) for j in range(len(coefficients))}
    predictors = sum(beta * column for beta, column in zip(coefficients, covariates.values(), strict=True))
    levels = streams("lifetimes", truth).standard_exponential(n) * np.exp(-predictors)
    lifetimes = true_distribution(truth).inverse_cumulative_hazard(levels)
    censoring = _censoring(truth, spec["censoring"], coefficients)
    return censoring.apply(lifetimes, streams("censoring", truth), spec["rounding"]) | covariates
