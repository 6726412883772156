"""What every model promises. A new model is found, and tested under its defaults."""

import dataclasses

import numpy as np
import pytest

import bnpsim as bs
from bnpsim import specs
from tests.models.checks import bundled

PROBES = np.array([2.0, 6, 15])


@pytest.fixture(params=specs.type_names("models"), scope="module")
def model(request):
    return specs.build("models", {"type": request.param})


def data_for(model, time, event=None, entry=None):
    covariates = np.cos(np.arange(len(time)) * 2.4)[:, None] if model.uses_covariates else None
    return bs.SurvivalData(time, event, entry, covariates)


@pytest.fixture(scope="module")
def posterior(model):
    return model.fit(data_for(model, [3, 5, 5, 5, 8, 13, 21], [1, 1, 1, 0, 1, 0, 1]), 300, seed=1)


def test_every_model_is_found():
    assert len(specs.type_names("models")) >= 6


def test_the_fitted_model_is_frozen_and_described_in_full(posterior):
    fitted = posterior.model
    assert specs.build("models", specs.describe(fitted)) == fitted == fitted.with_defaults(None)
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(fitted, dataclasses.fields(fitted)[0].name, None)


@pytest.mark.parametrize("prior", [False, True])
def test_a_draw_is_one_distribution(model, posterior, prior):
    draws, times = model.sample_prior(100, 2, seed=2) if prior else posterior, np.linspace(0, 30, 61)
    survival = draws.survival(times)
    assert survival.dims == ("chain", "draw", "time")
    assert survival.shape == (draws.chains, draws.draws, 61)
    assert (survival[..., 0] == 1).all() and (survival >= 0).all() and (np.diff(survival) <= 1e-14).all()
    np.testing.assert_allclose(draws.survival([6, 1, 6]), survival.sel(time=[6, 1, 6]), atol=1e-12)
    np.testing.assert_allclose(np.exp(-draws.values("cumulative_hazard", times)), survival, atol=1e-12)


def test_a_density_matches_survival_or_is_refused(posterior):
    if not posterior.has_density:
        with pytest.raises(bs.InputError, match="no hazard rate"):
            posterior.hazard([1])
        return
    times = np.linspace(2, 12, 401)
    survival, density = posterior.values("survival", times), posterior.values("density", times)
    np.testing.assert_allclose(np.trapezoid(density, times), survival[..., 0] - survival[..., -1], atol=0.01)
    np.testing.assert_allclose(posterior.values("hazard", times) * survival, density, rtol=1e-9)


def test_the_seed_and_not_the_order_of_rows_sets_the_draws(model, posterior):
    again = model.fit(posterior.data[::-1], 300, seed=1).survival(PROBES)
    np.testing.assert_allclose(again, posterior.survival(PROBES), atol=1e-9)
    assert not np.allclose(model.fit(posterior.data, 300, seed=2).survival(PROBES), again)


def test_numeric_arrays_are_the_whole_state(model, posterior):
    arrays = {name: np.array(array) for name, array in posterior.arrays.items()}
    assert all(array.dtype.kind in "fiub" for array in arrays.values())
    rebuilt = model.posterior_class(posterior.model, posterior.data, posterior.chains, posterior.draws, arrays)
    np.testing.assert_array_equal(rebuilt.survival(PROBES), posterior.survival(PROBES))


@pytest.mark.parametrize("scale", [1e-6, 86400, 8.64e13])
def test_defaults_are_free_of_the_unit_of_time(model, posterior, scale):
    scaled = model.fit(data_for(model, posterior.data.time * scale, posterior.data.event), 300, seed=1)
    first, second = posterior.summary(PROBES, ["survival"]), scaled.summary(PROBES * scale, ["survival"])
    error = np.sqrt(first.sd**2 / first.ess + second.sd**2 / second.ess)
    np.testing.assert_array_less(np.abs(first["mean"] - second["mean"]), 4 * error)


@pytest.mark.parametrize(
    ("time", "event"),
    [([2, 3, 5], [0, 0, 0]), ([2, 3, 5], None), ([4], None), ([4], [0]), ([4, 4, 4], None), ([0, 4, 5], [0, 1, 1])],
    ids=["all censored", "none censored", "one row", "one censored row", "all equal", "censored at 0"],
)
def test_degenerate_data_are_valid(model, time, event):
    if model.uses_covariates and len(time) == 1:
        model = dataclasses.replace(model, coefficient_sd=1.0)
    posterior = model.fit(data_for(model, time, event), 250, seed=3)
    mean = posterior.values("survival", [1, 9]).mean(axis=(0, 1))
    assert posterior.converged and 1 >= mean[0] > mean[1] >= 0


def test_nothing_in_the_data_is_ignored(model):
    time = np.arange(1.0, 21)
    if not model.uses_covariates:
        with pytest.raises(bs.InputError, match="covariates"):
            model.fit(bs.SurvivalData(time, covariates=time[:, None]))
    late = data_for(model, time, entry=np.maximum(time - 4, 0))
    if not model.uses_entry:
        with pytest.raises(bs.InputError, match="entry"):
            model.fit(late)
        return
    # Only four are ever at risk, so survival to 8 is near 0.1, and not the 0.6 of the times alone.
    assert model.fit(late, 250, seed=4).survival([8]).mean() < 0.3


def test_defaults_follow_kaplan_meier_on_real_data(model):
    trial = bundled("leukaemia")
    posterior = model.fit(data_for(model, trial.weeks, trial.relapsed), seed=5)
    # From R's survival 3.5-3, with Greenwood's standard errors.
    estimate, error = [0.8333, 0.5911, 0.4547, 0.3695, 0.2653], [0.0575, 0.0764, 0.0796, 0.0784, 0.0765]
    mean = posterior.values("survival", [4, 8, 12, 16, 22]).mean(axis=(0, 1))
    np.testing.assert_array_less(np.abs(mean - estimate), error)
    assert posterior.restricted_mean(23).mean() == pytest.approx(13.066, abs=1.25 / 2)


def test_the_restricted_mean_tightens_with_more_data():
    few, many = (bs.DirichletProcess().fit(bs.SurvivalData([1, 2, 3, 4] * copies), seed=6) for copies in (1, 100))
    assert 8 < few.restricted_mean(4).std() / many.restricted_mean(4).std() < 11
