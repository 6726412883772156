"""Fits, and the rows in which a replicate reports them."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.experiments.contract import CHAINS, Key, Spec, Streams
from bnpsim.functionals import equal_tails
from bnpsim.posterior import Posterior
from bnpsim.specs import build

Row = dict[str, Key]


def fit_model(spec: Spec, data: SurvivalData, streams: Streams) -> Posterior:
    """Fit `spec["model"]`, whose left-out parameters take 1 as the unit of time and so never depend on the data."""
    model = build("models", spec["model"]).with_defaults(None)
    return model.fit(data, spec["draws"], CHAINS, streams("fit", spec["model"], spec["data"]))


def pooled(posterior: Posterior, quantity: str, times: Floats) -> Floats:
    """The draws of a curve as (draw, time)."""
    return posterior.values(quantity, times).reshape(-1, len(times))


def metric_rows(values: Mapping[str, Any], **keys: Key) -> list[Row]:
    return [{"metric": metric, "value": float(value), **keys} for metric, value in values.items()]


def interval_parts(draws: Floats) -> dict[str, Floats]:
    """The posterior mean, sd and equal-tailed 95% interval of each column."""
    lower, upper = equal_tails(draws)
    with np.errstate(invalid="ignore"):
        return {"estimate": draws.mean(axis=0), "se": draws.std(axis=0, ddof=1), "lower": lower, "upper": upper}


def target_rows(target: str, parts: Mapping[str, Any], true_values: Any, **keys: Any) -> list[Row]:
    """A row `<target>_<part>` for each part of each estimate. Arguments are numbers, or arrays of one length."""
    columns = dict(zip([*keys, "true_value"], map(np.atleast_1d, [*keys.values(), true_values]), strict=True))
    labels = [dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)]
    return [
        {"metric": f"{target}_{part}", "value": value, **label}
        for part, values in parts.items()
        for value, label in zip(np.atleast_1d(values).tolist(), labels, strict=True)
    ]


def normal_interval(estimate: Any, se: Any) -> dict[str, Any]:
    half = NormalDist().inv_cdf(0.975) * se
    return {"estimate": estimate, "se": se, "lower": estimate - half, "upper": estimate + half}
