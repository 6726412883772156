from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bnpsim import plotting
from bnpsim.experiments.charts import ERROR_BARS
from bnpsim.experiments.clt.design import Settings
from bnpsim.experiments.contract import Catalogue, Plot
from bnpsim.theory import FUNCTIONALS

METRICS = ("quantile", "density", "mean_over_prior_mean")
_HEADINGS = {
    "cumulative_hazard": "cumulative hazard $H(T)$",
    "path_second_moment": "path-second moment $M(T)$",
    "path_variance": "path-variance $V(T)$",
    "mean": "mean of $H(T)$",
    "variance": "variance of $H(T)$",
}
_ROWS_PER_PAGE = 6
_PANEL = (2.45, 1.5)
_EXACT: dict[str, Any] = {"color": plotting.GREY, "linewidth": 1.0, "zorder": 1}
_HORIZON = "horizon $T$"
_NO_LIMIT = "Under the exponential kernel M and V have no Gaussian limit, and are standardized by exact prior moments."

Setting = tuple[str, str]  # a truth and a model


def draw(
    settings: Settings, catalogue: Catalogue, tables: dict[str, pd.DataFrame], rows: pd.DataFrame
) -> dict[str, Plot]:
    moments = tables["moments"][tables["moments"]["failed"] == 0]
    if moments.empty:
        return {}
    curves = rows.drop(columns=["replicate", "status", "message"], errors="ignore").rename(
        columns={"value": "estimate"}
    )
    by_metric = dict(tuple(pd.concat([moments, curves], ignore_index=True).groupby("metric")))
    paths = [by_metric[metric] for metric in ("mean_over_prior_mean", "largest_observation") if metric in by_metric]
    printed = moments[moments["metric"].isin(["mean", "variance"]) & moments["printed"].notna()]
    densities, quantiles = by_metric["density"], by_metric["quantile"]
    gaussian = quantiles["standardized_by"] == "limit"
    figures: dict[str, tuple[Callable[[pd.DataFrame], Plot], pd.DataFrame]] = {
        "variance_ratio": (_variance_ratio, by_metric["variance"]),
        "variance": (_variance, by_metric["variance"]),
        "qq": (_qq, pd.concat([_largest_sample(quantiles[gaussian]), _smallest_sample(quantiles[~gaussian])])),
        "prior_and_posterior": (_prior_and_posterior, densities[densities["functional"] == "cumulative_hazard"]),
        "mean_path": (_mean_path, pd.concat(paths) if paths else moments.iloc[:0]),
        "printed": (_printed, _smallest_sample(printed)),
    }
    plots = {}
    for name, (plot, frame) in figures.items():
        for page, shown in plotting.pages(name, _settings(frame), _ROWS_PER_PAGE).items():
            data = frame[pd.MultiIndex.from_frame(frame[["truth", "model"]]).isin(shown)]
            keys = [key for key in ("truth", "model", "n", "functional", "horizon", "z") if key in data]
            plots[page] = plot(data.sort_values(keys, ignore_index=True).dropna(axis=1, how="all"))
    return plots


def _variance_ratio(data: pd.DataFrame) -> Plot:
    stated = data.get("limit", data["exact"]).fillna(data["exact"])
    data = data.assign(
        ratio=data["estimate"] / stated, ratio_mcse=data["mcse"] / stated, expected=data["exact"] / stated
    )
    figure, panels = _grid(data, "functional", FUNCTIONALS, sharex=True)
    for axes, part in panels:
        _line(axes, part, "expected", label="prior, exact", **_EXACT)
        for n, look, cell in _sample_sizes(part, data):
            shift = (data["horizon"].max() / data["horizon"].min()) ** (0.015 * n)
            plotting.with_errors(axes, cell["horizon"] * shift, cell["ratio"], cell["ratio_mcse"], **look)
        if _lacks_limit(part):
            _note(axes, "no Gaussian limit")
        else:
            axes.axhline(1, label="limit", **plotting.THEORY)
        axes.set(xscale="log", ylim=(0, max(1.3, axes.get_ylim()[1] * (1.15 if _lacks_limit(part) else 1))))
    caption = (
        "The variance of the draws over the variance that the limit theorem gives. Prior and posterior approach 1 "
        f"alike; the grey line is the prior's exact ratio. Points are set slightly apart. {ERROR_BARS}"
    )
    return _finish(figure, _HORIZON, "variance ratio", caption, data, _lacks_limit(data))


