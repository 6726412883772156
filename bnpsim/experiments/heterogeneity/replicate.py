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
        law, shape = Weibull(fit.shape, fit.scale), normal_interval(fit.shape, np.sqrt(fit.covariance[1, 1]))
        rows = _measures(truth, grid, ends, law.survival(grid)[None], law.hazard(ends)[None])
        rows += metric_rows({"weibull_shape": fit.shape, "finds_falling": shape["upper"] < 1})
        for quantity in ("hazard", "density") if streams.replicate == 0 else ():
            curve, true_curve = (getattr(source, quantity)(plotted) for source in (law, truth))
            rows += target_rows(f"{quantity}_curve", {"estimate": curve}, true_curve, time=plotted)
        return Outcome(rows)

    posterior: Any = fit_model(spec, data, streams)
    rows = _measures(truth, grid, ends, pooled(posterior, "survival", grid), pooled(posterior, "hazard", ends))
    if hasattr(posterior, "clusters"):
        rows += metric_rows({"clusters": np.mean(posterior.clusters)})
    for quantity in ("hazard", "density") if streams.replicate == 0 else ():
        parts = interval_parts(pooled(posterior, quantity, plotted))
        rows += target_rows(f"{quantity}_curve", parts, getattr(truth, quantity)(plotted), time=plotted)
    return Outcome(rows, posterior.converged)


def _measures(truth: Any, grid: Floats, ends: Floats, curves: Floats, hazards: Floats) -> list[Row]:
    """From draws of S on the grid, and of h at the early and the late time."""
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = np.median(np.diff(np.log(hazards)))
        overall = float(np.diff(np.log(truth.hazard(ends)))[0])
        within = float(np.diff(np.log(truth.group_hazards(ends)), axis=0)[0] @ truth.shares)
    ratio = metric_rows({"log_hazard_ratio": estimate}, true_value=overall, within_groups=within)
    return metric_rows(metrics.density_distances(curves, truth.survival(grid))) + ratio
