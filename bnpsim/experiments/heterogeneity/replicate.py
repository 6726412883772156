"""One fit to a population of hidden groups: how its hazard changes with duration, and how near its density is."""

from typing import Any

import numpy as np

from bnpsim import metrics
from bnpsim.arrays import Floats
from bnpsim.estimators import weibull_fit
from bnpsim.experiments.contract import Outcome, Spec, Streams
from bnpsim.experiments.outcomes import (
    Row,
    fit_model,
    interval_parts,
    metric_rows,
    normal_interval,
    pooled,
    target_rows,
)
from bnpsim.experiments.samples import horizon_and_window, remembered, survival_data, true_distribution
from bnpsim.truths import Weibull

_CELLS = 100
_PLOTTED = 100


@remembered
def _times(data: Spec) -> tuple[Floats, Floats, Floats]:
    """The grid for distances, the early and the late time whose hazards are compared, and the times to plot."""
    truth = true_distribution(data["truth"])
    horizon, window = horizon_and_window(data["truth"], data["censoring"])
    grid = np.union1d(metrics.probability_grid(truth, _CELLS, data["n"]), horizon)
    early = float(truth.quantile((1 - truth.survival(horizon)) / 9))
    return grid[grid <= window], np.array([early, horizon]), horizon * (np.arange(1, _PLOTTED + 1) / _PLOTTED) ** 1.5


def run(spec: Spec, dataset: Any, streams: Streams) -> Outcome:
    data, truth = survival_data(dataset), true_distribution(spec["data"]["truth"])
    grid, ends, plotted = _times(spec["data"])
    if "model" not in spec:
        fit = weibull_fit(data)
        span, law = np.log(ends[1] / ends[0]), Weibull(fit.shape, fit.scale)
        change = normal_interval((fit.shape - 1) * span, np.sqrt(fit.covariance[1, 1]) * span)
        rows = _measures(truth, grid, ends, law.survival(grid)[None], change) + metric_rows(
            {"weibull_shape": fit.shape}
        )
        for quantity in ("hazard", "density") if streams.replicate == 0 else ():
            curve, true_curve = (getattr(source, quantity)(plotted) for source in (law, truth))
            rows += target_rows(f"{quantity}_curve", {"estimate": curve}, true_curve, time=plotted)
        return Outcome(rows)

    posterior: Any = fit_model(spec, data, streams)
    with np.errstate(divide="ignore", invalid="ignore"):
        changes = np.diff(np.log(pooled(posterior, "hazard", ends)))[:, 0]
    change = interval_parts(changes) | {"estimate": np.median(changes)}
    rows = _measures(truth, grid, ends, pooled(posterior, "survival", grid), change)
    if hasattr(posterior, "clusters"):
        rows += metric_rows({"clusters": np.mean(posterior.clusters)})
    for quantity in ("hazard", "density") if streams.replicate == 0 else ():
        parts = interval_parts(pooled(posterior, quantity, plotted))
        rows += target_rows(f"{quantity}_curve", parts, getattr(truth, quantity)(plotted), time=plotted)
    return Outcome(rows, posterior.converged)


def _measures(truth: Any, grid: Floats, ends: Floats, curves: Floats, change: dict[str, Any]) -> list[Row]:
    """`change` is the estimate and interval of log h(late) - log h(early)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        overall = float(np.diff(np.log(truth.hazard(ends)))[0])
        within = float(np.diff(np.log(truth.group_hazards(ends)), axis=0)[0] @ truth.shares)
    values = {"finds_falling": change["upper"] < 0, **metrics.density_distances(curves, truth.survival(grid))}
    ratio = metric_rows({"log_hazard_ratio": change["estimate"]}, true_value=overall, within_groups=within)
    return metric_rows(values) + ratio
