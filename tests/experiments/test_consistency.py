import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnpsim as bs
from bnpsim.experiments.consistency.competitors import estimate_curve
from bnpsim.experiments.consistency.replicate import measure_posterior
from bnpsim.experiments.consistency.summary import slopes
from bnpsim.experiments.consistency.targets import targets_for
from bnpsim.experiments.contract import Streams
from bnpsim.experiments.samples import simulate, survival_data
from bnpsim.study.run import plan_file
from tests.experiments.small_runs import SmallRun
from tests.study.studies import own, write_study

RISING = {"type": "weibull", "shape": 2}
DIRICHLET = {"type": "dirichlet_process", "n0": 0.001, "guess": {"type": "exponential", "scale": 1.5}}
DYKSTRA_LAUD = {"type": "mixture_hazard", "kernel": {"type": "dykstra_laud"}, "measure": {"sigma": 0.3, "gamma": 1.3}}


def consistency(**settings):
    return {"type": "consistency", "truths": ["rising"], "models": ["dp"], "n": [20], "replicates": 3, **settings}


def data_spec(n, fraction=0):
    return {"truth": RISING, "n": n, "censoring": {"type": "uniform", "fraction": fraction} if fraction else None}


@pytest.fixture(scope="module")
def growing(tmp_path_factory):
    experiment = consistency(n=[30, 2000], censoring=[0, 0.3], replicates=12, draws=50, estimators=["mine"])
    parts = {"truths": {"rising": RISING}, "models": {"dp": DIRICHLET}, "estimators": {"mine": own("empirical")}}
    return SmallRun(tmp_path_factory.mktemp("growing"), experiment, **parts)


def test_samples_are_nested_in_n_and_censoring_hides_part_of_the_same_sample():
    small, large, whole = (simulate(data_spec(*cell), Streams(1, 4)) for cell in [(30, 0.3), (300, 0.3), (300,)])
    np.testing.assert_array_equal(small["time"], large["time"][:30])
    np.testing.assert_array_equal(large["time"] == whole["time"], large["event"])
    assert not np.isin(simulate(data_spec(30), Streams(1, 5))["time"], whole["time"]).any()


def test_mass_outside_falls(growing):
    for censoring in (0, 0.3):
        masses = growing.find(metric="mass_outside", epsilon=0.1, censoring=censoring)["estimate"]
        assert masses.iloc[0] > 0.8 and masses.iloc[1] < 0.01


def test_the_slope_is_near_minus_one_half(growing):
    slope = growing.one("slopes", model="kaplan_meier", censoring=0)
    assert slope.lower < -0.5 < slope.upper < -0.3
    assert (slope.completed, slope.standing) == (12, "finding")


def test_kaplan_meier_has_the_kolmogorov_distance(growing):
    rows = growing.rows(["estimate_distance"]).query("model == 'kaplan_meier' and censoring == 0")
    for row in rows.itertuples():
        exact = stats.kstest(simulate(data_spec(row.n), Streams(3, row.replicate))["time"], "weibull_min", (2,))
        assert -1e-12 < exact.statistic - row.value < (1e-12 if row.n == 30 else 1 / 200)


def test_an_own_estimator_is_paired_with_the_others(growing):
    same = growing.find("paired", model="mine", versus="kaplan_meier", censoring=0)
    assert len(same) and np.abs(same["estimate"]).max() < 1e-12
    # It ignores the censoring.
    worse = growing.one(
        "paired", model="mine", versus="kaplan_meier", censoring=0.3, n=2000, metric="estimate_distance"
    )
    assert worse.estimate > 10 * worse.mcse
    assert set(growing.find("performance", model="mine")["metric"]) == {"bias", "empirical_se", "rmse"}


def test_a_weak_dirichlet_prior_has_the_standard_errors_of_kaplan_meier(growing):
    for target in ("survival", "restricted_mean"):
        posterior, classical = (
            growing.find("performance", model=model, target=target, n=2000, metric="model_se")["estimate"]
            for model in ("dp", "kaplan_meier")
        )
        # Four standard errors of an sd from 12 x 200 draws.
        np.testing.assert_allclose(posterior, classical, rtol=4 / np.sqrt(2 * 2400))


def test_the_window_is_fixed_in_n_and_leaves_out_later_targets(growing):
    assert set(growing.find(censoring=0)["window"]) == {np.inf}
    (window,) = set(growing.find(censoring=0.3)["window"])
    assert growing.find("performance", censoring=0.3)["time"].max() == window


def test_figures(growing):
    assert growing.figures() == {"mass_outside", "distance", "survival", "coverage", "zip", "paired"}


