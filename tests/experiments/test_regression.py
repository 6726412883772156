import numpy as np
import pytest
from scipy import stats

from bnpsim.experiments.contract import Streams
from bnpsim.experiments.regression.generate import simulate
from tests.experiments.small_runs import SmallRun

RISING = {"type": "weibull", "shape": 2}


def sample(n, **changes):
    spec = {"truth": RISING, "n": n, "coefficients": [0.7, -1.2], "censoring": None, "rounding": 0, **changes}
    return simulate(spec, Streams(1, 0))


def test_hazards_are_proportional():
    data = sample(5000)
    assert stats.kstest(data["time"] ** 2 * np.exp(0.7 * data["z1"] - 1.2 * data["z2"]), "expon").pvalue > 0.001


def test_censoring_is_tuned_to_the_population_and_samples_are_nested():
    small, large = (sample(n, censoring={"type": "exponential", "fraction": 0.3}) for n in (10, 100_000))
    assert abs(large["event"].mean() - 0.7) < 4 * np.sqrt(0.21 / 100_000)
    for column in small:
        np.testing.assert_array_equal(small[column], large[column][:10])


def test_heavy_ties_bias_breslow_and_not_the_posterior(tmp_path):
    settings = {"truths": ["rising"], "models": ["ph"], "n": [200], "rounding": [0, 0.7], "replicates": 20}
    model = {"type": "proportional_hazards", "baseline": {"type": "gamma_process", "c": 0.1}}
    run = SmallRun(tmp_path, {"type": "regression", **settings}, truths={"rising": RISING}, models={"ph": model})
    for rounding in (0, 0.7):
        bias = run.one(model="ph", metric="bias", rounding=rounding)
        assert abs(bias.estimate) < 4 * bias.mcse
    bias = run.one(model="cox_breslow", metric="bias", rounding=0.7)
    assert bias.estimate < -10 * bias.mcse
    untied = run.one("paired", model="cox_breslow", versus="cox_efron", metric="error", rounding=0)
    assert untied.estimate == pytest.approx(0, abs=1e-9)
    assert run.figures() == {"performance", "zip"}


def test_a_cox_fit_with_no_maximum_is_counted_and_has_no_estimate(tmp_path):
    settings = {"truths": ["rising"], "models": ["ph"], "n": [2], "replicates": 3}
    parts = {"truths": {"rising": RISING}, "models": {"ph": {"type": "proportional_hazards"}}}
    run = SmallRun(tmp_path, {"type": "regression", **settings}, **parts)
    row = run.one(model="cox_efron")
    assert (row.planned, row.completed, row.unconverged) == (3, 0, 3)
    assert "performance" in run.figures()
