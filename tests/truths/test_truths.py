import math

import numpy as np
import pytest
from scipy import special, stats

import bnpsim as bs
from bnpsim import truths

TIMES = np.array([1e-4, 0.05, 0.6, 1.0, 1.99, 2.0, 2.03, 7.0, 40.0])


@pytest.mark.parametrize(
    ("truth", "reference"),
    [
        (truths.Weibull(1.7, 2.3), stats.weibull_min(1.7, scale=2.3)),
        (truths.Gompertz(0.3, 0.08), stats.gompertz(0.3 / 0.08, scale=1 / 0.08)),
        (truths.LogNormal(1.4, 0.6), stats.lognorm(0.6, scale=1.4)),
        (truths.LogLogistic(3, 1.3), stats.fisk(3, scale=1.3)),
        (truths.Lomax(2.5, 1.3), stats.lomax(2.5, scale=1.3)),
        (truths.InverseGamma(2.5, 1.7), stats.invgamma(2.5, scale=1.7)),
    ],
)
def test_named_distributions_match_scipy(truth, reference):
    np.testing.assert_allclose(truth.survival(TIMES), reference.sf(TIMES), rtol=1e-9)
    np.testing.assert_allclose(truth.density(TIMES), reference.pdf(TIMES), rtol=1e-9)


def test_scale_mixture_is_the_weighted_sum_of_its_groups():
    truth = truths.ScaleMixture(truths.Exponential(), [0.3, 2], [1, 3])
    np.testing.assert_allclose(truth.survival(TIMES), 0.25 * np.exp(-TIMES / 0.3) + 0.75 * np.exp(-TIMES / 2))


@pytest.mark.parametrize("unit", [1e-6, 1, 8.64e13])
@pytest.mark.parametrize("width", [0.02, 0.0005])
def test_a_narrow_peak_is_found_in_any_unit(unit, width):
    truth = truths.HazardFunction(lambda t: (0.1 + stats.norm.pdf(t / unit, 2, width)) / unit)
    exact = 0.1 * TIMES + special.ndtr((TIMES - 2) / width)
    np.testing.assert_allclose(truth.cumulative_hazard(TIMES * unit), exact, rtol=1e-9)


def test_breaks_reveal_a_still_narrower_peak():
    truth = truths.HazardFunction(lambda t: 0.1 + 1e5 * ((t > 3.3) & (t < 3.30001)), breaks=[3.3, 3.30001])
    assert truth.cumulative_hazard(np.array(5.0)) == pytest.approx(1.5, rel=1e-7)


def test_a_hazard_unbounded_at_zero():
    truth = truths.HazardFunction(lambda t: 0.1 * t**-0.9)
    np.testing.assert_allclose(truth.cumulative_hazard(np.append(1e-30, TIMES)), np.append(1e-3, TIMES**0.1), rtol=1e-9)


def test_functions_of_one_time_and_constants_work():
    assert truths.HazardFunction(lambda t: math.exp(t)).survival(1.5) == pytest.approx(math.exp(-math.expm1(1.5)))
    assert truths.HazardFunction(lambda t: 2).quantile(0.5) == pytest.approx(math.log(2) / 2)


def test_values_do_not_depend_on_earlier_calls():
    first, second = (truths.HazardFunction(lambda t: 1 + np.sqrt(t)) for _ in range(2))
    first.survival(1e6)
    np.testing.assert_array_equal(first.cumulative_hazard(TIMES), second.cumulative_hazard(TIMES))


@pytest.mark.parametrize(
    ("kernel", "exact"),
    [
        (lambda: bs.kernels.DykstraLaud(), lambda t: t**2 / 2),
        (lambda: bs.kernels.OrnsteinUhlenbeck(0.8), lambda t: np.sqrt(2 / 0.8) * (t + np.expm1(-0.8 * t) / 0.8)),
        (lambda: bs.kernels.Rectangular(0.6), lambda t: np.where(t < 0.6, 0.6 * t + t**2 / 2, 1.2 * t - 0.18)),
        (lambda: bs.kernels.Exponential(1.0), lambda t: np.sqrt(1 + t) - 1),
    ],
)
def test_mixture_over_the_base_measure_has_the_first_cumulant_as_its_cumulative_hazard(kernel, exact):
    truth = truths.KernelMixture(kernel(), levels=[1.3])
    np.testing.assert_allclose(truth.cumulative_hazard(TIMES), 1.3 * exact(TIMES), rtol=1e-8)


def test_mixture_over_atoms_alone():
    truth = truths.KernelMixture(bs.kernels.DykstraLaud(), levels=[0], locations=[0.3, 1.7], weights=[0.5, 2])
    exact = 0.5 * np.maximum(TIMES - 0.3, 0) + 2 * np.maximum(TIMES - 1.7, 0)
    np.testing.assert_allclose(truth.cumulative_hazard(TIMES), exact, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: truths.Weibull(-1), "shape must be positive"),
        (lambda: truths.PiecewiseConstant([2, 1], [1, 1, 1]), "increasing"),
        (lambda: truths.PiecewiseConstant([1], [1]), "need 2 levels"),
        (lambda: truths.PiecewiseConstant([1], [1, 0]), "never end"),
        (lambda: truths.ScaleMixture(truths.Exponential(), [1, 2], [1]), "equally long"),
        (lambda: truths.HazardFunction(lambda t: 1 - t), "not negative"),
        (lambda: truths.HazardFunction(lambda t: 1 / t), "no finite integral"),
        (lambda: truths.HazardFunction(lambda t: np.exp(-t)), "never end"),
        (lambda: truths.HazardFunction("t"), "must be a Python function"),
    ],
)
def test_bad_parameters_are_refused(make, reason):
    with pytest.raises(bs.InputError, match=reason):
        make()
