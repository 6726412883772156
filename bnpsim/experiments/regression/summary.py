"""The tables of a regression experiment."""

import pandas as pd

from bnpsim.experiments import tables
from bnpsim.experiments.contract import Catalogue
from bnpsim.experiments.regression.design import COX, KEYS, Settings

SPLIT_BY = ("truth", "n", "censoring", "scheme", "rounding")


def summarize(settings: Settings, catalogue: Catalogue, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    counts, keys = tables.count_fits(rows, KEYS), [*KEYS, "covariate"]
    fits = tables.with_errors(tables.estimates(rows, "coefficient", keys))
    paired = tables.paired_differences(fits, keys, ["error", "squared_error", "coverage"], list(COX))
    return {
        "": tables.with_counts(tables.performance(fits, [*keys, "true_value"]), counts, absent_metric="bias"),
        "paired": tables.with_counts(paired, counts),
    }
