from types import SimpleNamespace

import numpy as np
import pytest

import bnpsim as bs
from bnpsim import truths
from bnpsim.experiments.consistency.conditions import COVERED, theory_label

DL, OU = bs.kernels.DykstraLaud(), bs.kernels.OrnsteinUhlenbeck(0.8)
RECTANGULAR, EXPONENTIAL = bs.kernels.Rectangular(0.6), bs.kernels.Exponential(1.0)
NO_MIXTURE = "h0 is no mixture of the kernel"


def label(kernel, truth, censored=False, **measure):
    model = SimpleNamespace(kernel=kernel, measure=bs.GeneralizedGamma(**{"sigma": 0.3, **measure}))
    return theory_label(model, truth, censored)


@pytest.mark.parametrize(
    ("kernel", "truth", "expected"),
    [
        (DL, truths.Weibull(2), COVERED),
        (DL, truths.Weibull(1.1, 1e6), COVERED),
        (DL, truths.Weibull(0.5), f"{NO_MIXTURE}; h0(0) > 0"),
        (DL, truths.Exponential(), "h0(0) > 0"),
        (DL, truths.Gompertz(0.2, 1), "h0(0) > 0"),
        (DL, truths.LogNormal(1, 0.5), NO_MIXTURE),
        (DL, truths.LogLogistic(1.5), f"{NO_MIXTURE}; infinite variance"),
        (DL, truths.HazardFunction(lambda t: np.clip(t - 1, 0, 1)), "h0 = 0 somewhere"),
        (DL, truths.HazardFunction(lambda t: t + 0.3 * (t > 0.77)), "h0 jumps"),
        (OU, truths.LogLogistic(3), COVERED),
        (bs.kernels.OrnsteinUhlenbeck(0.1), truths.LogLogistic(3), NO_MIXTURE),
        (OU, truths.PiecewiseConstant([1], [1, 0.5]), f"{NO_MIXTURE}; h0(0) > 0; h0 jumps"),
        (RECTANGULAR, truths.Weibull(2), COVERED),
        (RECTANGULAR, truths.Exponential(), COVERED),
        (RECTANGULAR, truths.Lomax(3), NO_MIXTURE),
        # mu0 has density 3 below 0.5 and 1 above, so this hazard rises and then falls.
        (RECTANGULAR, truths.HazardFunction(lambda t: np.interp(t, [0, 0.6, 1.1], [1.6, 2.2, 1.2])), COVERED),
        (RECTANGULAR, truths.HazardFunction(lambda t: np.interp(t, [0, 0.6, 1.1], [1.6, 2.2, 0.5])), NO_MIXTURE),
        (EXPONENTIAL, truths.Lomax(2.5), COVERED),
        (EXPONENTIAL, truths.Lomax(1), "infinite mean"),
        (EXPONENTIAL, truths.Weibull(0.5), "h0(0) is infinite"),
        (EXPONENTIAL, truths.Weibull(2), NO_MIXTURE),
        (EXPONENTIAL, truths.Exponential(), NO_MIXTURE),
        (EXPONENTIAL, truths.HazardFunction(lambda t: (1 + t**2) ** -0.25), NO_MIXTURE),
    ],
)
def test_conditions_on_the_truth(kernel, truth, expected):
    assert label(kernel, truth) == expected


def test_mixtures_of_a_kernel_are_judged_like_other_truths():
    ramp = truths.KernelMixture(DL, levels=[2, 0.5], breaks=[1])
    assert label(DL, ramp) == label(OU, ramp) == COVERED


def test_conditions_on_the_prior_and_the_data():
    rising = truths.Weibull(2)
    assert label(DL, rising, censored=True, sigma=0) == "sigma = 0; censoring"
    assert label(EXPONENTIAL, truths.Lomax(2.5), sigma=0) == COVERED
    assert label(OU, rising, gamma=lambda x: 1 + x) == "gamma varies"
    assert label(OU, rising, mass=bs.GammaPrior(2, 3)) == "mass is random"
    assert theory_label(bs.DirichletProcess(), rising, False) == "not a mixture hazard"
    assert label(object(), rising) == "not one of the four kernels"
