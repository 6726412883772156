"""Comparing a run's tables with a reference's, within Monte Carlo error."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from bnpsim.documents import read_json
from bnpsim.errors import InputError
from bnpsim.study.reference import DIGITS
from bnpsim.study.results import read_table

FALSE_ALARM = 0.001
# A spot check lists these beside its settings, but they vary from run to run.
_OUTCOMES = ("draws", "skewness")
# These describe the chains, not the posterior, and they jump when a fit needs a second round.
_DIAGNOSTICS = ("effective_draws", "ks_noise_floor")


@dataclass(frozen=True)
class Comparison:
    """`unjudged` counts the estimates that differ but have no Monte Carlo error to judge them by."""

    compared: int
    unjudged: int
    differences: list[str]


def compare_runs(folder: Path, reference: Path) -> Comparison:
    """Welch's test on every estimate, with Bonferroni's bound on the chance that any of them is a false alarm."""
    paths = sorted((reference / "tables").glob("*.csv"))
    if not paths:
        raise InputError(f"{reference} has no tables to compare with")
    read_json(folder / "provenance.json")
    pairs, differences = {}, []
    for path in paths:
        if not (folder / "tables" / path.name).exists():
            differences.append(f"{path.name}: the run lacks this table")
            continue
        old, new = read_table(path), read_table(folder / "tables" / path.name)
        if list(old) != list(new):
            differences.append(f"{path.name}: the columns are {', '.join(new)}, not {', '.join(old)}")
        elif "verdict" in old:
            differences += _changed_verdicts(old, new)
        elif {"metric", "estimate", "mcse"} <= set(old):
            pairs[path.name] = _pair(old[~old["metric"].isin(_DIAGNOSTICS)], new)
    compared, unjudged = sum(map(len, pairs.values())), 0
    for name, pair in pairs.items():
        chance = _chance(pair)
        unjudged += int(chance.isna().sum())
        for keys, row in pair[chance < FALSE_ALARM / max(compared, 1)].iterrows():
            setting = ", ".join(
                f"{key}={value}" for key, value in zip(pair.index.names[:-1], keys, strict=False) if value
            )
            differences.append(f"{name}: {setting}: {_describe(row)}")
    return Comparison(compared, unjudged, differences)


def _changed_verdicts(old: pd.DataFrame, new: pd.DataFrame) -> list[str]:
    verdicts = dict(zip(new["claim"], new["verdict"], strict=True))
    return [
        f"claims.csv: {claim}: {verdicts.get(claim, 'absent')}, not {verdict}"
        for claim, verdict in zip(old["claim"], old["verdict"], strict=True)
        if verdicts.get(claim) != verdict
    ]


def _pair(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The reference's rows, each beside the run's. Keys are the settings before `estimate`."""
    keys = [name for name in old.columns[: old.columns.get_loc("estimate")] if name not in _OUTCOMES]

    def indexed(table: pd.DataFrame) -> pd.DataFrame:
        labels = table[keys].map(lambda key: key if isinstance(key, str) else "" if pd.isna(key) else f"{key:.9g}")
        labels["repeat"] = labels.groupby(keys).cumcount()
        values = table.reindex(columns=["estimate", "mcse", "completed", "failed"]).astype(float)
        return values.assign(present=True).set_axis(pd.MultiIndex.from_frame(labels))

    return indexed(old).add_suffix("_old").join(indexed(new))


def _chance(pair: pd.DataFrame) -> pd.Series:
    """The two-sided p-value of each row: 1 if equal to the stored digits, 0 if lost, NaN if it cannot be judged."""
    old, new = pair["mcse_old"] ** 2, pair["mcse"] ** 2
    # With one replicate, the error is over many draws.
    freedom_old, freedom = ((pair[name] - 1).where(pair[name] > 1, 1e6) for name in ("completed_old", "completed"))
    share = (old / (old + new)).fillna(0.5)
    welch = 1 / (share**2 / freedom_old + (1 - share) ** 2 / freedom)
    chance = 2 * special.stdtr(welch, -(pair["estimate"] - pair["estimate_old"]).abs() / np.sqrt(old + new))
    equal = np.isclose(
        pair["estimate"], pair["estimate_old"], rtol=10.0 ** (1 - DIGITS["estimate"]), atol=1e-9, equal_nan=True
    )
    # A row with no estimate can come and go by chance, as when a metric is nearly always infinite.
    lost = (pair["present"].isna() & pair["estimate_old"].notna()) | (pair["failed"] > pair["failed_old"])
    lost |= np.isfinite(pair["estimate_old"]) & pair["estimate"].isna()
    return chance.mask(equal, 1).mask(lost, 0)


def _describe(row: pd.Series) -> str:
    if pd.isna(row["present"]):
        return "the run lacks this row"
    if row["failed"] > row["failed_old"]:
        return f"{row['failed']:.0f} fits failed, not {row['failed_old']:.0f}"
    return "{estimate:.4g} (mcse {mcse:.2g}), not {estimate_old:.4g} (mcse {mcse_old:.2g})".format(**row)
