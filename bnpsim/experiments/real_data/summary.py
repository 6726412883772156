"""The estimates of each model, its priors as they were fitted, and the counts of the data."""

from collections.abc import Sequence

import pandas as pd

from bnpsim.experiments.contract import Catalogue
from bnpsim.experiments.real_data.design import Settings
from bnpsim.experiments.real_data.replicate import STATISTICS
from bnpsim.experiments.tables import COUNTS, count_fits, select

_KEYS = ["model", "line", "group", "quantity", "time"]


def widen(rows: pd.DataFrame, metric: str, statistics: Sequence[str]) -> pd.DataFrame:
    """The table that a fit stored under `metric`, in its own order, for every model that did not fail."""
    chosen = select(rows, [metric], [*_KEYS, "statistic"])
    wide = chosen.set_index([*_KEYS, "statistic"])["value"].unstack("statistic").reindex(columns=list(statistics))
    return wide.rename_axis(columns=None).reset_index().sort_values(["model", "line"]).drop(columns="line")


def summarize(settings: Settings, catalogue: Catalogue, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """There is one data set, so `mcse` is the sampler's own error, and `sd` to `upper` describe the posterior."""
    found = widen(rows, "estimates", STATISTICS).astype({"model": str})
    table = count_fits(rows, ["model"]).merge(found, on="model", how="left").rename(columns={"quantity": "metric"})
    table = table.assign(
        metric=table["metric"].astype(object).fillna("survival"), extrapolated=table["extrapolated"] == 1
    )
    fitted = widen(rows, "counts", ["rows", "events"]).rename(columns={"quantity": "prior"})
    counts = fitted[["group", "rows", "events"]].drop_duplicates().astype({"rows": int, "events": int})
    return {
        "": table[["model", "group", "time", "metric", "estimate", "mcse", *COUNTS, *STATISTICS[2:]]],
        "counts": counts.assign(censored=counts["rows"] - counts["events"]),
        "priors": fitted[["model", "group", "prior"]],
    }
