"""Simulated data sets, and the truths and censoring behind them."""

import json
import math
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

import numpy as np

from bnpsim import own_parts
from bnpsim.censoring import Censoring, last_well_observed, tune_censoring, typical_lifetimes
from bnpsim.data import SurvivalData
from bnpsim.experiments.contract import Spec, Streams
from bnpsim.specs import build
from bnpsim.truths.base import Truth


def remembered[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Cache a function of JSON arguments, whose result the replicates of a cell share, until a user's file changes."""
    cached = lru_cache(maxsize=128)(lambda edition, text: function(*json.loads(text)))
    return wraps(function)(lambda *arguments: cached(own_parts.edition(), json.dumps(arguments, sort_keys=True)))


@remembered
def true_distribution(truth: Spec) -> Truth:
    return build("truths", truth)


@remembered
def censoring_of(truth: Spec, censoring: Spec | None) -> Censoring:
    if censoring is None:
        return Censoring()
    return tune_censoring(censoring, typical_lifetimes(true_distribution(truth)))


@remembered
def horizon_and_window(truth: Spec, censoring: Spec | None) -> tuple[float, float]:
    """When a tenth of the subjects are still at risk, and how far distances are taken: that far under censoring."""
    horizon = last_well_observed(true_distribution(truth), censoring_of(truth, censoring))
    return horizon, math.inf if censoring is None else horizon


def simulate(spec: Spec, streams: Streams) -> dict[str, np.ndarray]:
    """`time` and `event` for `{truth, n, censoring}`; censoring is None or as `tune_censoring` takes it.

    The streams leave out n and the censoring, so samples are nested in n, and censoring hides part of the same sample.
    """
    truth = spec["truth"]
    lifetimes = true_distribution(truth).sample(spec["n"], streams("lifetimes", truth))
    return censoring_of(truth, spec.get("censoring")).apply(lifetimes, streams("censoring", truth))


def survival_data(dataset: Any) -> SurvivalData:
    return SurvivalData(dataset["time"], dataset["event"])
