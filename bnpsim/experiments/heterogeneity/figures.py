"""The figures of a heterogeneity experiment."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from bnpsim import plotting
from bnpsim.experiments import charts
from bnpsim.experiments.charts import ERROR_BARS, Chart
from bnpsim.experiments.contract import Catalogue, Plot
from bnpsim.experiments.heterogeneity.design import KEYS, WEIBULL, Settings
from bnpsim.experiments.samples import true_distribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METRICS = tuple(f"{name}_curve_{part}" for name in ("hazard", "density") for part in charts.BAND_PARTS)
_POPULATION = ["truth", "censoring", "scheme"]
_GROUPS: dict[str, Any] = {"color": plotting.GREY, "linestyle": ":", "linewidth": 1.4}


def draw(
    settings: Settings, catalogue: Catalogue, tables: Mapping[str, pd.DataFrame], rows: pd.DataFrame
) -> dict[str, Plot]:
    table = tables[""][tables[""]["completed"] > 0]
    methods = sorted(set(table["model"]) - {WEIBULL})
    dependence = (
        "The change in the log hazard from an early to a late time (the 10% and 90% quantiles, without censoring). "
        "Its gap from the change within groups is spurious duration dependence: the frail leave first, so the "
        f"population's hazard can fall though no subject's does. {ERROR_BARS}"
    )
    distance = f"L1 distance from the true density: its posterior mean, and that of a Weibull fit. {ERROR_BARS}"
    panel = partial(_against_n, methods=[*methods, WEIBULL])
    return {
        **_curves("hazard", "hazard h(t)", rows, catalogue),
        **_curves("density", "density f(t)", rows, catalogue),
        **Chart("dependence", _POPULATION, panel, _title, "sample size n", "log h(late) / h(early)", dependence).plots(
            table[table["metric"] == "log_hazard_ratio"]
        ),
        **Chart("distance", _POPULATION, panel, _title, "sample size n", "L1 distance of densities", distance).plots(
            table[table["metric"] == "l1"]
        ),
    }


def _title(rows: pd.DataFrame) -> list[str]:
    first = rows.iloc[0]
    return [f"{first['truth']}, {charts.censoring_text(first)}"]


def _against_n(axes: Axes, rows: pd.DataFrame, methods: list[str]) -> None:
    for method, line in rows.groupby("model"):
        charts.against_n(axes, line, label=plotting.plain(method), **plotting.series(methods.index(method)))
    plotting.size_axis(axes, rows["n"])
    if rows["metric"].iloc[0] == "l1":
        charts.log_y_axis(axes)
    else:
        axes.axhline(rows["true_value"].iloc[0], label="truth, whole population", **plotting.THEORY)
        axes.axhline(rows["within_groups"].iloc[0], label="truth, within groups", **_GROUPS)


def _curves(quantity: str, axis_label: str, rows: pd.DataFrame, catalogue: Catalogue) -> dict[str, Plot]:
    curves = charts.curve_rows(rows, f"{quantity}_curve", KEYS)
    largest = curves[(curves["model"] == WEIBULL) & (curves["n"] == curves["n"].max())]
    weibull = largest[[*_POPULATION, "time", "estimate"]].rename(columns={"estimate": WEIBULL})
    curves = charts.few_sizes(curves[curves["model"] != WEIBULL], _POPULATION).merge(weibull, how="left")
    colours = charts.size_colours(curves)

    def panel(axes: Axes, rows: pd.DataFrame) -> None:
        charts.bands(axes, rows, colours, "truth, whole population")
        last = rows[rows["n"] == rows["n"].max()]
        axes.plot(last["time"], last[WEIBULL], color=plotting.COLOURS[1], linewidth=1, label="Weibull fit, largest n")
        if quantity == "hazard":
            truth: Any = true_distribution(catalogue.truths[rows["truth"].iloc[0]])
            groups = truth.group_hazards(last["time"].to_numpy())
            axes.plot(last["time"], groups, **_GROUPS)
            axes.plot([], [], label="truth, within groups", **_GROUPS)
            axes.set_ylim(0, max(axes.get_ylim()[1], 1.1 * groups.max()))

    def title(rows: pd.DataFrame) -> list[str]:
        return [rows["model"].iloc[0], *_title(rows)]

    caption = f"Pointwise 95% credible bands for the population's {quantity} as n grows, for replicate 0."
    return Chart(quantity, [*_POPULATION, "model"], panel, title, "time t", axis_label, caption).plots(curves)
