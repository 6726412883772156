from typing import Any

import numpy as np
import pandas as pd

from bnpsim import plotting
from bnpsim.experiments.calibration import uniformity
from bnpsim.experiments.calibration.design import Settings
from bnpsim.experiments.calibration.summary import CELL_KEYS, KEYS, rank_counts
from bnpsim.experiments.contract import Catalogue, Plot

METRICS = ("rank",)
_FALSE_ALARMS = 0.05
_CAPTION = (
    "Simulation-based calibration: the ECDF of the true value's rank among posterior draws, less the uniform one, "
    "for each test quantity. The grey band is simultaneous over ranks and over a panel's curves: a right sampler "
    "leaves it in at most 1 panel in 20. A hump or a dip shows bias, and an S shape a wrong spread."
)


def draw(
    settings: Settings, catalogue: Catalogue, tables: dict[str, pd.DataFrame], rows: pd.DataFrame
) -> dict[str, Plot]:
    cells: dict[tuple[Any, ...], dict[str, np.ndarray]] = {}
    for (*cell, quantity), counts in rank_counts(rows):
        cells.setdefault(tuple(cell), {})[quantity] = counts
    curves = [_differences(cell, quantities) for cell, quantities in cells.items()]
    return {name: _plot(pd.concat(shown)) for name, shown in plotting.pages("ecdf", curves, 16).items()}


def _differences(cell: tuple[Any, ...], quantities: dict[str, np.ndarray]) -> pd.DataFrame:
    curves = []
    for quantity, counts in quantities.items():
        replicates, uniform = int(counts.sum()), np.linspace(0, 1, len(counts) + 1)
        lower, upper = uniformity.band(replicates, len(counts), 1 - _FALSE_ALARMS / len(quantities))
        steps = {"difference": np.cumsum(counts)[:-1] / replicates, "lower": lower, "upper": upper}
        columns = {name: np.concatenate([[0], values, [1]]) - uniform for name, values in steps.items()}
        keys = dict(zip(KEYS, (*cell, quantity), strict=True))
        curves.append(pd.DataFrame(keys | {"replicates": replicates, "rank": uniform} | columns))
    return pd.concat(curves)


def _plot(data: pd.DataFrame) -> Plot:
    cells = data.groupby(CELL_KEYS)
    kinds = list(dict.fromkeys(["survival", "log likelihood", "hazard", *sorted(map(_kind, set(data["quantity"])))]))
    figure, panels = plotting.panels(len(cells), sharex=True)
    for axes, ((model, n), cell) in zip(panels, cells, strict=True):
        plotting.title(axes, model, f"n = {n}, {cell['replicates'].iloc[0]} replicates")
        limits = cell.drop_duplicates("rank")
        band: dict[str, Any] = {"color": "#DADADA", "linewidth": 0, "label": "95% simultaneous band"}
        axes.fill_between(limits["rank"], limits["lower"], limits["upper"], **band)
        axes.axhline(0, **plotting.THEORY)
        for quantity, curve in cell.groupby("quantity"):
            look = plotting.series(kinds.index(_kind(str(quantity))))
            look.update(markevery=4, markersize=2.5, linewidth=0.9, label=_kind(str(quantity)))
            axes.plot(curve["rank"], curve["difference"], **look)
    plotting.label(figure, "rank, as a share of the draws", "ECDF difference")
    plotting.legend(figure)
    return Plot(figure, _CAPTION, data.reset_index(drop=True))


def _kind(quantity: str) -> str:
    return quantity.partition("(")[0].replace("_", " ")
