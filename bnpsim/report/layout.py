"""A long-form table laid out for reading: a block for each metric, with sample sizes or horizons across."""

import math
import re
from dataclasses import dataclass

import pandas as pd

from bnpsim.experiments.tables import COUNTS, LABELS

DOUBT_MARK = "\N{DAGGER}"
_ACROSS = ("horizon", "n")
_MOST_ACROSS = 7
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|inf)")


@dataclass(frozen=True)
class Block:
    """`note` has what is the same in every row. `numeric` marks the columns to align right."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]


def as_blocks(table: pd.DataFrame) -> list[Block]:
    """`table` holds text."""
    if table.empty:
        return []
    if not {"metric", "estimate", "mcse", *COUNTS} <= set(table.columns):
        return [plain_block(table)]
    return [_metric_block(str(metric), rows) for metric, rows in table.groupby("metric", sort=True)]


def plain_block(table: pd.DataFrame, title: str = "", note: str = "") -> Block:
    columns = {str(name): _shown(str(name), column) for name, column in table.items()}
    numeric = [name not in LABELS and _is_numeric(table[name]) for name in columns]
    return Block(title, note, list(columns), [list(row) for row in zip(*columns.values(), strict=True)], numeric)


def _metric_block(metric: str, rows: pd.DataFrame) -> Block:
    others = [name for name in rows if name not in ("metric", "estimate", "mcse", *COUNTS) and any(rows[name] != "")]
    constant = [name for name in others if rows[name].nunique() == 1 and len(rows) > 1]
    keys = [
        name for name in others if name not in constant and rows.columns.get_loc(name) < rows.columns.get_loc("metric")
    ]
    extras = [name for name in others if name not in (*constant, *keys)]
    notes = [f"{name} = {_shown(name, rows[name].iloc[:1])[0]}" for name in constant]
    planned = sorted(set(map(int, rows["planned"])))
    if planned[-1] > 1:
        notes.append(f"{' or '.join(f'{count:,}' for count in planned)} replicates")
    values = [_value(row) for row in zip(*(rows[name] for name in ("estimate", "mcse", *COUNTS)), strict=True)]
    if any(DOUBT_MARK in value for value in values):
        notes.append(f"{DOUBT_MARK} some replicates failed, did not converge or gave no value; [completed/planned]")
    across = next((name for name in _ACROSS if name in keys and rows[name].nunique() <= _MOST_ACROSS), None)
    if across and not extras and not rows.duplicated(keys).any():
        return _spread(metric, "; ".join(notes), rows[keys].assign(value=values), across)
    block = plain_block(rows[keys].assign(**{"estimate (MCSE)": values}).join(rows[extras]), metric, "; ".join(notes))
    block.numeric[len(keys)] = True
    return block


def _spread(metric: str, note: str, rows: pd.DataFrame, across: str) -> Block:
    down = [name for name in rows if name not in (across, "value")]
    steps = sorted(rows[across].unique(), key=lambda text: float(text or "nan"))
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for *key, step, value in zip(*(rows[name].tolist() for name in (*down, across, "value")), strict=True):
        lines.setdefault(tuple(key), {})[step] = value
    left = plain_block(pd.DataFrame(list(lines), columns=down))
    cells = [[line.get(step, "") for step in steps] for line in lines.values()]
    body = [[*keys, *values] for keys, values in zip(left.rows or [[]], cells, strict=True)]
    header = [*down, *(f"{across} = {_number(step)}" for step in steps)]
    return Block(metric, note, header, body, [*left.numeric, *[True] * len(steps)])


def _value(row: tuple[str, ...]) -> str:
    estimate, error, planned, completed, _, unconverged = row
    text = with_error(float(estimate or "nan"), float(error or "nan"))
    if completed != planned:
        return f"{text} [{completed}/{planned}]{DOUBT_MARK}"
    return text + DOUBT_MARK * (unconverged != "0")


def with_error(estimate: float, error: float) -> str:
    """Both to the second digit of the error, since later digits are noise."""
    if math.isnan(estimate):
        return "\N{EN DASH}"
    if not (math.isfinite(estimate) and 0 < error < math.inf):
        return f"{estimate:z.4g}" + " (0)" * (error == 0)
    places = 1 - math.floor(math.log10(error))
    if -1 <= places <= 6 and abs(estimate) < 1e6:
        return f"{estimate:z.{max(places, 0)}f} ({error:.{max(places, 0)}f})"
    digits = math.floor(math.log10(abs(estimate) or error)) + places + 1
    return f"{estimate:z.{min(max(digits, 1), 8)}g} ({error:.2g})"


def _is_numeric(column: pd.Series) -> bool:
    return all(not text or _NUMBER.fullmatch(text) for text in column.unique())


def _shown(name: str, column: pd.Series) -> list[str]:
    if name in LABELS or not _is_numeric(column):
        return column.tolist()
    shown = {text: _number(text) for text in column.unique()}
    return [shown[text] for text in column.tolist()]


def _number(text: str) -> str:
    if not text:
        return text
    value = float(text)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 or (value.is_integer() and abs(value) < 1e7) else f"{value:.4g}"
