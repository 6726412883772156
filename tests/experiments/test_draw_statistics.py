import numpy as np
import pytest
from scipy import signal, stats

from bnpsim.experiments.draw_statistics import Sample, exponents

REPEATS = 300


def gamma_draws(rng, correlation):
    """Gamma(20) draws in four chains, from a Gaussian autoregression."""
    noise = rng.standard_normal((40, 4, 550)) * np.sqrt(1 - correlation**2)
    return (signal.lfilter([1], [1, -correlation], noise)[..., 50:] ** 2).sum(axis=0) / 2


@pytest.mark.parametrize("correlation", [0.0, 0.7])
def test_reported_errors_are_the_spread_over_repeats(correlation):
    rng = np.random.default_rng(1)
    found = []
    for _ in range(REPEATS):
        sample = Sample(gamma_draws(rng, correlation), independent=not correlation)
        found.append([sample.standardized_mean(18, 2), sample.variance_ratio(2), sample.skewness()])
    estimates, errors = np.moveaxis(found, -1, 0)
    spread = estimates.std(axis=0)
    assert np.all(abs(estimates.mean(axis=0) - [1, 5, 2 / np.sqrt(20)]) < 4 * spread / np.sqrt(REPEATS))
    assert np.sqrt((errors**2).mean(axis=0)) / spread == pytest.approx(1, abs=4 / np.sqrt(2 * REPEATS))


def test_ks_distance_is_scipys_and_uses_the_given_constants():
    values = np.random.default_rng(2).normal(3, 2, (4, 250))
    sample = Sample(values, independent=True)
    for centre, sd in ((3, 2), (3, 1), (5, 2)):
        expected = stats.kstest(values.ravel(), stats.norm(centre, sd).cdf).statistic
        assert sample.ks_distance(centre, sd)[0] == pytest.approx(expected)
    assert sample.ks_noise_floor()[0] == pytest.approx(stats.kstwo.ppf(0.95, 1000), rel=0.01)


def test_exponents_of_a_gamma_process():
    rng = np.random.default_rng(3)
    early = rng.gamma(5, size=(4, 1000))
    late = early + rng.gamma(45, size=early.shape)
    found = exponents(Sample(10 * early, True), Sample(100 * late, True), horizon_ratio=10)
    for name, expected in {"trend_exponent": 2, "variance_exponent": 3}.items():
        estimate, error = found[name]
        assert abs(estimate - expected) < 4 * error < 0.08
