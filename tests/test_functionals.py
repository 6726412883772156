"""Against posteriors whose functionals have closed forms."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special, stats

import bnpsim as bs
from bnpsim import functionals


@dataclass(frozen=True, eq=False)
class Weibulls(bs.Posterior):
    has_density = True

    def _cumulative_hazard(self, times):
        return (times / self.arrays["scale"][:, None]) ** self.model

    def _hazard(self, times):
        return self.model * self._cumulative_hazard(times) / times


@dataclass(frozen=True, eq=False)
class Steps(bs.Posterior):
    def _cumulative_hazard(self, times):
        passed = self.arrays["atoms"][..., None] <= times
        with np.errstate(divide="ignore"):
            return -np.log((self.arrays["weights"][..., None] * ~passed).sum(axis=1))


def weibulls(shape, unit=1.0, spread=0.3):
    scale = unit * np.exp(spread * np.random.default_rng(1).standard_normal(200))
    return Weibulls(shape, bs.SurvivalData([3 * unit]), 1, 200, {"scale": scale}), scale


def steps(atoms, known):
    rng = np.random.default_rng(2)
    weights, atoms = rng.dirichlet(np.ones(atoms.shape[-1]), 200), np.broadcast_to(atoms, (200, atoms.shape[-1]))
    data = bs.SurvivalData(atoms[0] if known else [atoms.max()])
    return Steps(None, data, 1, 200, {"atoms": atoms, "weights": weights}), atoms, weights


@pytest.mark.parametrize("shape", [0.4, 2.5])
@pytest.mark.parametrize("unit", [1e-6, 1e9])
@pytest.mark.parametrize("horizon", [0.7, 1e5])
def test_restricted_mean_of_smooth_curves(shape, unit, horizon):
    posterior, scale = weibulls(shape, unit)
    exact = scale * special.gamma(1 + 1 / shape) * special.gammainc(1 / shape, (horizon * unit / scale) ** shape)
    assert np.allclose(posterior.restricted_mean(horizon * unit)[0], exact, rtol=2e-4, atol=0)


@pytest.mark.parametrize("p", [0.001, 0.5, 0.9])
@pytest.mark.parametrize(("shape", "spread"), [(0.6, 0.3), (2.5, 0.001)])
def test_quantiles_of_smooth_curves_are_fine_beside_their_spread(p, shape, spread):
    posterior, scale = weibulls(shape, 1e4, spread)
    exact = scale * (-np.log1p(-p)) ** (1 / shape)
    assert np.abs(np.log(posterior.quantile(p)[0] / exact)).max() < 0.02 * spread


def test_the_time_lost_to_rare_events_is_accurate_too():
    posterior, scale = weibulls(0.4, unit=1e6)
    lost = 1 - scale * special.gamma(3.5) * special.gammainc(2.5, scale**-0.4)
    assert np.allclose(1 - posterior.restricted_mean(1)[0], lost, rtol=5e-3, atol=0)


def test_conditioning_on_survival():
    posterior, scale = weibulls(1.0)
    assert np.allclose(posterior.median(start=2)[0], 2 + scale * np.log(2))
    assert np.allclose(posterior.restricted_mean(5, start=2)[0], 2 - scale * np.expm1(-3 / scale), rtol=1e-4)


def test_jumps_at_event_times_are_exact():
    posterior, atoms, weights = steps(np.array([0, 0.3, 0.31, 1.7, 2.9, 8.1]), known=True)
    assert np.allclose(posterior.restricted_mean(2.9)[0], (weights * np.minimum(atoms, 2.9)).sum(1), rtol=1e-12)
    assert np.array_equal(posterior.median()[0], atoms[0, np.argmax(weights.cumsum(1) >= 0.5, axis=1)])


@pytest.mark.parametrize("tolerance", [1e-2, 1e-3])
def test_unknown_jumps_stay_within_the_stated_error(tolerance):
    posterior, atoms, weights = steps(np.sort(np.random.default_rng(3).exponential(size=(200, 4))), known=False)
    exact = (weights * np.minimum(atoms, 3)).sum(1)
    assert (
        np.abs(functionals.restricted_mean(posterior, 3, tolerance=tolerance) - exact).mean() < tolerance * exact.mean()
    )
    medians = atoms[np.arange(200), np.argmax(weights.cumsum(1) >= 0.5, axis=1)]
    found = functionals.quantile(posterior, 0.5, tolerance=10 * tolerance)
    assert np.abs(np.log(found / medians)).mean() < 10 * tolerance * np.log(medians).std()


def test_a_large_sample_guides_the_grid_to_the_same_answers():
    time = np.ceil(np.random.default_rng(5).weibull(1.5, 2000) * 400)
    weights, atoms = np.random.default_rng(6).dirichlet(np.unique(time, return_counts=True)[1], 20), np.unique(time)
    arrays = {"atoms": np.broadcast_to(atoms, weights.shape), "weights": weights}
    posterior = Steps(None, bs.SurvivalData(time), 1, 20, arrays)
    exact = weights @ np.minimum(atoms, 900)
    assert np.abs(posterior.restricted_mean(900)[0] - exact).max() < 0.05 * exact.std()
    assert np.array_equal(posterior.median()[0], atoms[np.argmax(weights.cumsum(1) >= 0.5, axis=1)])


def test_a_quantile_far_past_the_data_is_infinite():
    posterior = Weibulls(1.0, bs.SurvivalData([1.0]), 1, 2, {"scale": np.array([20, 1e4])})
    assert posterior.median()[0].values.tolist() == [pytest.approx(20 * np.log(2)), np.inf]


@pytest.mark.parametrize(("level", "limits"), [(0.95, [25, 975]), (0.9, [50, 950]), (0.999, [1, np.inf])])
def test_interval_limits_are_order_statistics_whatever_the_rounding_of_the_level(level, limits):
    draws = np.random.default_rng(1).permutation([*range(1, 1000), np.inf])
    assert functionals.equal_tails(draws, level).tolist() == limits


def test_a_simultaneous_band_holds_whole_curves():
    rng = np.random.default_rng(4)
    values, fresh = rng.standard_normal((2, 1, 20_000, 5))
    values[..., 0] = fresh[..., 0] = 1.0
    lower, upper = functionals.simultaneous_band(values, 0.9)
    assert ((lower <= fresh) & (fresh <= upper)).all(axis=-1).mean() == pytest.approx(0.9, abs=4 * 0.3 / 100)
    assert lower[0] == upper[0] == 1


def test_log_likelihood_with_censoring_and_entry():
    posterior, scale = weibulls(1.7)
    data = bs.SurvivalData([2, 0.5, 2], [1, 1, 0], entry=[0.3, 0, 1])
    law = stats.weibull_min(1.7, scale=scale[:, None])
    exact = np.where(data.event, law.logpdf(data.time), law.logsf(data.time)) - law.logsf(data.entry)
    assert np.allclose(posterior.log_likelihood(data)[0], exact)


def test_log_likelihood_of_steps_is_the_atoms_mass():
    posterior, _, weights = steps(np.array([0, 1.0, 2.0]), known=True)
    assert np.allclose(posterior.log_likelihood()[0], np.log(weights))
    with pytest.raises(bs.InputError, match="needs a density"):
        bs.DirichletProcess().fit(posterior.data, 10, 1, seed=1).loo()
