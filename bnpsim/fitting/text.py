"""What `bnpsim fit` prints."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bnpsim.data import SurvivalData
from bnpsim.exports import in_words
from bnpsim.fitting.arms import Window
from bnpsim.mcmc import TARGET_ESS, TARGET_R_HAT
from bnpsim.posterior import Posterior
from bnpsim.specs import describe

_NOT_REACHED = "not reached"
_NAMES = {"survival": "Survival at {time}", "median": "Median", "restricted_mean": "Restricted mean to {time}"}


def printable(text: str) -> str:
    """Without the control characters that a label could otherwise send to the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def data_lines(file: str, groups: Mapping[str, SurvivalData], roles: Mapping[str, str | None]) -> Iterator[str]:
    parts = list(groups.values())
    whole = SurvivalData(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("time", "event")))
    yield f"Read {file}: {whole}"
    yield "  " + "; ".join(f"{role}: {column}" for role, column in roles.items() if column)
    if parts[0].design is not None and (references := parts[0].design.references):
        yield "  reference levels: " + "; ".join(f"{name} = {level}" for name, level in references.items())
    yield from (f"  {label}: {data}" for label, data in groups.items() if label)
    shared = parts[0].origin.notes
    yield from (f"  {note}" for note in shared)
    for label, data in groups.items():
        yield from (f"  {named(label, note)}" for note in data.notes[len(shared) :])


def model_lines(posteriors: Mapping[str, Posterior], seed: int) -> Iterator[str]:
    first = next(iter(posteriors.values()))
    yield f"Model ({first.chains} chains of {first.draws:,} draws, seed {seed})"
    for label, posterior in posteriors.items():
        yield f"  {named(label, in_words(describe(posterior.model), digits=4))}"


def estimate_lines(table: pd.DataFrame, window: Window) -> Iterator[str]:
    interval = f"{100 * window.level:g}% interval"
    if window.start:
        yield f"Survival, medians and means are for those alive at {window.start:g} (--start)."
    kind = table["quantity"].str.removesuffix("_difference")
    compared = table["quantity"] != kind
    for is_difference, beside in ((False, "Kaplan-Meier"), (True, "P(> 0)")):
        for label, rows in table[kind.isin(_NAMES) & (compared == is_difference)].groupby("group", sort=False):
            names = [
                _NAMES[name].format(time=f"{time:g}") for name, time in zip(kind[rows.index], rows["time"], strict=True)
            ]
            other = rows["above_zero" if is_difference else "kaplan_meier"]
            heading = f"Difference: {label}" if is_difference else str(label)
            yield from _block([heading, "Estimate", interval, beside], names, rows, other)
    ratios = table["quantity"].str.startswith("hazard_ratio[")
    for label, rows in table[ratios].groupby("group", sort=False):
        names = rows["quantity"].str.slice(len("hazard_ratio["), -1)
        above = table["above_zero"].shift()[rows.index]
        yield from _block([named(str(label), "Hazard ratio"), "Estimate", interval, "P(> 1)"], list(names), rows, above)
    rest = table["time"].isna() & ~kind.isin(_NAMES) & ~ratios & ~table["quantity"].str.startswith("coefficient[")
    for label, rows in table[rest].groupby("group", sort=False):
        header = [named(str(label), "Parameter"), "Estimate", interval, ""]
        yield from _block(header, list(rows["quantity"]), rows, rows["above_zero"])
    yield ""
    yield "Estimates are posterior means, but posterior medians for a median or a hazard ratio."
    if table.loc[kind.isin(_NAMES), "extrapolated"].any():
        yield "* Reaches past the last observed time, where the prior decides."


def _block(heading: list[str], names: Sequence[str], rows: pd.DataFrame, other: pd.Series) -> Iterator[str]:
    cells = [[*heading[:3], heading[3] if other.notna().any() else ""]]
    for name, row, value in zip(names, rows.itertuples(), other, strict=True):
        places = _places(row)
        numbers = np.array([row.estimate, row.lower, row.upper])
        if row.quantity == "median":  # past the data, a number would be the prior's
            numbers[numbers > row.last] = np.inf
        estimate, lower, upper = (_number(number, places) for number in numbers)
        interval = lower if lower == upper == _NOT_REACHED else f"{lower} to {upper}"
        beside = _number(value, 3 if heading[3].startswith("P(") else places)
        cells.append([f"  {name}{' *' * bool(row.extrapolated)}", estimate, interval, beside])
    widths = [max(least, *(len(row[column]) for row in cells)) for column, least in enumerate((28, 9, 18, 0))]
    yield ""
    for first, *others in cells:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:], strict=True)]).rstrip()


def _places(row: Any) -> int:
    """Decimal places for three digits of the estimate, or more if the interval is narrow."""
    sizes = [abs(row.estimate), 10 * (row.upper - row.lower)]
    if row.quantity.startswith("survival"):
        sizes = [0.1, max(sizes[1], 0.01)]
    elif row.quantity.endswith("_difference"):
        sizes = [sizes[1] / 10]
    size = min((size for size in sizes if 0 < size < np.inf), default=1.0)
    return max(0, 2 - int(np.floor(np.log10(size))))


def _number(value: float, places: int) -> str:
    if np.isnan(value):
        return ""
    if np.isinf(value):
        return _NOT_REACHED if value > 0 else "-inf"
    return f"{value:z.{places}f}" if abs(value) < 1e9 and places <= 6 else f"{value:.4g}"


def diagnostic_lines(posteriors: Mapping[str, Posterior], table: pd.DataFrame, remarks: list[str]) -> Iterator[str]:
    yield "Diagnostics"
    for label, posterior in posteriors.items():
        yield f"  {named(label, str(posterior.convergence or 'independent draws, so there is nothing to converge'))}"
        yield from (f"  {named(label, note)}" for note in posterior.notes)
    if not all(posterior.converged for posterior in posteriors.values()):
        yield f"  DO NOT RELY ON THIS FIT: it needs ESS >= {TARGET_ESS} and R-hat <= {TARGET_R_HAT}. Try more --draws."
    if table["ess"].notna().any() and any(posterior.convergence for posterior in posteriors.values()):
        yield f"  over the summary: least ESS {table['ess'].min():.0f}, greatest R-hat {table['r_hat'].max():.3f}"
    yield from (f"  {remark}" for remark in remarks)


def loo_line(label: str, result: Any) -> str:
    doubtful = int((result.pareto_k > result.good_k).sum())
    warning = f"; unreliable for {doubtful} rows (Pareto k > {result.good_k:.2f})" if doubtful else ""
    return named(label, f"leave-one-out log score {result.elpd:.2f} (se {result.se:.2f}; higher is better){warning}")


def named(label: str, text: str) -> str:
    return f"{label}: {text}" if label else text
