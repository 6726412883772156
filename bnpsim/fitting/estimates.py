"""The table of a fit: curves at chosen times, medians, restricted means, differences and parameters."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bnpsim.arrays import Floats
from bnpsim.fitting.arms import Arm, Window
from bnpsim.functionals import cumulative_hazard_since, quantile, restricted_mean
from bnpsim.posterior import Posterior, summarize

SUMMARY_COLUMNS = ["quantity", "time", "mean", "sd", "lower", "upper", "ess", "r_hat"]
_COMPARED = ("survival", "median", "restricted_mean")
# A few draws can carry the mean of these anywhere, so their estimate is the posterior median.
_SKEWED = ("median", "hazard_ratio")
_MOST_ARMS_IN_ALL_PAIRS = 4


def estimates(arms: Sequence[Arm], posteriors: Mapping[str, Posterior], window: Window) -> pd.DataFrame:
    """The summary's columns and more: `estimate` has the error `mcse`, and `last` is the last observed time."""
    times = {"median": np.array([np.nan]), "restricted_mean": np.array([window.horizon])}
    draws = [_draws(arm.posterior, window) for arm in arms]
    tables = []
    for arm, drawn in zip(arms, draws, strict=True):
        classical = _classical(arm, window) if arm.comparable else {}
        for name, values in drawn.items():
            table = _rows(arm.label, name, values, times.get(name, window.times), window.level)
            reach = table["upper" if name == "median" else "time"]
            observed = classical.get(name, np.nan)
            tables.append(table.assign(kaplan_meier=observed, last=arm.last, extrapolated=reach > arm.last))
    for first, second in _pairs(len(arms)):
        label, last = f"{arms[second].label} - {arms[first].label}", min(arms[first].last, arms[second].last)
        for name in _COMPARED:
            values = _difference(draws[second][name], draws[first][name])
            table = _rows(label, f"{name}_difference", values, times.get(name, window.times), window.level)
            uppers = [np.mean(draws[index][name] > arms[index].last) for index in (first, second)]
            beyond = max(uppers) > (1 - window.level) / 2 if name == "median" else table["time"] > last
            tables.append(table.assign(above_zero=(values > 0).mean(axis=(0, 1)), extrapolated=beyond))
    for group, posterior in posteriors.items():
        for name, values in _parameter_draws(posterior):
            table = _rows(group, name, values[..., None], times["median"], window.level)
            above = (values > 0).mean() if name.startswith("coefficient") else np.nan
            tables.append(table.assign(above_zero=above, extrapolated=False))
    columns = ["group", *SUMMARY_COLUMNS, "estimate", "mcse", "above_zero", "kaplan_meier", "last", "extrapolated"]
    return pd.concat(tables, ignore_index=True).reindex(columns=columns)


def _draws(posterior: Posterior, window: Window) -> dict[str, Floats]:
    spent = cumulative_hazard_since(posterior, window.times, window.start)
    draws = {"survival": np.exp(-spent), "cumulative_hazard": spent}
    if posterior.has_density:
        draws["hazard"] = posterior.values("hazard", window.times)
        draws["density"] = draws["hazard"] * draws["survival"]
    draws["median"] = quantile(posterior, 0.5, window.start)[..., None]
    draws["restricted_mean"] = restricted_mean(posterior, window.horizon, window.start)[..., None]
    return draws


def _classical(arm: Arm, window: Window) -> dict[str, Any]:
    curve = arm.kaplan_meier(window.start)
    known_until = np.inf if curve.survival(arm.last) == 0 else arm.last
    halved = curve.times[curve.survival(curve.times) <= 0.5 + 1e-12]
    return {
        "survival": np.where(window.times <= known_until, curve.survival(window.times), np.nan),
        "median": halved[0] if len(halved) else np.nan,
        "restricted_mean": curve.restricted_mean(window.horizon)[0] if window.horizon <= known_until else np.nan,
    }


def _pairs(count: int) -> list[tuple[int, int]]:
    pairs = combinations(range(count), 2)
    return [pair for pair in pairs if count <= _MOST_ARMS_IN_ALL_PAIRS or pair[0] == 0]


def _difference(second: Floats, first: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        values = second - first
    # Where neither median is reached, either could be the later one.
    undecided = np.isnan(values)
    values[undecided] = np.resize([np.inf, -np.inf], undecided.sum())
    return values


def _parameter_draws(posterior: Posterior) -> Iterator[tuple[str, Floats]]:
    for name, drawn in posterior.parameters().items():
        if drawn.ndim == 2:
            yield name, drawn.to_numpy().astype(float)
            continue
        for label, values in zip(drawn[drawn.dims[2]].to_numpy(), np.moveaxis(drawn.to_numpy(), 2, 0), strict=True):
            yield f"{name.removesuffix('s')}[{label}]", values
            if name == "coefficients":
                with np.errstate(over="ignore"):
                    ratios = np.exp(values)
                yield f"hazard_ratio[{label}]", ratios


def _rows(group: str, quantity: str, values: Floats, times: Floats, level: float) -> pd.DataFrame:
    with np.errstate(over="ignore"):
        table = summarize(quantity, values, times, level).assign(group=group)
    if not quantity.startswith(_SKEWED):
        return table.assign(
            estimate=table["mean"], mcse=(table["sd"] / np.sqrt(table["ess"])).mask(table["sd"] == 0, 0)
        )
    # The share of draws below the median has standard error 1 / (2 sqrt(ESS)).
    reach = min(0.5, 0.5 / np.sqrt(table["ess"].fillna(values.size).iloc[0]))
    below, middle, above = np.quantile(values, [0.5 - reach, 0.5, 0.5 + reach], method="inverted_cdf").tolist()
    return table.assign(estimate=middle, mcse=(above - below) / 2)
