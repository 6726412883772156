import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bnpsim as bs
from bnpsim import theory
from bnpsim.estimators import kaplan_meier
from bnpsim.models.mixture_hazard.jumps import OMITTED_VARIANCE, strips_for

KERNELS = [
    bs.kernels.DykstraLaud(),
    bs.kernels.Rectangular(0.6),
    bs.kernels.OrnsteinUhlenbeck(0.8),
    bs.kernels.Exponential(1.4),
]
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
DATA = bs.SurvivalData(np.random.default_rng(0).weibull(1.5, 60), np.arange(60) % 4 > 0)


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4.5 * values.std() / np.sqrt(values.size)


@each_kernel
@pytest.mark.parametrize(("sigma", "mass"), [(0.0, 1.0), (0.3, 2.5), (0.85, 0.6)])
def test_prior_paths_have_the_exact_moments(kernel, sigma, mass):
    model = bs.MixtureHazard(kernel, bs.GeneralizedGamma(sigma, 1.3, mass))
    horizons = [0.9, 5.0, 1e6] if isinstance(kernel, bs.kernels.Exponential) else [0.9, 5.0]
    areas, second_moments, variances = model.sample_prior(20_000, seed=2).path_functionals(horizons)
    for index, horizon in enumerate(horizons):
        centred = areas[..., index] - theory.cumulant(model, 1, horizon)
        assert_mean(centred, 0)
        assert_mean(centred**2, theory.cumulant(model, 2, horizon))
        assert_mean(centred**3, theory.cumulant(model, 3, horizon))
        assert_mean(second_moments[..., index], theory.mean(model, "path_second_moment", horizon))
        assert_mean(variances[..., index], theory.mean(model, "path_variance", horizon))


def test_a_gamma_measures_mass_is_gamma():
    prior = bs.MixtureHazard(KERNELS[0], bs.GeneralizedGamma(0, 1.7, 1.2)).sample_prior(50_000, seed=3)
    assert stats.kstest(prior.values("hazard", [2.5]).ravel(), stats.gamma(3, scale=1 / 1.7).cdf).pvalue > 1e-3


@pytest.mark.parametrize("sigma", [0.0, 0.3, 0.9, 0.99])
def test_the_omitted_jumps_hold_a_negligible_share_of_the_variance(sigma):
    assert special.gammainc(2 - sigma, strips_for(sigma).floors[-1]) <= OMITTED_VARIANCE <= 1e-4 / 2


@each_kernel
@pytest.mark.parametrize("gamma", [1.3, lambda x: 1 + np.sqrt(x)], ids=["constant", "varying"])
def test_one_draw_is_one_measure(kernel, gamma):
    posterior = bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, gamma)).fit(DATA, draws=3, chains=2, seed=1)
    t = np.linspace(0, 6, 120_001)
    hazard = posterior.values("hazard", t)
    area = integrate.trapezoid(hazard, t)
    np.testing.assert_allclose(posterior.cumulative_hazard([40, 6])[..., 1], area, rtol=3e-4)
    np.testing.assert_allclose(
        posterior.path_second_moment([6])[..., 0], integrate.trapezoid(hazard**2, t) / 6, rtol=1e-3
    )
    np.testing.assert_allclose(posterior.hazard([t[7777]])[..., 0], hazard[..., 7777], rtol=1e-8)
    np.testing.assert_allclose(posterior.density([6])[..., 0], hazard[..., -1] * np.exp(-area), rtol=2e-2)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    kernel=st.sampled_from([*KERNELS, bs.kernels.WeibullClock()]),
    sigma=st.floats(0, 0.8),
    times=st.lists(st.floats(0, 8), min_size=2, max_size=6),
)
def test_survival_falls_from_one(kernel, sigma, times):
    prior = bs.MixtureHazard(kernel, bs.GeneralizedGamma(sigma, 1.3)).sample_prior(20, seed=1)
    survival = prior.values("survival", [0, *sorted(times)])
    assert np.all(survival[..., 0] == 1)
    assert np.all(np.diff(survival) <= 1e-12)


@pytest.mark.parametrize("kernel", [type(kernel)() for kernel in KERNELS] + [bs.kernels.WeibullClock()], ids=repr)
def test_the_default_prior_is_the_same_in_any_unit(kernel):
    times, at = np.array([3, 5, 8, 13, 21.0]), np.array([4, 10, 25.0])

    def survival(unit):
        model = bs.MixtureHazard(kernel).with_defaults(bs.SurvivalData(times * unit))
        return model.sample_prior(50, seed=1).values("survival", at * unit)

    for unit in (1e-6, 86_400, 8.64e13):
        np.testing.assert_allclose(survival(unit), survival(1), rtol=1e-6)


@pytest.mark.parametrize(
    "lifetimes",
    [
        lambda rng: rng.weibull(0.5, 400),
        lambda rng: rng.lognormal(0, 0.8, 400),
        lambda rng: np.minimum(20 * rng.weibull(0.4, 400), 2 * rng.weibull(6, 400)),
    ],
    ids=["falling", "hump", "bathtub"],
)
def test_the_default_model_follows_any_ordinary_shape(lifetimes):
    rng = np.random.default_rng(6)
    lifetime, censoring = lifetimes(rng), rng.uniform(0.5, 6, 400)
    data = bs.SurvivalData(np.minimum(lifetime, censoring), lifetime <= censoring)
    at, curve = np.quantile(data.time[data.event], [0.1, 0.3, 0.5, 0.7, 0.9]), kaplan_meier(data)
    mean = bs.MixtureHazard().fit(data, draws=250, seed=1).values("survival", at).mean(axis=(0, 1))
    assert np.all(np.abs(mean - curve.survival(at)) < 2 * curve.standard_error(at))


@pytest.mark.parametrize(("kernel", "horizon"), [(KERNELS[0], 1e9), (KERNELS[3], 1e17)])
def test_a_horizon_past_the_limit_is_refused(kernel, horizon):
    with pytest.raises(bs.InputError, match="limit"):
        bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3)).sample_prior(10, seed=1).survival([horizon])