def _variance(data: pd.DataFrame) -> Plot:
    figure, panels = _grid(data, "functional", FUNCTIONALS, sharex=True)
    for axes, part in panels:
        if not _lacks_limit(part):
            _line(axes, part, "limit", label="limit", **plotting.THEORY)
        _line(axes, part, "exact", label="prior, exact", **_EXACT)
        for _, look, cell in _sample_sizes(part, data):
            plotting.with_errors(axes, cell["horizon"], cell["estimate"], cell["mcse"], **look | {"linestyle": ""})
        axes.set(xscale="log", yscale="log")
        axes.minorticks_off()
    caption = f"The variance of the draws against the horizon, with the theorem's line. {ERROR_BARS}"
    return _finish(figure, _HORIZON, "variance", caption, data)


def _qq(data: pd.DataFrame) -> Plot:
    figure, panels = _grid(data, "functional", FUNCTIONALS, sharex=True)
    horizons = _spread(data["horizon"], 4)
    data = data[data["horizon"].isin(horizons)]
    for axes, part in panels:
        axes.axline((0, 0), slope=1, label="standard normal", **plotting.THEORY)
        for index, (horizon, colour) in enumerate(zip(horizons, plotting.ordered_colours(len(horizons)), strict=True)):
            cell = part[part["horizon"] == horizon]
            look = plotting.series(index) | {"color": colour, "markersize": 2.5, "linewidth": 0.8}
            plotting.with_errors(axes, cell["z"], cell["estimate"], cell["mcse"], label=_at(horizon), **look)
        if (part["standardized_by"] == "exact").any():
            _note(axes, f"no Gaussian limit; n = {_sizes(part)}")
            axes.set_ylim(-3.5, max(5, 1.15 * axes.get_ylim()[1]))
        else:
            axes.set(ylim=(-3.5, 5), yticks=[-2, 0, 2, 4])
    sizes = _sizes(data[data["standardized_by"] == "limit"])
    caption = (
        f"Quantiles of the draws given n = {sizes} observations, standardized by the theorem's constants, against "
        f"the normal's. Points beyond the axes are left out. {ERROR_BARS}"
    )
    lacking = (data["standardized_by"] == "exact").any()
    return _finish(figure, "normal quantile", "quantile of $z$", caption, data, bool(lacking))


def _prior_and_posterior(data: pd.DataFrame) -> Plot:
    horizons = _spread(data["horizon"], 3)
    data = data[data["horizon"].isin(horizons)]
    figure, panels = _grid(data, "horizon", horizons, sharex=True)
    z = np.linspace(-5, 5, 101)
    for axes, part in panels:
        axes.plot(z, np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), label="standard normal", **plotting.THEORY)
        for _, look, cell in _sample_sizes(part, data):
            axes.plot(cell["z"], cell["estimate"], **look | {"markersize": 2.2, "linewidth": 0.9})
            _error_band(axes, cell, "z", color=look["color"], alpha=0.2)
        axes.set_ylim(bottom=0)
    caption = (
        "The density of H(T), standardized by the theorem's constants, under the prior and the posteriors. They "
        "differ at short horizons and share the limit. Bands are 1.96 Monte Carlo standard errors."
    )
    return _finish(figure, "standardized $H(T)$", "density", caption, data)


def _mean_path(data: pd.DataFrame) -> Plot:
    settings = _settings(data)
    figure, panels = plotting.panels(len(settings), 2 if len(settings) in (2, 4) else 3, sharex=True)
    for axes, setting in zip(panels, settings, strict=True):
        plotting.title(axes, _name(setting, settings))
        axes.axhline(1, label="prior (n = 0)", **plotting.THEORY)
        for _, look, cell in _sample_sizes(_of(data, setting), data):
            path, largest = cell[cell["metric"] != "largest_observation"], cell[cell["metric"] == "largest_observation"]
            axes.plot(path["horizon"], path["estimate"], markevery=4, **look)
            _error_band(axes, path, "horizon", color=look["color"], alpha=0.25)
            axes.axvline(largest["estimate"].iloc[0], color=look["color"], linestyle=":", linewidth=1.0)
        axes.plot([], [], ":", color=plotting.GREY, label="largest observation")
        axes.set_xscale("log")
    caption = (
        "The posterior mean of H(t) over its prior mean. Past the largest observation the prior takes over, and "
        "the ratio returns to 1. Bands are 1.96 Monte Carlo standard errors."
    )
    return _finish(figure, "time $t$", r"$E[H(t) \mid \mathrm{data}] \,/\, E\,H(t)$", caption, data)


