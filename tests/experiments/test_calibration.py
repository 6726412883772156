import dataclasses
import itertools

import numpy as np
import pytest
from scipy import stats

import bnpsim as bs
from bnpsim.claims import evaluate
from bnpsim.estimators import kaplan_meier
from bnpsim.experiments.calibration import uniformity
from bnpsim.experiments.calibration.replicate import rank
from bnpsim.experiments.calibration.simulation import first_times, simulate_from
from tests.experiments.small_runs import SmallRun

GUESS = {"type": "exponential", "scale": 1.5}
DIRICHLET = {"type": "dirichlet_process", "n0": 3, "guess": GUESS}
MEASURE = {"sigma": 0.3, "gamma": 1.3}
MODELS = {
    "step": {"type": "mixture_hazard", "kernel": {"type": "rectangular", "tau": 0.6}, "measure": MEASURE},
    "dirichlet": DIRICHLET,
    "beta": {"type": "beta_process", "c": 3, "guess": GUESS},
    "gamma": {"type": "gamma_process", "c": 3, "guess": GUESS},
    "mixture": {"type": "dirichlet_mixture", "n0": 1.5, "theta0": 2, "nu0": 3, "tau0": 0.7, "mu0": 2},
    "regression": {"type": "proportional_hazards", "baseline": DIRICHLET, "coefficient_sd": [1, 0.5]},
}


def calibrate(folder, names, **settings):
    experiment = {"type": "calibration", "models": names, "n": [11], "replicates": 100} | settings
    result = SmallRun(folder, experiment, models={name: MODELS[name] for name in names})
    claims = evaluate({"e": ("calibration", result.tables)}, result.plan.catalogue)
    return result, list(claims["verdict"])


def test_every_kind_of_model_is_calibrated(tmp_path):
    result, verdicts = calibrate(tmp_path, list(MODELS), replicates=50, delayed_entry=True)
    assert verdicts == ["confirmed"] * len(MODELS)
    assert not result.tables[""]["failed"].any()
    tested = result.tables["tests"].groupby("model")["quantity"].agg(set)
    assert all({"log_likelihood", "survival(0.8)"} <= quantities for quantities in tested)
    assert "hazard(0.8)" in tested["step"] and "coefficients(2)" in tested["regression"]
    assert result.figures() == {"ecdf"}


def test_a_sampler_that_ignores_the_data_is_caught_by_the_likelihood_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(bs.DirichletMixture, "fit", lambda model, data, *size: model.sample_prior(*size))
    result, verdicts = calibrate(tmp_path, ["mixture"])
    assert verdicts == ["failed"]
    tests = result.tables["tests"]
    assert list(tests.loc[tests["estimate"] < 1e-3, "quantity"]) == ["log_likelihood"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda model, data: (model, bs.SurvivalData(data.time)),
        lambda model, data: (model, data[np.tile(np.arange(len(data)), 4)]),
        lambda model, data: (dataclasses.replace(model, n0=30), data),
    ],
    ids=["censorings as events", "overconfident", "another prior"],
)
def test_a_wrong_sampler_is_caught(tmp_path, monkeypatch, mistake):
    fit = bs.DirichletProcess.fit
    monkeypatch.setattr(bs.DirichletProcess, "fit", lambda model, data, *size: fit(*mistake(model, data), *size))
    assert calibrate(tmp_path, ["dirichlet"])[1] == ["failed"]


def test_a_model_whose_fits_fail_is_not_confirmed(tmp_path, monkeypatch):
    monkeypatch.setattr(bs.DirichletProcess, "fit", lambda *arguments: 1 / 0)
    result, verdicts = calibrate(tmp_path, ["dirichlet"], replicates=50)
    assert verdicts == ["failed"] and result.one().failed == 50


def test_simulated_lifetimes_follow_the_drawn_path_and_tie_at_its_jumps():
    path = bs.DirichletProcess(3, bs.truths.Exponential(1.5)).sample_prior(1, seed=1)
    levels = np.linspace(0.01, path.values("cumulative_hazard", [2]).item(), 200)
    times = first_times(path, levels, np.zeros(200), np.full(200, 2.0))
    before, at = (path.values("cumulative_hazard", t).ravel() for t in (np.nextafter(times, 0), times))
    assert np.all((before < levels) & (levels <= at)) and len(np.unique(times)) < 50

    data = simulate_from(path, {"n": 3000, "follow_up": 2.0, "delayed_entry": True}, np.random.default_rng(2))
    estimate = kaplan_meier(data)
    assert abs(estimate.survival(1.0) - path.values("survival", [1]).item()) < 4 * estimate.standard_error(1.0)


def test_tied_ranks_are_spread_evenly():
    rng = np.random.default_rng(3)
    counts = np.bincount([rank(1.0, np.array([0.0, 1, 1, 2]), rng) for _ in range(900)], minlength=5)
    assert counts[0] == counts[4] == 0 and stats.chisquare(counts[1:4]).pvalue > 1e-3


def test_the_p_value_is_exact_by_enumeration():
    outcomes = np.array([counts for counts in itertools.product(range(10), repeat=4) if sum(counts) == 9])
    chances = stats.multinomial.pmf(outcomes, 9, [0.25] * 4)
    p_values = np.array([uniformity.p_value(counts) for counts in outcomes])
    assert [chances[p_values <= p + 1e-12].sum() for p in p_values] == pytest.approx(p_values, abs=1e-11)


def test_the_band_holds_the_whole_ecdf_at_its_level():
    lower, upper = uniformity.band(200, 33, 0.9)
    ecdf = np.random.default_rng(4).multinomial(200, np.full(33, 1 / 33), 20_000).cumsum(axis=1)[:, :-1] / 200
    inside = ((lower - 1e-12 <= ecdf) & (ecdf <= upper + 1e-12)).all(axis=1)
    assert inside.mean() == pytest.approx(0.9, abs=4 * np.sqrt(0.09 / 20_000))
