"""The figures of a regression experiment."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from bnpsim import plotting
from bnpsim.experiments import charts
from bnpsim.experiments.contract import Catalogue, Plot
from bnpsim.experiments.regression.design import KEYS, Settings
from bnpsim.experiments.tables import estimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCENARIO = ["truth", "censoring", "scheme", "covariate", "rounding"]
_MEASURES = {"bias": "bias", "rmse": "root mean squared error", "coverage": "coverage"}


def draw(
    settings: Settings, catalogue: Catalogue, tables: Mapping[str, pd.DataFrame], rows: pd.DataFrame
) -> dict[str, Plot]:
    measured = tables[""][tables[""]["metric"].isin(list(_MEASURES)) & (tables[""]["completed"] > 0)]
    scenarios = [group for _, group in measured.groupby(_SCENARIO)]
    models = sorted(set(measured["model"]))
    plots = {
        name: _performance(list(page), models, settings.replicates)
        for name, page in plotting.pages("performance", scenarios, 4).items()
    }
    fits = estimates(rows[rows["n"] == max(settings.n)], "coefficient", [*KEYS, "covariate"])
    caption = f"Zip plots for the coefficients at n = {max(settings.n):,}. {charts.ZIP_CAPTION}"

    def title(rows: pd.DataFrame) -> list[str]:
        return [f"{rows['model'].iloc[0]}, {_ties(rows)}", _population(rows)]

    axis_labels = "interval less the true coefficient", "centile of |z|"
    chart = charts.Chart(
        "zip",
        [*_SCENARIO, "model"],
        charts.zip_plot,
        title,
        *axis_labels,
        caption,
        sharey=True,
        sharex=True,
        columns=len(models),
    )
    return plots | chart.plots(fits)


def _ties(rows: pd.DataFrame) -> str:
    rounding = rows["rounding"].iloc[0]
    return f"rounded to {rounding:g}" if rounding else "no ties"


def _population(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    return f"{first['truth']}, {charts.censoring_text(first)}, β{first['covariate'][1:]} = {first['true_value']:g}"


def _performance(scenarios: list[pd.DataFrame], models: list[str], replicates: int) -> Plot:
    figure, panels = plotting.panels(3 * len(scenarios), columns=3, size=(2.9, 2.4), sharey="col")
    for row, scenario in enumerate(scenarios):
        for axes, metric in zip(panels[3 * row : 3 * row + 3], _MEASURES, strict=True):
            _measure(axes, scenario[scenario["metric"] == metric], models)
            axes.set(xlabel="sample size n", ylabel=_MEASURES[metric])
            plotting.title(axes, _ties(scenario), _population(scenario))
        panels[3 * row].axhline(0, **plotting.THEORY)
        charts.nominal_coverage(panels[3 * row + 2], replicates)
    charts.log_y_axis(panels[1])
    panels[2].set_ylim(max(-0.04, panels[2].get_ylim()[0]), 1.02)
    plotting.legend(figure)
    caption = (
        "The posterior mean and equal-tailed interval of each coefficient, beside Cox's estimate and Wald interval "
        f"with Efron's and Breslow's rules for ties, which agree when there are none. {charts.ERROR_BARS}"
    )
    return Plot(figure, caption, pd.concat(scenarios, ignore_index=True))


def _measure(axes: Axes, rows: pd.DataFrame, models: list[str]) -> None:
    for model, line in rows.groupby("model"):
        index = models.index(model)
        nudge = 0.06 * (index - (len(models) - 1) / 2)
        charts.against_n(axes, line, nudge, label=plotting.plain(model), **plotting.series(index))
    plotting.size_axis(axes, rows["n"])
