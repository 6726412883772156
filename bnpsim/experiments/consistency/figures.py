"""The figures of a consistency experiment."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bnpsim import plotting
from bnpsim.experiments import charts
from bnpsim.experiments.charts import ERROR_BARS, Chart, censoring_text
from bnpsim.experiments.consistency.conditions import COVERED
from bnpsim.experiments.consistency.design import KEYS, NOT_BAYESIAN, SERIES_KEYS, Settings
from bnpsim.experiments.contract import Catalogue, Plot
from bnpsim.experiments.tables import INTERVAL_PARTS, estimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SURVIVAL_PARTS = [*charts.BAND_PARTS, "simultaneous_lower", "simultaneous_upper"]
METRICS = (
    *(f"survival_curve_{part}" for part in _SURVIVAL_PARTS),
    *(f"hazard_curve_{part}" for part in charts.BAND_PARTS),
    *(f"restricted_mean_{part}" for part in INTERVAL_PARTS),
)

_PAIR = ["model", "truth"]
_SERIES = [*_PAIR, "censoring", "scheme"]
_SUP = "sup |S \N{MINUS SIGN} S\N{SUBSCRIPT ZERO}|"
_SIZE = "sample size n"
_WINDOW = "The supremum is over all t without censoring, and otherwise up to the time when a tenth are still at risk."
_THEORY = "A title's last line says whether the theory covers the panel's least censored case, or what fails."


def draw(
    settings: Settings, catalogue: Catalogue, tables: Mapping[str, pd.DataFrame], rows: pd.DataFrame
) -> dict[str, Plot]:
    main = tables[""]
    posteriors = main.loc[main["theory"] != NOT_BAYESIAN, [*SERIES_KEYS, "theory"]].drop_duplicates()
    rows = rows.merge(posteriors[SERIES_KEYS])
    censorings = sorted(set(zip(main["censoring"], main["scheme"], strict=True)))
    return {
        **_mass_outside(main, settings.epsilon, censorings),
        **_distance(main, tables["slopes"], censorings),
        **_bands(rows),
        **_coverage(tables["performance"].merge(posteriors[SERIES_KEYS]), settings.replicates),
        **_zip(rows),
        **_paired(tables["paired"].merge(posteriors[SERIES_KEYS]), censorings),
    }


def _pair_title(rows: pd.DataFrame) -> list[str]:
    first = rows.sort_values("censoring").iloc[0]
    theory = "covered by the theory" if first["theory"] == COVERED else f"not covered: {first['theory']}"
    return [f"{first['model']} on {first['truth']}", theory]


def _series_title(rows: pd.DataFrame) -> list[str]:
    first = rows.iloc[0]
    return [f"{first['model']} on {first['truth']}", censoring_text(first)]


def _censoring_look(rows: pd.DataFrame, censorings: list[Any]) -> dict[str, Any]:
    index = censorings.index((rows["censoring"].iloc[0], rows["scheme"].iloc[0]))
    return {"linestyle": plotting.LINES[index % len(plotting.LINES)], **({"markerfacecolor": "white"} if index else {})}


def _mass_outside(main: pd.DataFrame, epsilons: list[float], censorings: list[Any]) -> dict[str, Plot]:
    def panel(axes: Axes, rows: pd.DataFrame) -> None:
        for (_, _, epsilon), line in rows.groupby(["censoring", "scheme", "epsilon"]):
            look = plotting.series(epsilons.index(epsilon)) | _censoring_look(line, censorings)
            charts.against_n(axes, line, label=f"ε = {epsilon:g}, {censoring_text(line.iloc[0])}", **look)
        plotting.size_axis(axes, rows["n"])
        axes.set_ylim(-0.04, 1.04)

    caption = (
        "Posterior probability that sup |S - S0| exceeds epsilon, along samples that are nested in n. "
        f"It falls to 0 where the posterior is consistent. {_WINDOW} {_THEORY} {ERROR_BARS}"
    )
    y = "posterior mass outside"
    chart = Chart("mass_outside", _PAIR, panel, _pair_title, _SIZE, y, caption, sharey=True)
    return chart.plots(main[main["metric"] == "mass_outside"])


def _distance(main: pd.DataFrame, slopes: pd.DataFrame, censorings: list[Any]) -> dict[str, Plot]:
    def panel(axes: Axes, rows: pd.DataFrame) -> None:
        for place, (keys, line) in enumerate(rows.groupby(["censoring", "scheme"])):
            look, first = plotting.series(censorings.index(keys)), line.iloc[0]
            charts.against_n(axes, line, label=censoring_text(first), **look)
            if np.isfinite(first["slope"]):
                limits = f" ({first['lower']:.2f}, {first['upper']:.2f})" if np.isfinite(first["lower"]) else ""
                text = f"slope {first['slope']:.2f}{limits}".replace("-", "\N{MINUS SIGN}")
                axes.text(0.03, 0.04 + 0.09 * place, text, color=look["color"], fontsize=7.5, transform=axes.transAxes)
        sizes = np.array([rows["n"].min(), rows["n"].max()])
        start = rows.loc[rows["n"] == sizes[0], "estimate"].min()
        axes.plot(sizes, start * np.sqrt(sizes[0] / sizes), label="slope \N{MINUS SIGN}1/2", **plotting.THEORY)
        plotting.size_axis(axes, rows["n"])
        charts.log_y_axis(axes)

    fitted = slopes.loc[slopes["metric"] == "distance", [*SERIES_KEYS, "estimate", "lower", "upper"]]
    data = main[main["metric"] == "distance"]
    data = data.merge(fitted.rename(columns={"estimate": "slope"}).astype(data[SERIES_KEYS].dtypes), how="left")
    caption = (
        "Posterior mean of sup |S - S0| against n, with the mean least-squares slope and its 95% interval. "
        f"The theory proves no rate, so the slopes are findings. {_WINDOW} {_THEORY} {ERROR_BARS}"
    )
    y = f"mean {_SUP}"
    return Chart("distance", _PAIR, panel, _pair_title, _SIZE, y, caption, sharey=True).plots(data)


def _bands(rows: pd.DataFrame) -> dict[str, Plot]:
    survival = charts.few_sizes(charts.curve_rows(rows, "survival_curve", KEYS, _SURVIVAL_PARTS), _SERIES)
    origins = survival.drop_duplicates(KEYS).assign(time=0.0, **dict.fromkeys(["true_value", *_SURVIVAL_PARTS], 1.0))
    survival = pd.concat([origins, survival]).sort_values([*KEYS, "time"])
    hazard = charts.few_sizes(charts.curve_rows(rows, "hazard_curve", KEYS), _SERIES)
    colours = charts.size_colours(survival)

    def survival_panel(axes: Axes, curves: pd.DataFrame) -> None:
        charts.bands(axes, curves, colours)
        for n, curve in curves.groupby("n"):
            limits = curve[["simultaneous_lower", "simultaneous_upper"]].to_numpy()
            axes.plot(curve["time"], limits, color=colours[n], linewidth=0.6)
        axes.plot([], [], color=plotting.GREY, linewidth=0.6, label="simultaneous band")
        axes.set_ylim(0, 1.02)

    caption = "{} over the truth as n grows, for replicate 0. Shaded: pointwise 95% credible bands."
    simultaneous = " Thin lines: 95% credible bands that are simultaneous over the plotted times."
    survival_caption, hazard_panel = caption.format("Survival") + simultaneous, partial(charts.bands, colours=colours)
    return {
        **Chart(
            "survival", _SERIES, survival_panel, _series_title, "time t", "survival S(t)", survival_caption, True
        ).plots(survival),
        **Chart(
            "hazard",
            _SERIES,
            hazard_panel,
            _series_title,
            "time t",
            "hazard h(t)",
            caption.format("The hazard") + " The axis may cut off the widest.",
        ).plots(hazard),
    }


def _coverage(performance: pd.DataFrame, replicates: int) -> dict[str, Plot]:
    data = performance[(performance["metric"] == "coverage") & (performance["target"] == "survival")]
    data = charts.few_sizes(data, _SERIES)
    colours = charts.size_colours(data)

    def panel(axes: Axes, rows: pd.DataFrame) -> None:
        for n, line in rows.groupby("n"):
            look = plotting.series(list(colours).index(n)) | {"color": colours[n]}
            axes.plot(line["time"], line["estimate"], label=f"n = {n:,}", **look)
        charts.nominal_coverage(axes, replicates)
        axes.set(xlim=(0, None), ylim=(-0.04, 1.04))

    caption = (
        "How often the pointwise 95% credible interval for S(t) holds the truth. The theory proves no coverage, so "
        f"these are findings. With {replicates} replicates, an exact interval would fall in the grey range 95% of "
        "the time or more."
    )
    return Chart("coverage", _SERIES, panel, _series_title, "time t", "coverage of S(t)", caption, True).plots(data)


def _zip(rows: pd.DataFrame) -> dict[str, Plot]:
    def title(fits: pd.DataFrame) -> list[str]:
        name, censoring = _series_title(fits)
        return [name, f"{censoring}, n = {fits['n'].iloc[0]:,}"]

    largest = rows[rows["n"] == rows.groupby(_SERIES)["n"].transform("max")]
    caption = f"Zip plots for the restricted mean at the largest n. {charts.ZIP_CAPTION}"
    chart = Chart(
        "zip",
        _SERIES,
        charts.zip_plot,
        title,
        "error in the restricted mean",
        "centile of |z|",
        caption,
        True,
    )
    return chart.plots(estimates(largest, "restricted_mean", [*KEYS, "time"]))


def _paired(paired: pd.DataFrame, censorings: list[Any]) -> dict[str, Plot]:
    data = paired[paired["metric"] == "estimate_distance"]
    references = sorted(set(data["versus"]))

    def panel(axes: Axes, rows: pd.DataFrame) -> None:
        for (_, _, versus), line in rows.groupby(["censoring", "scheme", "versus"]):
            look = plotting.series(references.index(versus)) | _censoring_look(line, censorings)
            text = f"against {plotting.plain(versus)}, {censoring_text(line.iloc[0])}"
            charts.against_n(axes, line, 0.06 * references.index(versus), label=text, **look)
        axes.axhline(0, **plotting.THEORY)
        plotting.size_axis(axes, rows["n"])

    caption = (
        "sup |S - S0| of the posterior mean, less that of each competitor on the same data sets. Below zero, the "
        f"posterior mean is the closer. {_WINDOW} {ERROR_BARS}"
    )
    return Chart("paired", _PAIR, panel, _pair_title, _SIZE, "difference in sup error", caption).plots(data)
