"""The figure of a fit: survival over Kaplan-Meier, the numbers at risk, and the hazard."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bnpsim.plotting import COLOURS, LINES, plain, style

SHADE: dict[str, Any] = {"color": "#E9E9E9", "linewidth": 0, "zorder": 0}
_MOST_BANDS = 4
_LABEL_WIDTH = 28


def draw_fit(curves: pd.DataFrame, time_name: str, level: float, title: str = "") -> Figure:
    """`curves` is the table that `fitting.curves.curves` makes."""
    parts_of = {str(label): dict(list(rows.groupby("curve"))) for label, rows in curves.groupby("group", sort=False)}
    groups = {label: parts for label, parts in parts_of.items() if "survival" in parts}
    cohorts = {label: parts for label, parts in parts_of.items() if "at_risk" in parts}
    colours = dict.fromkeys(cohorts, "black") | {label: _colour(index) for index, label in enumerate(groups)}
    risk_height = 0.17 * len(cohorts) + 0.05
    figure = Figure(figsize=(6.6, 6.2 + risk_height + 0.08 * len(groups)), dpi=150, layout="constrained")
    survival, risk, hazard = figure.subplots(3, sharex=True, height_ratios=[3.0, risk_height, 1.9])
    rate = "hazard" if (curves["curve"] == "hazard").any() else "cumulative_hazard"
    banded = len(groups) <= _MOST_BANDS
    for index, parts in enumerate(groups.values()):
        _draw_posterior(survival, parts, "survival", index, banded)
        _draw_posterior(hazard, parts, rate, index, banded)
    for label, parts in cohorts.items():
        _draw_kaplan_meier(survival, parts, colours[label])
    _draw_at_risk(risk, cohorts, colours)

    times = curves.loc[curves["curve"] == "survival", "time"]
    start, last = times.min(), curves.loc[curves["curve"] == "follow_up", "time"].max()
    for axes in (survival, hazard):
        style(axes)
        axes.axvspan(last, times.max(), **SHADE)
        for gap in curves[curves["curve"] == "gap"].drop_duplicates(["lower", "upper"]).head(100).itertuples():
            axes.axvspan(gap.lower, gap.upper, **SHADE)
    given = f", given alive at {start:g}" if start else ""
    survival.set(
        ylim=_survival_limits(curves), ylabel=f"Survival{given}", xlim=(start - 0.01 * (last - start), times.max())
    )
    survival.set_xticks(np.unique(curves.loc[curves["curve"] == "at_risk", "time"]))
    survival.tick_params(labelbottom=True)
    survival.set_title(textwrap.fill(plain(title), 90), fontsize=9, loc="left")
    hazard.set(ylim=(0, _top(groups, rate)), ylabel=rate.replace("_", " ").capitalize(), xlabel=plain(time_name))
    _draw_legend(figure, list(groups), level if banded else None)
    return figure


def caption(curves: pd.DataFrame, level: float) -> str:
    rate = "hazard rate" if (curves["curve"] == "hazard").any() else "cumulative hazard"
    arms = (curves["curve"] == "follow_up").sum()
    bands = f", with pointwise {100 * level:g}% credible bands" if arms <= _MOST_BANDS else ""
    return (
        f"Posterior mean survival (top) and {rate} (bottom){bands}. Thin steps are Kaplan-Meier estimates, with "
        "ticks at censored times. A curve is dashed past its last observation, and grey marks times with nobody at "
        "risk: there the fit rests on the prior."
    )


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _line(index: int) -> dict[str, Any]:
    # Dashes are kept for extrapolation.
    styles = [line for line in LINES if line != "--"]
    return {"color": _colour(index), "linewidth": 1.6, "linestyle": styles[index // len(COLOURS) % len(styles)]}


def _draw_posterior(axes: Axes, parts: dict[Any, pd.DataFrame], name: str, index: int, banded: bool) -> None:
    rows, last = parts[name], parts["follow_up"]["time"].iloc[0]
    seen, beyond = rows[rows["time"] <= last], rows[rows["time"] >= last]
    axes.plot(seen["time"], seen["estimate"], **_line(index), zorder=3)
    axes.plot(beyond["time"], beyond["estimate"], "--", color=_colour(index), linewidth=1.2, zorder=3)
    if banded:
        for part, alpha in ((seen, 0.18), (beyond, 0.08)):
            axes.fill_between(part["time"], part["lower"], part["upper"], color=_colour(index), alpha=alpha, lw=0)


def _draw_kaplan_meier(axes: Axes, parts: dict[Any, pd.DataFrame], colour: str) -> None:
    look: dict[str, Any] = {"color": tuple(0.6 * np.array(to_rgb(colour))), "zorder": 4}
    axes.step(parts["kaplan_meier"]["time"], parts["kaplan_meier"]["estimate"], where="post", linewidth=0.7, **look)
    if "censored" in parts:
        axes.plot(parts["censored"]["time"], parts["censored"]["estimate"], "|", markersize=4, mew=0.7, **look)


def _draw_at_risk(axes: Axes, groups: dict[str, dict[Any, pd.DataFrame]], colours: dict[str, str]) -> None:
    for index, (label, parts) in enumerate(groups.items()):
        for row in parts["at_risk"].itertuples():
            axes.text(row.time, index, f"{row.estimate:,.0f}", ha="center", va="center", size=8, color=colours[label])
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_yticks(range(len(groups)), [_short(label, 16) for label in groups])
    axes.tick_params(length=0, labelsize=8, labelbottom=False, pad=20)
    axes.spines[:].set_visible(False)
    axes.set_title("Number at risk", fontsize=8, loc="left", pad=2)


def _survival_limits(curves: pd.DataFrame) -> tuple[float, float]:
    """From 0, unless events are so rare that the curves would hug the top."""
    drop = 1 - curves.loc[curves["curve"].isin(["survival", "kaplan_meier"]), ["estimate", "lower"]].min().min()
    return (1 - 1.05 * drop, 1 + 0.02 * drop) if 0 < drop < 0.25 else (-0.02, 1.02)


def _top(groups: dict[str, dict[Any, pd.DataFrame]], rate: str) -> float:
    """High enough for the curves while there are data, but not for a spike at the start or a band's flare."""
    tops = []
    for parts in groups.values():
        times, last = parts[rate]["time"], parts["follow_up"]["time"].iloc[0]
        seen = parts[rate][(times > times.min() + 0.005 * (last - times.min())) & (times < last)]
        mean, upper = (seen[column][np.isfinite(seen[column])].max() for column in ("estimate", "upper"))
        tops.append(np.fmin(1.05 * upper, 2.6 * mean))
    return float(np.fmax.reduce([*tops, 0.0])) or 1.0


def _short(label: str, width: int) -> str:
    line = "".join(letter if letter.isprintable() else " " for letter in label)
    return plain(line if len(line) <= width else f"{line[: width // 2]}…{line[1 - width // 2 :]}")


def _draw_legend(figure: Figure, labels: list[str], level: float | None) -> None:
    handles: list[Any] = [
        Line2D([], [], **_line(index), label=_short(label, _LABEL_WIDTH) or "Posterior mean")
        for index, label in enumerate(labels)
    ]
    if level:
        handles.append(Patch(color=_colour(0), alpha=0.2, linewidth=0, label=f"Pointwise {100 * level:g}% band"))
    handles.append(Line2D([], [], color="black", linewidth=0.7, label="Kaplan-Meier"))
    handles.append(Patch(**SHADE, label="Extrapolation"))
    columns = 5 if max(map(len, labels)) < 10 and len(labels) > 1 else 3 if len(labels) > 1 else 4
    figure.legend(handles=handles, loc="outside lower center", ncols=columns, fontsize=8, frameon=False)
