import numpy as np
import pytest
from scipy import integrate

import bnpsim as bs
from bnpsim import specs

DATA = bs.SurvivalData([0.4, 0.9, 1.3, 2.2, 3.1], [1, 1, 0, 1, 1], entry=[0.2, 0.3, 0.25, 1.0, 0.2])


def fitted(name, data=DATA):
    return specs.build("kernels", {"type": name}).with_defaults(data)


@pytest.mark.parametrize("name", specs.type_names("kernels"))
@pytest.mark.parametrize("x", [0.05, 0.8, 2.4])
def test_integral_matches_quadrature(name, x):
    kernel, t = fitted(name), np.linspace(0, 3.3, 660_001)
    numeric = integrate.cumulative_trapezoid(kernel.value(t, np.array(x)), t, initial=0)
    np.testing.assert_allclose(kernel.integral(t[::60_000], np.array(x)), numeric[::60_000], atol=3e-5)


def test_kernels_are_the_slides():
    t, x = np.array([0.2, 1.0, 1.7]), np.array(0.9)
    np.testing.assert_allclose(bs.kernels.DykstraLaud().value(t, x), [0, 1, 1])
    np.testing.assert_allclose(bs.kernels.Rectangular(0.75).value(t, x), [1, 1, 0])
    expected = np.sqrt(1.6) * np.exp(-0.8 * (t - x)) * (t >= x)
    np.testing.assert_allclose(bs.kernels.OrnsteinUhlenbeck(0.8).value(t, x), expected)
    np.testing.assert_allclose(bs.kernels.Exponential(3).value(t, x), np.exp(-t / x) / x)


def test_the_exponential_base_measure_gives_the_known_mean_hazard():
    kernel = bs.kernels.Exponential(scale=2.5)
    mean = integrate.quad(lambda x: kernel.value(4.0, x) * kernel.base_density(x), 0, np.inf)[0]
    assert mean == pytest.approx(1 / (2 * 2.5 * np.sqrt(1 + 4 / 2.5)))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bs.kernels.Rectangular(tau=0), "tau must be positive"),
        (lambda: bs.kernels.OrnsteinUhlenbeck(kappa=True), "kappa must be a finite number"),
        (lambda: bs.kernels.Rectangular().value(np.ones(1), np.ones(1)), "give tau a value"),
        (lambda: bs.GeneralizedGamma(sigma=1), "sigma must be at least 0 and below 1"),
        (lambda: bs.GeneralizedGamma(gamma=float("nan")), "gamma must be a finite number"),
        (lambda: bs.MixtureHazard("rectangular"), "kernel must be one of"),
    ],
)
def test_bad_parameters_are_named(make, cause):
    with pytest.raises(bs.InputError, match=cause):
        make()
