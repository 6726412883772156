import numpy as np
import pytest
from scipy import stats

from bnpsim import metrics
from bnpsim.truths import Exponential, Weibull


@pytest.mark.parametrize("seed", range(20))
def test_the_bounds_hold_the_kolmogorov_distance_of_any_step_function(seed):
    rng, truth = np.random.default_rng(seed), Weibull(1.7)
    sample = np.sort(Weibull(rng.uniform(0.5, 3)).sample(rng.integers(1, 400), rng))
    exact = stats.kstest(sample, lambda t: 1 - truth.survival(t)).statistic
    times = np.append(metrics.probability_grid(truth, 50, len(sample)), np.inf)
    curve, true_curve = 1 - np.searchsorted(sample, times, "right") / len(sample), truth.survival(times)
    lower, upper = metrics.sup_distance(curve, true_curve), metrics.sup_distance_bound(curve, true_curve)
    assert lower - 1e-12 <= exact <= upper + 1e-12 <= lower + 1 / 50 + 2e-12


def test_density_distances_between_exponentials():
    times = metrics.probability_grid(Exponential(), 400, 10_000)
    found = metrics.density_distances(np.exp(-np.outer([2, 2], times)), np.exp(-times))
    exact = {"hellinger": np.sqrt(1 - 2 * np.sqrt(2) / 3), "l1": 0.5, "kullback_leibler": 1 - np.log(2)}
    assert found == pytest.approx(exact, rel=2e-3)
    assert all(found[name] <= exact[name] for name in exact)


def test_medians_of_smooth_stepped_and_unfinished_curves():
    times = np.array([0, 1, np.nextafter(2, 0), 2, 3])
    curves = np.array([[1, 0.75, 0.25, 0.25, 0], [1, 0.9, 0.9, 0.1, 0], [1, 1, 1, 1, 0.6]])
    np.testing.assert_allclose(metrics.medians(curves, times), [1.5, 2, np.inf])
