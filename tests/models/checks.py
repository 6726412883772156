"""Small data sets, and judging draws by their Monte Carlo error."""

import numpy as np
import pandas as pd

import bnpsim as bs
from bnpsim.numerics.diagnostics import ess_and_r_hat

UNIT = bs.truths.Exponential(1)
TIMES, EVENTS = [0.5, 1, 1, 1, 1.5, 2], [1, 1, 1, 0, 0, 1]
ENTRIES, COVARIATE = [0, 0, 0.25, 0, 0.7, 1], np.array([[1], [0], [1], [-1], [0.5], [0]])
SMALL = bs.SurvivalData(TIMES, EVENTS)


def bundled(name):
    return pd.read_csv(bs.datasets.DATASETS[name].file)


def assert_mean(draws, expected, independent=True):
    """`draws` is (chain, draw, quantity), and its means must be within four standard errors."""
    draws = np.asarray(draws, dtype=float)
    size = draws[..., 0].size if independent else ess_and_r_hat(draws)[0]
    error = draws.std(axis=(0, 1)) / np.sqrt(size)
    np.testing.assert_array_less(np.abs(draws.mean(axis=(0, 1)) - expected), 4 * error + 1e-12)


def assert_moments(draws, mean, variance, independent=True):
    assert_mean(draws, mean, independent)
    assert_mean((np.asarray(draws) - mean) ** 2, variance, independent)


def simulate_regression(n, beta, seed, round_to=None):
    rng = np.random.default_rng(seed)
    covariates = rng.standard_normal((n, len(beta)))
    lifetime, censoring = rng.exponential(np.exp(-covariates @ beta)), rng.exponential(2.5, n)
    if round_to:
        lifetime, censoring = np.ceil(lifetime / round_to) * round_to, np.ceil(censoring / round_to) * round_to
    return bs.SurvivalData(np.minimum(lifetime, censoring), lifetime <= censoring, covariates=covariates)
