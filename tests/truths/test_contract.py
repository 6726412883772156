"""What every truth must satisfy. A new truth fails here until it has an example."""

import math
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

from bnpsim import specs

EXAMPLES = {
    "bathtub": {"scale": 2.5},
    "exponential": {"scale": 0.7},
    "gompertz": {"rate": 0.3, "growth": 0.8},
    "hazard_function": {"function": lambda t: 1.2 + math.sin(3 * t) if t > 0.4 else 0.1},
    "inverse_gamma": {"shape": 2.5, "scale": 1.7},
    "kernel_mixture": {
        "kernel": {"type": "ornstein_uhlenbeck", "kappa": 0.8},
        "breaks": [0.6],
        "levels": [1.5, 0.4],
        "locations": [1.1],
        "weights": [0.3],
    },
    "log_logistic": {"shape": 3.0, "scale": 1.3},
    "log_normal": {"median": 1.4, "sigma": 0.6},
    "lomax": {"shape": 2.5, "scale": 1.3},
    "piecewise_constant": {"breaks": [0.5, 1.0, 1.2], "levels": [0.4, 0, 2.0, 0.9]},
    "scale_mixture": {"factor": {"type": "weibull", "shape": 1.5}, "scales": [0.3, 2.0], "weights": [1, 3]},
    "weibull": {"shape": 0.6, "scale": 1.3},
}


@pytest.fixture(scope="module", params=specs.type_names("truths"))
def truth(request):
    return specs.build("truths", {"type": request.param, **EXAMPLES[request.param]})


def test_cumulative_hazard_is_the_integral_of_the_hazard(truth):
    times = np.union1d(truth.quantile([0.01, 0.3, 0.7, 0.999]), [0, 0.4, *truth.knots])
    pieces = [integrate.quad(lambda t: float(truth.hazard(np.array(t))), *ends)[0] for ends in pairwise(times)]
    np.testing.assert_allclose(truth.cumulative_hazard(times), np.cumsum([0, *pieces]), rtol=1e-7)


def test_inverse_undoes_the_cumulative_hazard(truth):
    levels = np.array([0, 1e-9, 1e-3, 0.5, 3, 30])
    np.testing.assert_allclose(truth.cumulative_hazard(truth.inverse_cumulative_hazard(levels)), levels, rtol=1e-8)


def test_cumulative_hazard_of_a_sample_is_unit_exponential(truth):
    spent = truth.cumulative_hazard(truth.sample(4000, np.random.default_rng(1)))
    assert stats.kstest(spent, "expon").pvalue > 0.001


def test_a_larger_sample_begins_with_the_smaller(truth):
    small, large = (truth.sample(n, np.random.default_rng(2)) for n in (7, 900))
    np.testing.assert_array_equal(small, large[:7])


@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_methods_keep_the_shape(truth, shape):
    for method in (truth.hazard, truth.cumulative_hazard, truth.survival, truth.density, truth.quantile):
        assert np.shape(method(np.full(shape, 0.3))) == shape


def test_time_zero_is_defined(truth):
    assert truth.survival(0) == 1
    assert truth.hazard(np.array(0.0)) >= 0


def test_spec_round_trip(truth):
    rebuilt = specs.build("truths", specs.describe(truth))
    assert rebuilt == truth
    assert hash(rebuilt) == hash(truth)
