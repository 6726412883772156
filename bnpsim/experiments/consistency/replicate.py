"""One fit, measured against the truth."""

from typing import Any

import numpy as np

from bnpsim import metrics
from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.experiments.consistency.competitors import estimate_curve
from bnpsim.experiments.consistency.targets import Targets, targets_for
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
from bnpsim.experiments.samples import survival_data
from bnpsim.functionals import quantile, simultaneous_band
from bnpsim.posterior import Posterior


def run(spec: Spec, dataset: Any, streams: Streams) -> Outcome:
    data, targets = survival_data(dataset), targets_for(spec["data"], spec["cells"], spec["quantiles"])
    if "estimator" in spec:
        return Outcome(_measure_estimator(spec["estimator"], data, targets))
    posterior = fit_model(spec, data, streams)
    rows = measure_posterior(posterior, data, targets, spec["epsilon"], keep_curves=streams.replicate == 0)
    return Outcome(rows, posterior.converged)


class _Comparison:
    """Curves on one grid of times, beside the truth."""

    def __init__(self, targets: Targets, times: Floats) -> None:
        self.targets, self.times = targets, times
        self.true_curve = targets.truth.survival(times)
        self.in_window = slice(np.searchsorted(times, targets.window, side="right"))
        self.to_horizon = slice(np.searchsorted(times, targets.horizon, side="right"))
        widths = np.diff(times[self.to_horizon])
        self.trapezoid_weights = (np.append(widths, 0) + np.append(0, widths)) / 2

    def at(self, times: Floats, values: Floats) -> Floats:
        return values[..., np.searchsorted(self.times, times)]

    def point_errors(self, curve: Floats) -> dict[str, Any]:
        squared = np.square(curve - self.true_curve)[self.to_horizon] @ self.trapezoid_weights
        return {
            "estimate_distance": metrics.sup_distance(curve[self.in_window], self.true_curve[self.in_window]),
            "mean_squared_error": squared / self.targets.horizon,
        }

    def restricted_means(self, curves: Floats) -> Floats:
        """Only S - S0 is integrated on the grid, so the truth's curvature adds no error."""
        error = (curves - self.true_curve)[..., self.to_horizon]
        return self.targets.restricted_mean + (error * self.trapezoid_weights).sum(axis=-1)

    def estimates(self, survival: dict[str, Any], restricted_mean: dict[str, Any], median: dict[str, Any]) -> list[Row]:
        targets = self.targets
        rows = target_rows("survival", survival, self.at(targets.probes, self.true_curve), time=targets.probes)
        rows += target_rows("restricted_mean", restricted_mean, targets.restricted_mean, time=targets.horizon)
        if targets.median <= targets.window:
            rows += target_rows("median", median, targets.median, time=targets.median)
        return rows


def measure_posterior(
    posterior: Posterior, data: SurvivalData, targets: Targets, epsilons: list[float], keep_curves: bool
) -> list[Row]:
    grid = _Comparison(targets, targets.grid if posterior.has_density else targets.times_for_steps(data))
    curves = pooled(posterior, "survival", grid.times)
    seen, true_seen = curves[:, grid.in_window], grid.true_curve[grid.in_window]
    distances, bounds = metrics.sup_distance(seen, true_seen), metrics.sup_distance_bound(seen, true_seen)
    if np.isinf(targets.window):
        # Past the grid, both curves lie between 0 and their last values.
        bounds = np.maximum(bounds, np.maximum(seen[:, -1], true_seen[-1]))
    values = {"distance": distances.mean(), "distance_bound": bounds.mean(), **grid.point_errors(curves.mean(axis=0))}
    rows = []
    for epsilon in epsilons:
        masses = {"mass_outside": (distances > epsilon).mean(), "mass_outside_bound": (bounds > epsilon).mean()}
        rows += metric_rows(masses, epsilon=epsilon)

    in_band, true_in_band = grid.at(targets.band_times, curves), grid.at(targets.band_times, grid.true_curve)
    lower, upper = simultaneous_band(in_band)
    pointwise = interval_parts(in_band)
    for kind, (low, high) in {
        "simultaneous": (lower, upper),
        "pointwise": (pointwise["lower"], pointwise["upper"]),
    }.items():
        inside = (low <= true_in_band) & (true_in_band <= high)
        values[f"{kind}_band_coverage"] = inside.all() if kind == "simultaneous" else inside.mean()
        values[f"{kind}_band_width"] = (high - low).mean()
    if keep_curves:
        parts = pointwise | {"simultaneous_lower": lower, "simultaneous_upper": upper}
        rows += target_rows("survival_curve", parts, true_in_band, time=targets.band_times)

    if posterior.has_density:
        hazards = pooled(posterior, "hazard", targets.hazard_times)
        values |= metrics.density_distances(seen, true_seen)
        values["hazard_distance"] = metrics.sup_distance(hazards, targets.true_hazard).mean()
        if keep_curves:
            rows += target_rows("hazard_curve", interval_parts(hazards), targets.true_hazard, time=targets.hazard_times)

    medians = metrics.medians(curves, grid.times)
    if np.isinf(medians).any() and targets.median <= targets.window:
        medians = quantile(posterior, 0.5, tolerance=0.2).ravel()
    # The posterior mean of a median need not exist.
    median = interval_parts(medians) | {"estimate": np.median(medians)}
    survival, area = interval_parts(grid.at(targets.probes, curves)), interval_parts(grid.restricted_means(curves))
    return metric_rows(values) + rows + grid.estimates(survival, area, median)


def _measure_estimator(estimator: str | Spec, data: SurvivalData, targets: Targets) -> list[Row]:
    grid = _Comparison(targets, targets.times_for_steps(data))
    if (result := estimate_curve(estimator, data, grid.times, targets.horizon)) is None:
        return metric_rows({"estimate_distance": np.nan, "mean_squared_error": np.nan})
    parts, area_error = result
    survival = {name: grid.at(targets.probes, values) for name, values in parts.items()}
    # Brookmeyer and Crowley's interval: the times at which the pointwise limits reach 1/2.
    median = {
        name: np.nan if np.isnan(parts[name]).all() else metrics.medians(parts[name][None], grid.times)[0]
        for name in ("estimate", "lower", "upper")
    }
    area = normal_interval(grid.restricted_means(parts["estimate"]), area_error)
    return metric_rows(grid.point_errors(parts["estimate"])) + grid.estimates(survival, area, median)
