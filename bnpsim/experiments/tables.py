"""From replicates' rows to long-form tables, with Monte Carlo errors taken over data sets.

`planned` is a cell's number of replicates, and `failed` those that raised. `unconverged` fits stay in every estimate,
since dropping them would select the data. `completed` counts the replicates behind the row's estimate.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

COUNTS = ["planned", "completed", "failed", "unconverged"]
# Columns of names. Users choose most, and a name such as 007 is no number.
LABELS = ("experiment", "cell", "truth", "model", "versus", "group", "covariate", "check")
INTERVAL_PARTS = ["estimate", "se", "lower", "upper"]


def count_fits(rows: pd.DataFrame, cell_keys: Sequence[str]) -> pd.DataFrame:
    """The keys of each cell, and its four counts."""
    keys = list(cell_keys)
    fits = rows[[*keys, "replicate", "status"]].drop_duplicates([*keys, "replicate"])
    failed = fits["status"] == "failed"
    flags = fits[keys].assign(planned=1, completed=~failed, failed=failed, unconverged=fits["status"] == "unconverged")
    return flags.groupby(keys, dropna=False, observed=True).sum().reset_index()


def means(frame: pd.DataFrame, keys: Sequence[str], values: str | pd.Series = "value") -> pd.DataFrame:
    """`estimate`, `mcse` and `completed`, indexed by the keys. A NaN value is an undefined one, and is left out."""
    column = frame[values] if isinstance(values, str) else values
    groups = column.groupby([frame[key] for key in keys], dropna=False, observed=True)
    count = groups.count()
    return pd.DataFrame({"estimate": groups.mean(), "mcse": groups.std() / np.sqrt(count), "completed": count})


def with_counts(table: pd.DataFrame, counts: pd.DataFrame, absent_metric: str | None = None) -> pd.DataFrame:
    """Sort estimates and add their cells' counts. With `absent_metric`, a cell with no estimate keeps a row."""
    cell_keys = [key for key in counts if key not in COUNTS]
    own_keys = [key for key in table if key not in (*cell_keys, "metric", "estimate", "mcse", *COUNTS)]
    known = counts.drop(columns="completed") if "completed" in table else counts
    merged = known.merge(table, on=cell_keys, how="left" if absent_metric else "inner") if len(table) else known
    merged = merged.reindex(columns=[*cell_keys, *own_keys, "metric", "estimate", "mcse", *COUNTS])
    merged = merged.assign(
        metric=merged["metric"].astype(object).fillna(absent_metric or ""), completed=merged["completed"].fillna(0)
    ).astype({"metric": str, **dict.fromkeys(COUNTS, int)})
    merged = merged.iloc[: len(merged) if len(table) or absent_metric else 0]
    return merged.sort_values([*cell_keys, *own_keys, "metric"], ignore_index=True)


def select(rows: pd.DataFrame, metrics: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """These metrics' rows, with these columns even if no replicate gave them."""
    return rows[rows["metric"].isin(metrics)].reindex(columns=[*columns, "replicate", "metric", "value"])


def mean_table(
    rows: pd.DataFrame, cell_keys: Sequence[str], metrics: Sequence[str], own_keys: Sequence[str] = ()
) -> pd.DataFrame:
    """The mean of each metric over a cell's replicates. A cell whose fits all failed keeps a row for the first."""
    keys = [*cell_keys, *own_keys]
    table = means(select(rows, metrics, keys), [*keys, "metric"]).reset_index()
    return with_counts(table, count_fits(rows, cell_keys), metrics[0])


def spread(rows: pd.DataFrame, keys: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """One row for each replicate of each combination of keys, with a column for each metric."""
    wide = select(rows, metrics, keys).set_index([*keys, "replicate", "metric"])["value"].unstack("metric")
    return wide.reindex(columns=list(metrics)).rename_axis(columns=None).reset_index()


def estimates(rows: pd.DataFrame, target: str, keys: Sequence[str]) -> pd.DataFrame:
    """Each replicate's `true_value` and `INTERVAL_PARTS` for a target. An infinite estimate is an undefined one."""
    names = {f"{target}_{part}": part for part in INTERVAL_PARTS}
    fits = spread(rows, [*keys, "true_value"], list(names)).rename(columns=names).astype({"true_value": float})
    return fits.assign(**{part: fits[part].where(np.isfinite(fits[part])) for part in ("estimate", "se")})


def with_errors(fits: pd.DataFrame) -> pd.DataFrame:
    """Add the columns `error`, `squared_error` and `coverage` to `estimates`."""
    error = fits["estimate"] - fits["true_value"]
    return fits.assign(error=error, squared_error=error**2, coverage=covers(fits))


def stack(measures: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Results of `means`, by the name of their metric, as one table."""
    return pd.concat(measures, names=["metric"]).reset_index()


def performance(fits: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Bias, empirical and model standard error, RMSE, coverage and width, from `INTERVAL_PARTS` and `true_value`."""
    error = fits["estimate"] - fits["true_value"]
    bias = means(fits, keys, error)
    deviation = bias["mcse"] * np.sqrt(bias["completed"])
    coverage = means(fits, keys, covers(fits))
    coverage["mcse"] = np.sqrt(coverage["estimate"] * (1 - coverage["estimate"]) / coverage["completed"])
    measures = {
        "bias": bias,
        "empirical_se": bias.assign(estimate=deviation, mcse=deviation / np.sqrt(2 * (bias["completed"] - 1).clip(0))),
        "model_se": _root(means(fits, keys, fits["se"] ** 2)),
        "rmse": _root(means(fits, keys, error**2)),
        "coverage": coverage,
        "width": means(fits, keys, (fits["upper"] - fits["lower"]).where(np.isfinite(fits["upper"]))),
    }
    table = stack(measures)
    return table[table["completed"] > 0]


def covers(fits: pd.DataFrame) -> pd.Series:
    """1 or 0, or NaN where the method gave no interval."""
    inside = (fits["lower"] <= fits["true_value"]) & (fits["true_value"] <= fits["upper"])
    return inside.astype(float).where(fits["lower"].notna() & fits["upper"].notna())


def _root(mean_square: pd.DataFrame) -> pd.DataFrame:
    root = np.sqrt(mean_square["estimate"])
    return mean_square.assign(estimate=root, mcse=mean_square["mcse"] / (2 * root).where(root > 0, 1))


def paired_differences(
    fits: pd.DataFrame, keys: Sequence[str], metrics: Sequence[str], references: Sequence[str]
) -> pd.DataFrame:
    """Each model's metrics less each reference's on the same data set. `keys` includes `model`."""
    shared = [*(key for key in keys if key != "model"), "replicate"]
    reference = fits.loc[fits["model"].isin(references), [*shared, "model", *metrics]]
    pairs = fits[[*shared, "model", *metrics]].merge(
        reference.rename(columns={"model": "versus"}), on=shared, suffixes=("", " of reference")
    )
    pairs = pairs[pairs["model"] != pairs["versus"]]
    differences = {metric: pairs[metric] - pairs[f"{metric} of reference"] for metric in metrics}
    table = stack({metric: means(pairs, [*keys, "versus"], values) for metric, values in differences.items()})
    return table[table["completed"] > 0]
