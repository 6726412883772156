"""Kinds of panel that several experiments draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from bnpsim import plotting
from bnpsim.experiments import tables
from bnpsim.experiments.contract import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ERROR_BARS = "Bars are 1.96 Monte Carlo standard errors."
ZIP_CAPTION = (
    "Each line is one replicate's 95% interval less the true value. The lines are ranked by the error in standard "
    "errors, so with right coverage only those above the dotted line miss zero."
)
BAND_PARTS = ["estimate", "lower", "upper"]


@dataclass(frozen=True)
class Chart:
    """A figure with a panel for each value of `by`. `draw` fills a panel from its rows."""

    name: str
    by: Sequence[str]
    draw: Callable[[Axes, pd.DataFrame], None]
    title: Callable[[pd.DataFrame], Sequence[str]]
    x: str
    y: str
    caption: str
    sharey: bool = False
    sharex: bool = False
    columns: int | None = None

    def plots(self, data: pd.DataFrame) -> dict[str, Plot]:
        """As many pages as the panels need, and none for no data."""
        groups = [group for _, group in data.groupby(list(self.by))]
        result = {}
        for name, page in plotting.pages(self.name, groups).items():
            figure, panels = plotting.panels(
                len(page), self.columns and min(self.columns, 5), sharex=self.sharex, sharey=self.sharey
            )
            for axes, group in zip(panels, page, strict=True):
                self.draw(axes, group)
                plotting.title(axes, *self.title(group))
            plotting.label(figure, self.x, self.y)
            plotting.legend(figure)
            result[name] = Plot(figure, self.caption, pd.concat(page, ignore_index=True))
        return result


def censoring_text(row: Any) -> str:
    if row.scheme == "none":
        return "uncensored"
    scheme = "" if row.scheme == "exponential" else f" ({row.scheme.replace('_', ' ')})"
    return f"{100 * row.censoring:.3g}% censored{scheme}"


def against_n(axes: Axes, rows: pd.DataFrame, nudge: float = 0.0, **look: Any) -> None:
    """`nudge` moves a line sideways by that share of n, so that its bars do not hide another's."""
    rows = rows.sort_values("n")
    plotting.with_errors(axes, rows["n"] * (1 + nudge), rows["estimate"], rows["mcse"], **look)


def log_y_axis(axes: Axes) -> None:
    from matplotlib.ticker import LogLocator, NullLocator

    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(
        LogLocator(subs=(1,) if high > 300 * low else (1, 3) if high > 10 * low else (1, 2, 5))
    )
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")


def few_sizes(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The smallest, middle and largest n of each panel."""
    rank = rows.groupby(list(by))["n"].rank(method="dense")
    count = rows.groupby(list(by))["n"].transform("nunique")
    return rows[(rank == 1) | (rank == (count + 1) // 2) | (rank == count)]


def size_colours(rows: pd.DataFrame) -> dict[int, Any]:
    sizes = sorted(set(rows["n"]))
    return dict(zip(sizes, plotting.ordered_colours(len(sizes)), strict=True))


def curve_rows(rows: pd.DataFrame, name: str, keys: Sequence[str], parts: Sequence[str] = BAND_PARTS) -> pd.DataFrame:
    """The stored curves of replicate 0, with a column for each part."""
    columns = {f"{name}_{part}": part for part in parts}
    return tables.spread(rows, [*keys, "time", "true_value"], list(columns)).rename(columns=columns)


def bands(axes: Axes, curves: pd.DataFrame, colours: dict[int, Any], truth_label: str = "truth") -> None:
    """Pointwise bands for each n, over the truth."""
    for n, curve in curves.groupby("n"):
        look = {"color": colours[n], "linewidth": 0}
        axes.fill_between(curve["time"], curve["lower"], curve["upper"], alpha=0.45, label=f"n = {n:,}", **look)
    axes.plot(curve["time"], curve["true_value"], label=truth_label, **plotting.THEORY)
    # A wide band at small n would flatten the truth, and an unbounded truth the bands.
    top = max(1.7 * curve["true_value"].quantile(0.97), 1.1 * curve["upper"].quantile(0.9))
    axes.set(xlim=(0, None), ylim=(0, min(top, axes.get_ylim()[1])))


def nominal_coverage(axes: Axes, replicates: int) -> None:
    """0.95, and the range in which 95% of exactly right methods' estimates fall."""
    low, high = np.searchsorted(bdtr(np.arange(replicates + 1), replicates, 0.95), [0.025, 0.975]) / replicates
    axes.axhspan(low, high, color="#DDDDDD", alpha=0.7, linewidth=0, label="Monte Carlo range at 0.95")
    axes.axhline(0.95, label="nominal 0.95", **plotting.THEORY)


def zip_plot(axes: Axes, fits: pd.DataFrame) -> None:
    error = fits["estimate"] - fits["true_value"]
    height = 100 * ((error / fits["se"]).abs().rank(method="first", na_option="bottom") - 0.5) / len(fits)
    covered = tables.covers(fits)
    for value, text in ((1, "covers"), (0, "misses")):
        chosen = fits[covered == value]
        ends = chosen["lower"] - chosen["true_value"], chosen["upper"] - chosen["true_value"]
        look = {"color": plotting.COLOURS[1 - value], "linewidth": np.clip(50 / len(fits), 0.4, 2)}
        axes.hlines(height[covered == value], *ends, label=text, **look)
    axes.axvline(0, label="true value", **plotting.THEORY)
    axes.axhline(95, color=plotting.GREY, linestyle=":", linewidth=1)
    axes.set_ylim(0, 100)
    axes.locator_params(axis="x", nbins=4)
