import numpy as np
import pytest

from bnpsim.censoring import Censoring, last_well_observed, tune_censoring, typical_lifetimes
from bnpsim.truths import Exponential, Lomax


@pytest.mark.parametrize("scheme", ["exponential", "uniform", "fixed_time"])
@pytest.mark.parametrize("fraction", [0.05, 0.3, 0.9])
def test_the_target_fraction_is_censored(scheme, fraction):
    truth, rng, n = Lomax(0.8, 50.0), np.random.default_rng(1), 100_000
    censoring = tune_censoring({"type": scheme, "fraction": fraction}, typical_lifetimes(truth))
    sample = censoring.apply(truth.sample(n, rng), rng)
    assert abs(1 - sample["event"].mean() - fraction) < 4 * np.sqrt(fraction * (1 - fraction) / n)
    if scheme != "fixed_time":
        assert abs(np.mean(sample["time"] >= last_well_observed(truth, censoring)) - 0.1) < 4 * 0.3 / np.sqrt(n)


def test_exponential_censoring_of_exponential_lifetimes_has_a_closed_form():
    censoring = tune_censoring({"type": "exponential", "fraction": 0.3}, typical_lifetimes(Exponential(2.0)))
    assert censoring.scale == pytest.approx(2 * 0.7 / 0.3, rel=1e-4)


def test_the_window_ends_at_a_fixed_censoring_time():
    assert last_well_observed(Exponential(), Censoring("fixed_time", 0.7)) == 0.7
    assert last_well_observed(Exponential(), Censoring()) == pytest.approx(np.log(10))


def test_rounding_keeps_the_censoring_uninformative():
    rng = np.random.default_rng(2)
    sample = Censoring("exponential", 1.0).apply(Exponential().sample(50_000, rng), rng, rounding=0.5)
    at_risk, died = (sample["time"] >= 1).sum(), (sample["event"] & (sample["time"] == 1)).sum()
    assert abs(died / at_risk - (1 - np.exp(-0.5))) < 4 * 0.5 / np.sqrt(at_risk)
