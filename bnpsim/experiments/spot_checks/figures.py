import numpy as np
import pandas as pd

from bnpsim import plotting
from bnpsim.experiments.charts import ERROR_BARS
from bnpsim.experiments.contract import Catalogue, Plot
from bnpsim.experiments.spot_checks.design import Settings

METRICS = ()
# For each check that follows a trend: its axes, and its caption.
_TRENDS: dict[str, tuple[dict, str]] = {
    "short_time": (
        {"xlabel": "time $t$", "ylabel": r"share of paths above $10\,s^r$ on $[t/1024,\ t]$"},
        "Short-time behaviour of the random measure. As t falls, every path of mu(0, s] stays above a multiple of "
        "s^r if r > 1/sigma, and none does if r < 1/sigma, or for any r at sigma = 0.",
    ),
    "kaplan_meier_limit": (
        {"xlabel": "sample size $n$", "ylabel": r"$\sqrt{n}\,\times$ largest distance", "yscale": "log"},
        "The distance between the Susarla-Van Ryzin and Kaplan-Meier estimates on [0, 1], in units of the "
        "sampling error's order. It vanishes, so the two have one limit law.",
    ),
    "cox_comparison": (
        {"xlabel": "sample size $n$", "ylabel": "distance from Cox, in standard errors", "ylim": (0, None)},
        "The mean distance between the posterior mean under the limit (5.9) and Cox's estimate. They draw together "
        "for a centred covariate. A shift of the covariate leaves Cox's estimate alone, and moves the posterior.",
    ),
}


def draw(
    settings: Settings, catalogue: Catalogue, tables: dict[str, pd.DataFrame], rows: pd.DataFrame
) -> dict[str, Plot]:
    table = tables[""]
    trends = table[table["x"].notna()].groupby("check")
    plots = {str(check): _trend(data, *_TRENDS[str(check)]) for check, data in trends}
    equalities = table[(table["stated_low"] == table["stated_high"]) & (table["mcse"] > 0)]
    return plots | ({"agreement": _agreement(equalities)} if len(equalities) else {})


def _trend(data: pd.DataFrame, axis_settings: dict, caption: str) -> Plot:
    figure, (axes,) = plotting.panels()
    for index, (case, line) in enumerate(data.groupby("case")):
        label = str(case).replace("sigma", r"$\sigma$")
        # Open markers of growing size, since several lines may coincide.
        look = plotting.series(index) | {"label": label, "fillstyle": "none", "markersize": 4 + 1.2 * index}
        plotting.with_errors(axes, line["x"], line["estimate"], line["mcse"], **look)
    for bound in data.loc[data["metric"] == "mean", "stated_high"].dropna():
        axes.axhline(bound, label="the claim's bound at the largest n", **plotting.THEORY)
    axes.set(xscale="log", **axis_settings)
    plotting.legend(figure)
    return Plot(figure, f"{caption} {ERROR_BARS}", data)


def _agreement(data: pd.DataFrame) -> Plot:
    data = data.assign(
        stated_z=(data["estimate"] - data["stated_low"]) / data["mcse"],
        printed_z=(data["estimate"] - data["printed_low"]) / data["mcse"],
    )
    figure, (axes,) = plotting.panels(size=(7.2, 0.9 + 0.16 * len(data)))
    position = -np.arange(len(data))
    axes.axvspan(-1.96, 1.96, color="#DADADA", linewidth=0, label="95% of Monte Carlo error")
    axes.axvline(0, **plotting.THEORY)
    for index, (column, label) in enumerate({"stated_z": "our formula", "printed_z": "as printed"}.items()):
        look = plotting.series(index)
        axes.plot(data[column], position, look["marker"], color=look["color"], markersize=4, label=label)
    names = [plotting.plain(f"{row.check.replace('_', ' ')}: {row.case}") for row in data.itertuples()]
    axes.set_yticks(position, names, fontsize=7)
    axes.set_xscale("symlog", linthresh=3, linscale=1.5)
    ticks = [-300, -30, -3, 0, 3, 30, 300]
    axes.set_xticks(ticks, [f"{tick}".replace("-", "\N{MINUS SIGN}") for tick in ticks])
    reach = 2 * max(300, data[["stated_z", "printed_z"]].abs().max(axis=None))
    axes.set_xlim(-reach, reach)
    axes.set_xticks([], minor=True)
    axes.set(xlabel="(simulated \N{MINUS SIGN} formula) / standard error", ylabel="check", ylim=(-len(data), 1))
    plotting.legend(figure)
    caption = (
        "Each simulated number against our formula for it and, where the papers print another, against theirs, in "
        "Monte Carlo standard errors. The axis is linear up to 3 and logarithmic beyond."
    )
    return Plot(figure, caption, data)
