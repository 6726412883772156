import pandas as pd

from bnpsim.experiments.contract import Catalogue
from bnpsim.experiments.single_runs import run_table
from bnpsim.experiments.spot_checks.design import Settings

KEYS = ["case", "x", "draws", "skewness", "stated_low", "stated_high", "printed_low", "printed_high"]


def summarize(settings: Settings, catalogue: Catalogue, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {"": run_table(rows, ["check"], ["mean", "share", "value"], KEYS)}
