import numpy as np
import pytest

from tests.experiments.small_runs import SmallRun

EXPONENTIAL = {"type": "exponential"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    truths = {
        "mixed": {"type": "scale_mixture", "factor": EXPONENTIAL, "scales": [0.3, 2], "weights": [1, 1]},
        "alike": {"type": "scale_mixture", "factor": EXPONENTIAL, "scales": [1], "weights": [1]},
    }
    experiment = {"type": "heterogeneity", "truths": list(truths), "models": ["m"], "n": [30, 600], "replicates": 4}
    models = {"m": {"type": "dirichlet_mixture", "factor": EXPONENTIAL, "tau0": 1.5}}
    return SmallRun(tmp_path_factory.mktemp("groups"), experiment, truths=truths, models=models)


def test_the_population_hazard_falls_though_no_group_does(run):
    row = run.one(truth="mixed", model="m", n=600, metric="log_hazard_ratio")
    assert row.within_groups == 0
    assert row.true_value == pytest.approx(np.log(0.5 / 1.82), abs=0.03)
    # The prior biases the estimate at this n, so it is only asked to tell the two apart.
    assert abs(row.estimate - row.true_value) + 4 * row.mcse < abs(row.estimate - row.within_groups)


def test_a_weibull_fit_finds_the_spurious_dependence_and_not_in_the_control(run):
    mixed, alike = (run.one(truth=truth, n=600, metric="weibull_shape") for truth in ("mixed", "alike"))
    assert mixed.estimate < 1 - 10 * mixed.mcse
    assert abs(alike.estimate - 1) < 4 * alike.mcse
    assert run.one(truth="mixed", model="weibull", n=600, metric="finds_falling").estimate == 1


def test_the_mixture_recovers_the_density(run):
    small, large = run.find(truth="mixed", model="m", metric="l1")["estimate"]
    assert large < min(small / 2, run.one(truth="mixed", model="weibull", n=600, metric="l1").estimate)


def test_figures(run):
    assert run.figures() == {"hazard", "density", "dependence", "distance"}
