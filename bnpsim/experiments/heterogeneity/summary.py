"""The table of a heterogeneity experiment."""

import pandas as pd

from bnpsim.experiments.contract import Catalogue
from bnpsim.experiments.heterogeneity.design import KEYS, Settings
from bnpsim.experiments.tables import mean_table

SPLIT_BY = ("truth", "censoring", "scheme")
_METRICS = ["l1", "hellinger", "kullback_leibler", "log_hazard_ratio", "finds_falling", "clusters", "weibull_shape"]


def summarize(settings: Settings, catalogue: Catalogue, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {"": mean_table(rows, KEYS, _METRICS, ["true_value", "within_groups"])}
