import pytest

import bnpsim as bs
from bnpsim.claims import evaluate
from bnpsim.claims.consistency import out_of_reach
from tests.experiments.small_runs import SmallRun

TRUTHS = {"rising": {"type": "weibull", "shape": 2}, "falling": {"type": "weibull", "shape": 0.4}}
DYKSTRA_LAUD = {"type": "mixture_hazard", "kernel": {"type": "dykstra_laud"}, "measure": {"sigma": 0.3, "gamma": 1.3}}


def verdicts(folder, model, truth="rising", **settings):
    experiment = {"type": "consistency", "truths": [truth], "models": ["m"], "replicates": 10, "draws": 25}
    experiment |= {"n": [10, 500], "epsilon": [0.2]} | settings
    result = SmallRun(folder, experiment, truths=TRUTHS, models={"m": model})
    claims = evaluate({"e": ("consistency", result.tables)}, result.plan.catalogue)
    return dict(zip(claims["id"], claims["verdict"], strict=True))


def dirichlet(n0):
    return {"type": "dirichlet_process", "n0": n0, "guess": {"type": "exponential", "scale": 4}}


def test_a_covered_cell_confirms_its_propositions(tmp_path):
    expected = dict.fromkeys(["proposition_1_dykstra_laud", "proposition_2_dykstra_laud"], "confirmed")
    assert verdicts(tmp_path, DYKSTRA_LAUD, n=[3, 80], epsilon=[0.5]) == expected


def test_a_truth_out_of_reach_tests_no_proposition(tmp_path):
    found = verdicts(tmp_path, DYKSTRA_LAUD, "falling", n=[5], epsilon=[0.05], replicates=2)
    assert found == {"monotone_kernels": "confirmed"}


@pytest.mark.parametrize(("n0", "verdict"), [(1, "confirmed"), (1e4, "failed")])
def test_a_posterior_that_stays_at_its_prior_fails(tmp_path, n0, verdict):
    assert verdicts(tmp_path, dirichlet(n0)) == {"dirichlet_consistency": verdict}


@pytest.mark.parametrize("settings", [{"epsilon": [0.05]}, {"replicates": 3}, {"n": [500]}, {"censoring": [0.3]}])
def test_a_design_that_cannot_test_the_claim_has_no_row(tmp_path, settings):
    assert verdicts(tmp_path, dirichlet(1), **settings) == {}


@pytest.mark.parametrize(
    ("shape", "epsilon", "rising", "expected"),
    [
        (0.5, 0.05, True, True),
        (0.5, 0.3, True, False),
        (0.5, 0.01, False, False),
        (2, 0.05, False, True),
        (2, 0.01, True, False),
    ],
)
def test_out_of_reach(shape, epsilon, rising, expected):
    assert out_of_reach(bs.truths.Weibull(shape, 3.0), epsilon, rising) == expected
