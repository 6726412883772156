"""Each model's fit, and one figure of how much the choice of prior matters."""

import re
from collections.abc import Mapping

import pandas as pd

from bnpsim import datasets, plotting
from bnpsim.experiments.contract import Catalogue, Plot
from bnpsim.experiments.real_data.design import Settings
from bnpsim.experiments.real_data.summary import widen
from bnpsim.fitting.figure import SHADE, caption, draw_fit

METRICS = ("curves",)


def draw(
    settings: Settings, catalogue: Catalogue, tables: Mapping[str, pd.DataFrame], rows: pd.DataFrame
) -> dict[str, Plot]:
    curves = widen(rows, "curves", ["estimate", "lower", "upper"]).rename(columns={"quantity": "curve"})
    time_name, source = str(settings.time), f"Data: {settings.file}."
    if settings.dataset is not None:
        bundled = datasets.describe(settings.dataset)
        time_name, source = bundled.time, f"{bundled.about}. Data: {bundled.credit}."
    plots = {}
    for label, own in curves.groupby("model"):
        name = f"fit_{re.sub('[^a-z0-9]+', '_', str(label).lower()).strip('_')[:80]}"
        while name in plots:
            name += "_"
        figure = draw_fit(own, time_name, settings.level, title=str(label))
        plots[name] = Plot(figure, f"{source} Model: {label}. {caption(own, settings.level)}", own)
    if curves["model"].nunique() > 1:
        shown = curves[curves["curve"].isin(["survival", "kaplan_meier", "follow_up"])]
        for name, groups in plotting.pages(
            "sensitivity", list(shown.loc[shown["curve"] == "survival", "group"].unique())
        ).items():
            plots[name] = _sensitivity(shown[shown["group"].isin(groups)], time_name, source)
    return plots


def _sensitivity(curves: pd.DataFrame, time_name: str, source: str) -> Plot:
    figure, panels = plotting.panels(curves["group"].nunique(), sharex=True, sharey=True)
    for axes, (group, rows) in zip(panels, curves.groupby("group", sort=False), strict=True):
        for index, (label, mean) in enumerate(rows[rows["curve"] == "survival"].groupby("model")):
            marks, name = (0.04 * index, 0.25), plotting.plain(label)
            axes.plot(mean["time"], mean["estimate"], markevery=marks, label=name, **plotting.series(index))
        steps = rows[rows["curve"] == "kaplan_meier"].drop_duplicates("time")
        if len(steps):
            axes.step(steps["time"], steps["estimate"], where="post", color="black", lw=0.7, label="Kaplan-Meier")
        last = rows.loc[rows["curve"] == "follow_up", "time"].max()
        axes.axvspan(last, rows["time"].max(), **SHADE, label="Extrapolation")
        axes.set(ylim=(-0.02, 1.02), xmargin=0)
        plotting.title(axes, group)
    plotting.label(figure, plotting.plain(time_name), "Survival")
    plotting.legend(figure)
    text = (
        "Sensitivity to the prior: each model's posterior mean survival. Past the last observation the prior decides."
    )
    return Plot(figure, f"{source} {text}", curves)
