from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bnpsim.arrays import Ints
from bnpsim.experiments.calibration import uniformity
from bnpsim.experiments.calibration.design import Settings
from bnpsim.experiments.calibration.replicate import DRAWS
from bnpsim.experiments.contract import Catalogue
from bnpsim.experiments.tables import count_fits, mean_table, select, with_counts

SPLIT_BY = ("model",)
CELL_KEYS = ["model", "n"]
KEYS = [*CELL_KEYS, "quantity"]


def summarize(settings: Settings, catalogue: Catalogue, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A calibrated model has mean_rank 1/2, rank_spread 1, and a uniformity_p_value that is itself uniform."""
    ranks = select(rows, ["rank"], KEYS)
    share = ranks["value"] / DRAWS
    uniform_variance = (DRAWS + 2) / (12 * DRAWS)
    measures = [
        rows[rows["metric"] != "rank"],
        rows[rows["metric"] == "rank"].assign(metric="mean_rank", value=share),
        rows[rows["metric"] == "rank"].assign(metric="rank_spread", value=(share - 0.5) ** 2 / uniform_variance),
    ]
    metrics = ["mean_rank", "rank_spread", "censored_share"]
    tests = [(*keys, "uniformity_p_value", uniformity.p_value(counts)) for keys, counts in rank_counts(rows)]
    return {
        "": mean_table(pd.concat(measures), CELL_KEYS, metrics, ["quantity"]),
        "tests": with_counts(pd.DataFrame(tests, columns=[*KEYS, "metric", "estimate"]), count_fits(rows, CELL_KEYS)),
    }


def rank_counts(rows: pd.DataFrame) -> Iterator[tuple[Any, Ints]]:
    """Each model, n and quantity, with the number of replicates that had each rank."""
    for keys, ranks in select(rows, ["rank"], KEYS).groupby(KEYS):
        yield keys, np.bincount(ranks["value"].astype(int), minlength=DRAWS + 1)
