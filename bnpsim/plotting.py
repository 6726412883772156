"""The look that all figures share. Nothing here uses pyplot or changes Matplotlib's global settings."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


# Okabe and Ito's palette for colour-blind readers, less the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
LINES = ("-", "--", ":", "-.")
GREY = "#6E6E6E"
# Keywords for a line that theory or the truth gives.
THEORY: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.0, "zorder": 4}
PANELS_PER_PAGE = 20


def series(index: int) -> dict[str, Any]:
    """Keywords for the index-th line. Markers differ as well as colours, so that it survives printing in grey."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": LINES[index // len(COLOURS) % len(LINES)],
        "markersize": 3.5,
        "linewidth": 1.2,
    }


def ordered_colours(count: int) -> list[Any]:
    """Light to dark, for an ordered key such as the sample size."""
    from matplotlib import colormaps

    return list(colormaps["viridis"](np.linspace(0.8, 0.1, count) if count != 1 else [0.3]))


def panels(
    count: int = 1, columns: int | None = None, size: tuple[float, float] | None = None, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` styled panels, row by row, each of `size` inches. `sharing` goes to `subplots`."""
    from matplotlib.figure import Figure

    columns = min(count, columns or (count if count <= 3 else min(4, math.ceil(math.sqrt(count)))))
    rows = math.ceil(count / columns)
    width, height = size or {1: (5.0, 3.4), 2: (3.5, 2.8)}.get(columns, (2.5, 2.1 if rows > 1 else 2.7))
    figure = Figure(figsize=(width * columns, height * rows + 0.4), dpi=150, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
    for index in range(count, len(axes)):
        axes[index].remove()
        axes[index - columns].tick_params(labelbottom=True)
    for panel in axes[:count]:
        style(panel)
    return figure, axes[:count]


def style(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(which="both", labelsize=8)
    axes.grid(color="#E8E8E8", linewidth=0.5)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_fontsize(9)
        axis.get_offset_text().set_fontsize(8)


def plain(text: object) -> str:
    """A user's name as it is written: Matplotlib would read $...$ as mathematics, and hide a label like _this."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def title(axes: Axes, *lines: object) -> None:
    """A title of plain text, wrapped to the panel's width."""
    figure: Any = axes.figure
    spec: Any = axes.get_subplotspec()
    characters = int(13.5 * figure.get_figwidth() / spec.get_gridspec().ncols)
    wrapped = "\n".join(textwrap.fill(plain(line), characters) for line in lines)
    # A fixed height spares Matplotlib a slow search for one.
    axes.set_title(wrapped, fontsize=8.5, loc="left", y=1.0)


def label(figure: Figure, x: str, y: str) -> None:
    """Label the outer axes of a grid of panels."""
    specs: list[Any] = [axes.get_subplotspec() for axes in figure.axes]
    columns = specs[0].get_gridspec().ncols
    for index, axes in enumerate(figure.axes):
        axes.set_xlabel(x if index + columns >= len(specs) else "")
        axes.set_ylabel(y if index % columns == 0 else "")


def legend(figure: Figure) -> None:
    """One legend below all panels, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= {text: handle for text, handle in zip(labels, handles, strict=True) if text not in entries}
    if entries:
        # Inches for each entry, widest first, so that any choice of columns fits.
        widths = np.sort([0.55 + 0.06 * len(text) for text in entries])[::-1]
        rows = math.ceil(len(entries) / max(1, int(np.sum(widths.cumsum() < figure.get_figwidth()))))
        columns = math.ceil(len(entries) / rows)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, fontsize=8, frameon=False)


def with_errors(axes: Axes, x: ArrayLike, estimate: ArrayLike, mcse: ArrayLike, **look: Any) -> None:
    """Estimates joined by a line, with bars of 1.96 Monte Carlo standard errors."""
    axes.errorbar(x, estimate, 1.96 * np.asarray(mcse, dtype=float), elinewidth=0.8, **look)


def size_axis(axes: Axes, sizes: Iterable[float]) -> None:
    """A logarithmic x axis with ticks at the sample sizes, or at every other one if there are many."""
    distinct = sorted(set(sizes))
    ticks = distinct[:: math.ceil(len(distinct) / 5)]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{size / 1000:g}k" if size >= 1000 and size % 100 == 0 else f"{size:g}" for size in ticks])
    axes.set_xticks([], minor=True)


def pages[Item](name: str, items: Sequence[Item], per_page: int = PANELS_PER_PAGE) -> dict[str, Sequence[Item]]:
    """Split a figure's panels evenly over pages called name, name_2, and so on."""
    count = math.ceil(len(items) / per_page)
    size = math.ceil(len(items) / max(count, 1))
    return {f"{name}_{page + 1}" if page else name: items[page * size : (page + 1) * size] for page in range(count)}
