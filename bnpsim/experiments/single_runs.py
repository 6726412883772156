"""Experiments whose cells run once, so that the Monte Carlo error comes from the draws within that run.

Their rows carry an `mcse` beside the `value`.
"""

from collections.abc import Sequence

import pandas as pd

from bnpsim.experiments.tables import count_fits, select, with_counts


def run_table(
    rows: pd.DataFrame, cell_keys: Sequence[str], metrics: Sequence[str], own_keys: Sequence[str]
) -> pd.DataFrame:
    """These metrics as a finished table. A cell that failed keeps a row for the first of them."""
    table = select(rows, metrics, [*cell_keys, *own_keys, "mcse"]).drop(columns="replicate")
    counts = count_fits(rows, cell_keys)
    table = with_counts(table.rename(columns={"value": "estimate"}), counts, metrics[0])
    return table[table["estimate"].notna() | (table["failed"] > 0)].reset_index(drop=True)