@pytest.mark.parametrize(("n", "fraction"), [(15, 0), (600, 0), (600, 0.3)])
def test_the_bounds_hold_the_supremum_of_step_function_draws(n, fraction):
    spec = data_spec(n, fraction)
    data, targets = survival_data(simulate(spec, Streams(1, 0))), targets_for(spec, 200, [0.5])
    posterior = bs.DirichletProcess(3, bs.truths.Exponential(1.5)).fit(data, draws=20, seed=1)
    found = {row["metric"]: row["value"] for row in measure_posterior(posterior, data, targets, [0.1], False)}
    times = np.concatenate([np.linspace(0, 9, 3000), data.time, np.nextafter(data.time, 0), targets.grid])
    times = times[times <= targets.window]
    dense = np.abs(posterior.values("survival", times) - np.exp(-(times**2))).max(axis=-1).mean()
    assert found["distance"] - 1e-12 <= dense <= found["distance_bound"] <= found["distance"] + 1 / 200
    area = posterior.restricted_mean(targets.horizon).values
    assert found["restricted_mean_estimate"] == pytest.approx(area.mean(), abs=0.02 * area.std())


def test_a_covered_truth_is_learned_and_a_misspecified_one_is_not(tmp_path):
    experiment = consistency(models=["dl"], n=[600], truths=["rising", "falling"], epsilon=[0.12], replicates=2)
    truths = {"rising": RISING, "falling": {"type": "weibull", "shape": 0.5}}
    run = SmallRun(tmp_path, experiment, truths=truths, models={"dl": DYKSTRA_LAUD})
    good, bad = (run.one(metric="mass_outside", truth=truth) for truth in truths)
    assert good.theory == "covered" and good.estimate < 0.05
    assert "no mixture" in bad.theory and bad.estimate > 0.95
    for metric in ("hellinger", "l1", "kullback_leibler", "hazard_distance"):
        assert run.one(metric=metric, truth="rising").estimate < run.one(metric=metric, truth="falling").estimate
    assert "hazard" in run.figures()


def test_a_model_whose_fits_all_fail_stays_in_the_table(tmp_path):
    (tmp_path / "parts.py").write_text("def broken(t):\n    return 1 + 0 * t if max(t) < 0 else 1 / 0\n")
    model = {"type": "beta_process", "c": own("broken"), "guess": {"type": "exponential"}}
    run = SmallRun(tmp_path, consistency(n=[10, 20]), truths={"rising": RISING}, models={"dp": model})
    row = run.one(model="dp", n=20)
    assert (row.planned, row.completed, row.failed) == (3, 0, 3)
    assert run.figures() == set()


def test_one_subject_and_one_replicate_are_enough(tmp_path):
    censoring = [0.9, {"type": "fixed_time", "time": 0.5}]
    experiment = consistency(n=[1], replicates=1, censoring=censoring, draws=10)
    run = SmallRun(tmp_path, experiment, truths={"rising": RISING}, models={"dp": DIRICHLET})
    assert run.tables[""]["failed"].sum() == 0
    row = run.one(metric="distance", scheme="fixed_time=0.5")
    assert (row.censoring, row.window) == (pytest.approx(np.exp(-0.25), abs=1e-4), 0.5)
    assert "mass_outside" in run.figures()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("times[1:]", "has shape"),
        ("1 + times", "between 0 and 1"),
        ("times / times.max()", "distribution function"),
        ("{'S': times}", "this has S"),
    ],
)
def test_a_wrong_result_from_an_own_estimator_is_explained(monkeypatch, body, reason):
    function = eval(f"lambda data, times: {body}")
    monkeypatch.setattr("bnpsim.experiments.consistency.competitors.build", lambda family, spec: function)
    with pytest.raises(bs.InputError, match=reason):
        estimate_curve({}, bs.SurvivalData([1.0]), np.arange(4.0), 1.0)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"n": [0]}, "n"),
        ({"censoring": [30]}, "censoring"),
        ({"censoring": [{"type": "uniform", "time": 2}]}, "fraction"),
        ({"censoring": [{"type": "fixed_time", "time": 0.01}]}, "over 99%"),
        ({"epsilon": [5]}, "epsilon"),
        ({"estimators": ["cox"]}, "'cox' is not among"),
        ({"models": ["ph"]}, "needs covariates"),
        ({"also": [{"truths": ["risin"], "models": ["dp"]}]}, r"also\[0\].truths"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, reason):
    parts = {"truths": {"rising": RISING}, "models": {"dp": DIRICHLET, "ph": {"type": "proportional_hazards"}}}
    study = {"name": "bad", "seed": 1, **parts, "experiments": {"e": consistency(**settings)}}
    with pytest.raises(bs.InputError, match=f"experiments.e.*{reason}"):
        plan_file(write_study(tmp_path, study))


def test_a_distance_that_is_never_finite_keeps_its_row_of_slopes():
    keys = {"truth": "t", "model": "m", "censoring": 0.0, "scheme": "none", "status": "ok"}
    rows = pd.DataFrame(
        keys | {"n": n, "replicate": replicate, "metric": metric, "value": value}
        for n in (10, 100, 1000)
        for replicate in range(3)
        for metric, value in {"l1": n**-0.4 if replicate or n < 1000 else np.inf, "kullback_leibler": np.inf}.items()
    )
    table = slopes(rows).set_index("metric")
    assert table["completed"].to_dict() == {"kullback_leibler": 0, "l1": 2}
    assert table.loc["l1", "estimate"] == pytest.approx(-0.4)