def _printed(data: pd.DataFrame) -> Plot:
    figure, panels = _grid(data, "metric", ["mean", "variance"], sharex=True)
    for axes, part in panels:
        axes.axhline(1, label="agreement", **plotting.THEORY)
        for index, (source, name) in enumerate({"limit": "corrected", "printed": "as printed"}.items()):
            look = plotting.series(index) | {"label": name} | ({"fillstyle": "none", "markersize": 6} if index else {})
            plotting.with_errors(
                axes, part["horizon"], part["estimate"] / part[source], part["mcse"] / part[source], **look
            )
        axes.set_xscale("log")
        if axes.get_ylim()[1] > 10:
            axes.set_yscale("log")
        else:
            axes.set_ylim(0, max(1.3, axes.get_ylim()[1]))
    caption = (
        f"The simulated mean and variance of H(T) at n = {_sizes(data)}, over the values that the linear theorems "
        f"give with the slides' printed constants and with the corrected ones. The right ones tend to 1. {ERROR_BARS}"
    )
    return _finish(figure, _HORIZON, "simulated / stated", caption, data)


def _settings(data: pd.DataFrame) -> list[Setting]:
    return sorted(set(zip(data["truth"], data["model"], strict=True)))


def _of(data: pd.DataFrame, setting: Setting) -> pd.DataFrame:
    return data[(data["truth"] == setting[0]) & (data["model"] == setting[1])]


def _name(setting: Setting, settings: Sequence[Setting]) -> str:
    truth, model = setting
    return model if len({truth for truth, _ in settings}) == 1 else f"{model}, {truth}"


def _at(horizon: float) -> str:
    mantissa, _, power = f"{horizon:.5g}".partition("e")
    if not power:
        return f"$T$ = {mantissa}"
    return "$T = " + ("" if mantissa == "1" else rf"{mantissa} \times ") + f"10^{{{int(power)}}}$"


def _grid(data: pd.DataFrame, key: str, columns: Sequence[Any], **sharing: Any) -> tuple[Any, list[Any]]:
    """A row of panels for each setting, and a column for each value of the key, with each panel's data."""
    settings = _settings(data)
    size = (_PANEL[0] * (1.3 if len(columns) < 3 else 1), _PANEL[1] * (1.4 if len(settings) < 3 else 1))
    figure, axes = plotting.panels(len(settings) * len(columns), len(columns), size, **sharing)
    panels = []
    for row, setting in enumerate(settings):
        part = _of(data, setting)
        for column, value in enumerate(columns):
            panel = axes[row * len(columns) + column]
            if row == 0:
                heading = _at(value) if key == "horizon" else _HEADINGS[value]
                panel.set_title(f"{heading}\n", fontsize=9.5, y=1.0, linespacing=1.5)
            if column == 0:
                panel.set_title(plotting.plain(_name(setting, settings)), fontsize=8.5, loc="left", y=1.0)
            panels.append((panel, part[part[key] == value]))
    return figure, panels


def _sample_sizes(part: pd.DataFrame, data: pd.DataFrame) -> Iterator[tuple[int, dict[str, Any], pd.DataFrame]]:
    """The position, the look and the rows of each n in a panel. The prior always has the first colour."""
    sizes = sorted({0, *data["n"]})
    for n, cell in part.groupby("n"):
        index = sizes.index(n)
        yield index, plotting.series(index) | {"label": f"n = {n:,.0f}" if n else "prior (n = 0)"}, cell


def _sizes(data: pd.DataFrame) -> str:
    return ", ".join(f"{n:.0f}" for n in np.unique(data["n"]))


def _note(axes: Any, text: str) -> None:
    axes.text(0.04, 0.97, text, transform=axes.transAxes, va="top", fontsize=8, style="italic")


def _line(axes: Any, part: pd.DataFrame, column: str, **look: Any) -> None:
    points = part.drop_duplicates("horizon")
    axes.plot(points["horizon"], points[column], **look)


def _error_band(axes: Any, rows: pd.DataFrame, x: str, **look: Any) -> None:
    margin = 1.96 * rows["mcse"]
    axes.fill_between(rows[x], rows["estimate"] - margin, rows["estimate"] + margin, linewidth=0, **look)


def _spread(horizons: pd.Series, most: int) -> list[float]:
    distinct = np.unique(horizons)
    return np.unique(distinct[np.linspace(0, len(distinct) - 1, most).round().astype(int)]).tolist()


def _lacks_limit(data: pd.DataFrame) -> bool:
    return "limit" not in data or bool(data["limit"].isna().any())


def _largest_sample(data: pd.DataFrame) -> pd.DataFrame:
    return data[data["n"] == data.groupby(["truth", "model"])["n"].transform("max")]


def _smallest_sample(data: pd.DataFrame) -> pd.DataFrame:
    return data[data["n"] == data.groupby(["truth", "model"])["n"].transform("min")]


def _finish(figure: Any, x: str, y: str, caption: str, data: pd.DataFrame, lacks_limit: bool = False) -> Plot:
    plotting.label(figure, x, y)
    plotting.legend(figure)
    return Plot(figure, f"{caption} {_NO_LIMIT}" if lacks_limit else caption, data)
