import dataclasses

import pytest

from bnpsim import theory
from bnpsim.claims import evaluate
from tests.experiments.small_runs import SmallRun

LINEAR, SHARED = "linear_clt_ornstein_uhlenbeck", "shared_limit_ornstein_uhlenbeck"


def run(folder, kernel=None, **settings):
    kernel = kernel or {"type": "ornstein_uhlenbeck", "kappa": 0.8}
    model = {"type": "mixture_hazard", "kernel": kernel, "measure": {"sigma": 0.3, "gamma": 1.3}}
    experiment = {"type": "clt", "truths": ["t"], "models": ["m"], "n": [0, 30], "horizons": [6, 600]} | settings
    return SmallRun(folder, experiment, truths={"t": {"type": "weibull", "shape": 2}}, models={"m": model})


def verdicts(result, **tables):
    changed = result.tables | {suffix.removeprefix("main"): table for suffix, table in tables.items()}
    claims = evaluate({"e": ("clt", changed)}, result.plan.catalogue)
    return dict(zip(claims["id"], claims["verdict"], strict=True))


def wrong(**factors):
    right = theory.limit

    def limit(model, functional="cumulative_hazard"):
        found = right(model, functional)
        return dataclasses.replace(found, **{name: getattr(found, name) * by for name, by in factors.items()})

    return limit


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run(tmp_path_factory.mktemp("limits"))


def test_right_constants_hold_and_the_printed_ones_are_rejected(result):
    assert verdicts(result) == {
        LINEAR: "corrected",
        "path_second_moment_clt_ornstein_uhlenbeck": "confirmed",
        "path_variance_clt_ornstein_uhlenbeck": "confirmed",
        SHARED: "confirmed",
        "trend": "confirmed",
    }


def test_a_study_run_with_a_wrong_constant_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(theory, "limit", wrong(variance=1.5))
    found = verdicts(run(tmp_path, n=[0], draws=500))
    assert {verdict for claim, verdict in found.items() if "clt" in claim} == {"failed"}


@pytest.mark.parametrize("factors", [{"variance": 1.01}, {"trend": 1.0001}, {"rate_exponent": 1.01}])
def test_the_allowance_for_a_finite_horizon_excuses_no_wrong_constant(result, monkeypatch, factors):
    monkeypatch.setattr(theory, "limit", wrong(**factors))
    assert verdicts(result)[LINEAR] == "failed"


@pytest.mark.parametrize(
    ("n", "metric", "shift", "claim"),
    [
        (0, "variance_ratio", 0.3, LINEAR),
        (0, "mean_z", 0.2, LINEAR),
        (0, "ks_distance", 0.15, LINEAR),
        (30, "mean_z", 0.6, SHARED),
        (30, "variance_ratio", -0.4, SHARED),
    ],
)
def test_draws_that_keep_a_gap_fail(result, n, metric, shift, claim):
    table = result.tables[""].copy()
    table.loc[(table["n"] == n) & (table["metric"] == metric), "estimate"] += shift
    assert verdicts(result, main=table)[claim] == "failed"


def test_the_exponential_kernel(tmp_path):
    found = verdicts(run(tmp_path, {"type": "exponential", "scale": 1}, horizons=[1e6, 1e12]))
    assert found == {
        "linear_clt_exponential": "corrected",
        "quadratic_limit_exponential": "corrected",
        "shared_limit_exponential": "confirmed",
        "trend": "confirmed",
    }


def test_a_design_that_cannot_test_a_claim_has_no_row_for_it(tmp_path):
    result = run(tmp_path, horizons=[1, 10], draws=100)
    assert verdicts(result) == {}
    assert list(evaluate({}, result.plan.catalogue))[:5] == ["claim", "source", "experiment", "evidence", "verdict"]
