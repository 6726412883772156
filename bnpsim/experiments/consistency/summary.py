"""The tables of a consistency experiment."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bnpsim.experiments import tables
from bnpsim.experiments.consistency.conditions import theory_label
from bnpsim.experiments.consistency.design import BUILT_IN, KEYS, NOT_BAYESIAN, SERIES_KEYS, Settings, plan
from bnpsim.experiments.contract import Catalogue, Spec
from bnpsim.experiments.samples import horizon_and_window, remembered, true_distribution
from bnpsim.specs import build

SPLIT_BY = ("truth", "censoring", "scheme", "n")

TREND_METRICS = ["estimate_distance", "distance", "hellinger", "l1", "kullback_leibler", "hazard_distance"]
_PAIRED = ["estimate_distance", "mean_squared_error"]
_MEANS = [
    *TREND_METRICS,
    "distance_bound",
    "mass_outside",
    "mass_outside_bound",
    "mean_squared_error",
    *(f"{kind}_band_{measure}" for kind in ("pointwise", "simultaneous") for measure in ("coverage", "width")),
]
# The theory proves no rate and no coverage.
_UNPROVED = "finding"
_TARGETS = ("survival", "median", "restricted_mean")


def summarize(settings: Settings, catalogue: Catalogue, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    counts = tables.count_fits(rows, KEYS)
    fits = pd.concat([tables.estimates(rows, target, [*KEYS, "time"]).assign(target=target) for target in _TARGETS])
    fits = fits.reset_index(drop=True)
    target_keys = [*KEYS, "target", "time", "true_value"]
    references = [*BUILT_IN, *settings.estimators]
    errors = tables.with_errors(fits)
    paired = [
        tables.paired_differences(tables.spread(rows, KEYS, _PAIRED), KEYS, _PAIRED, references).assign(target="curve"),
        tables.paired_differences(errors, [*KEYS, "target", "time"], ["squared_error", "coverage"], references),
    ]
    paired_columns = [*KEYS, "versus", "target", "time", "metric", "estimate", "mcse", "completed"]
    labels = _labels(settings, catalogue, counts)
    performance = tables.with_counts(tables.performance(fits, target_keys), counts)
    return {
        "": _labelled(tables.mean_table(rows, KEYS, _MEANS, ["epsilon"]), labels),
        "performance": _labelled(performance, labels.assign(standing=_UNPROVED)),
        "paired": _labelled(tables.with_counts(pd.concat(paired).reindex(columns=paired_columns), counts), labels),
    }


def summarize_trends(settings: Settings, catalogue: Catalogue, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {"slopes": _labelled(slopes(rows), _labels(settings, catalogue, rows).assign(standing=_UNPROVED))}


def _labels(settings: Settings, catalogue: Catalogue, rows: pd.DataFrame) -> pd.DataFrame:
    """The `theory` label and the end of the distances' window, for each series in `rows`."""
    cells = {tuple(cell.keys[key] for key in SERIES_KEYS): cell.fit for cell in plan(settings, catalogue)}
    series = rows[SERIES_KEYS].drop_duplicates()
    fits = [cells[keys] for keys in series.itertuples(index=False, name=None)]
    return series.assign(
        theory=[_theory(fit.get("model"), fit["data"]["truth"], fit["data"]["censoring"] is not None) for fit in fits],
        window=[horizon_and_window(fit["data"]["truth"], fit["data"]["censoring"])[1] for fit in fits],
    )


@remembered
def _theory(model: Spec | None, truth: Spec, censored: bool) -> str:
    if model is None:
        return NOT_BAYESIAN
    return theory_label(build("models", model).with_defaults(None), true_distribution(truth), censored)


def _labelled(table: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    first = list(table.columns).index("metric")
    columns = [*table.columns[:first], *labels.columns.drop(SERIES_KEYS), *table.columns[first:]]
    return table.merge(labels, on=SERIES_KEYS, how="left")[columns]


def slopes(rows: pd.DataFrame) -> pd.DataFrame:
    """The slope of log distance on log n, with a 95% interval.

    Samples are nested in n, so the independent unit is a replicate's own least-squares slope over all the sizes.
    """
    sizes = rows[KEYS].drop_duplicates().groupby(SERIES_KEYS).size().rename("sizes").reset_index()
    points = tables.select(rows, TREND_METRICS, KEYS).merge(sizes[sizes["sizes"] > 1], on=SERIES_KEYS)
    points = points.assign(value=points["value"].where(np.isfinite(points["value"]) & (points["value"] > 0)))
    units = [*SERIES_KEYS, "metric", "replicate"]
    points = points.assign(x=np.log(points["n"].astype(float)))
    x = points["x"] - points.groupby(units)["x"].transform("mean")
    sums = points.assign(xy=x * np.log(points["value"]), xx=x**2).groupby(units)
    fitted = (sums["xy"].sum() / sums["xx"].sum()).where(sums["value"].count() == sums["sizes"].first()).rename("value")
    table = tables.means(fitted.reset_index(), [*SERIES_KEYS, "metric"]).reset_index()
    # A replicate counts by its worst fit.
    status = rows[[*SERIES_KEYS, "replicate", "status"]].drop_duplicates()
    worst = status.sort_values("status", key=lambda column: column.map({"failed": 0, "unconverged": 1, "ok": 2}))
    table = tables.with_counts(table, tables.count_fits(worst, SERIES_KEYS))
    half = stdtrit(table["completed"] - 1, 0.975) * table["mcse"]
    return table.assign(lower=table["estimate"] - half, upper=table["estimate"] + half)
