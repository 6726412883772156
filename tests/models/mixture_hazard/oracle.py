"""Small data sets, and judging a posterior by their exact moments.

reference.json holds exact moments from a separate program: by partitions for 12 subjects, and by a recursion over
the ordered events for 300.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from arviz_stats.base import array_stats

import bnpsim as bs
from bnpsim import specs
from bnpsim.models.mixture_hazard import exact

CASES = json.loads(Path(__file__).with_name("reference.json").read_text())
TIME = [0.21, 0.5, 0.5, 0.62, 0.8, 1.1, 1.1, 1.45, 1.9, 2.4]
EVENT = [1, 1, 1, 0, 1, 1, 0, 1, 1, 0]
PLAIN = bs.SurvivalData(TIME, EVENT)
DELAYED = bs.SurvivalData(TIME, EVENT, entry=[0, 0.1, 0.3, 0, 0.2, 0.95, 0.9, 1.0, 1.1, 1.5])
AT = [0.15, 0.9, 2.0, 3.5]
# Their windows never close.
OPEN_KERNELS = [bs.kernels.DykstraLaud(), bs.kernels.OrnsteinUhlenbeck(1.7)]
each_open_kernel = pytest.mark.parametrize("kernel", OPEN_KERNELS, ids=lambda kernel: type(kernel).__name__)
# About 1,400 comparisons are made with it, so correct samplers pass all at this bound 99% of the time.
BOUND = 4.5


def errors_in_standard_errors(draws, mean, sd):
    """Of the mean and of the variance, at each time."""
    errors = []
    for values, expected in ((draws, mean), ((draws - mean) ** 2, np.square(sd))):
        ess = array_stats.ess(np.moveaxis(values, -1, 0), method="mean")
        errors.append((values.mean(axis=(0, 1)) - expected) / (values.std(axis=(0, 1)) / np.sqrt(ess)))
    return np.abs(errors)


def worst_error(posterior, model, data, at=AT):
    table = exact.moments(model, data, at)
    return max(
        errors_in_standard_errors(posterior.values(name, at), rows["mean"].to_numpy(), rows["sd"].to_numpy()).max()
        for name, rows in table.groupby("quantity")
    )


def assert_exact(model, data, at=AT, draws=5000):
    posterior = model.fit(data, draws=draws, seed=11)
    assert posterior.converged
    assert worst_error(posterior, model, data, at) < BOUND
    return posterior


def use_split_sampler(monkeypatch):
    monkeypatch.setattr("bnpsim.models.mixture_hazard.model.MAX_SMALL_CLUSTERS", -1)


def assert_alike(first, second, at):
    """In the means and the variances of two posteriors' h and H."""
    for name in ("hazard", "cumulative_hazard"):
        both = np.array([first.values(name, at), second.values(name, at)])
        for values in (both, (both - both.mean(axis=(0, 1, 2))) ** 2):
            errors = array_stats.mcse(np.moveaxis(values, -1, 1), method="mean")
            assert np.abs(np.diff(values.mean(axis=(1, 2)), axis=0) / np.hypot(*errors)).max() < BOUND


def load(case):
    model = specs.build("models", {"type": "mixture_hazard", "kernel": case["kernel"], "measure": case["measure"]})
    return model, bs.SurvivalData(case["time"], case["event"])


def label(case):
    return f"{case['kernel']['type']}-{case['measure']['sigma']}-{len(case['time'])}"


def assert_matches_reference(case, draws=4000):
    model, data = load(case)
    posterior = model.fit(data, draws=draws, seed=5)
    for name in ("hazard", "survival"):
        mean, sd = np.array(case[f"{name}_mean"]), np.array(case[f"{name}_sd"])
        # The variance of a tiny S comes from draws too rare for its standard error to be estimated.
        usable = mean > 1e-3
        values = posterior.values(name, case["at"])
        assert errors_in_standard_errors(values[..., usable], mean[usable], sd[usable]).max() < BOUND
    return posterior


def case_with_total_weight(seed):
    """A model and data in any unit of time, and the log of the total weight of their clusterings.

    A sample with no events has the same factor for the atoms that explain none, so that factor cancels.
    """
    rng = np.random.default_rng(seed)
    unit, sigma = 10 ** rng.uniform(-4, 4), rng.choice([0, 0.3, 0.85])
    time, event = unit * (rng.weibull(1.5, 11).round(1) + 0.1), np.append(rng.random(10) < 0.8, True)
    entry = time * rng.random(11) if seed % 3 else None
    kernel = bs.kernels.OrnsteinUhlenbeck(rng.uniform(0.2, 3) / unit) if seed % 2 else OPEN_KERNELS[0]
    height, decay, _, _ = kernel.window
    gamma = rng.uniform(0.5, 3) * height * unit
    model = bs.MixtureHazard(kernel, bs.GeneralizedGamma(sigma, gamma, rng.uniform(0.2, 3) / unit / gamma**sigma))
    data, silent = bs.SurvivalData(time, event, entry), bs.SurvivalData(time, np.zeros(11, bool), entry)
    log_ratio = exact.log_marginal_likelihood(model, data) - exact.log_marginal_likelihood(model, silent)
    return model, data, log_ratio - (np.log(height) - decay * time[event]).sum()
