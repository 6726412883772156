"""Turning a user's columns into numbers and event flags, with errors that name the rows at fault."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnpsim.arrays import Flags, Floats, Ints
from bnpsim.errors import InputError

MAX_COVARIATES = 500
_MOST_LISTED = 10
_TRUTH_WORDS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)


@dataclass(frozen=True, eq=False)
class Origin:
    """Where each subject came from: its record, counted from 1, and for a file the row that an editor shows."""

    records: Ints
    file: str | None = None
    file_rows: Ints | None = None
    notes: tuple[str, ...] = ()

    def __getitem__(self, rows: Any) -> Origin:
        file_rows = None if self.file_rows is None else self.file_rows[rows]
        return Origin(self.records[rows], self.file, file_rows, self.notes)

    def name(self, chosen: Flags) -> str:
        word = "row" if np.count_nonzero(chosen) == 1 else "rows"
        records = listed(self.records[chosen])
        if self.file_rows is None:
            return f"{word} {records} (counting from 1)"
        return f"{word} {listed(self.file_rows[chosen])} of {self.file} (data {word} {records})"

    def refuse(self, faulty: Flags, reason: str, remedy: str = "") -> None:
        if faulty.any():
            raise InputError(f"{reason}: {self.name(faulty)}" + (f". {remedy}" if remedy else ""))


def listed(items: Any, most: int = _MOST_LISTED) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(str(item) for item in items[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_column(name: str, values: Any) -> pd.Series:
    if isinstance(values, str | dict | set) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list with one value for each subject, not {type(values).__name__}")
    if (dimensions := getattr(values, "ndim", 1)) != 1:
        raise InputError(f"{name} must have one dimension, not {dimensions}")
    return pd.Series(values, copy=False)


def as_numbers(name: str, column: pd.Series, origin: Origin) -> Floats:
    """A new array, with NaN where a value is missing."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    kind = pd.api.types.infer_dtype(column)
    if kind.startswith(("date", "period")):
        raise InputError(f"{name} holds dates; give the time since each subject's start, as a number")
    if kind.startswith("time"):
        raise InputError(f"{name} holds durations; give numbers, for example by dividing by pd.Timedelta(days=1)")
    if kind in ("boolean", "complex"):
        raise InputError(f"{name} must hold real numbers, not {kind} values")
    numbers = pd.to_numeric(column.astype(str), errors="coerce").to_numpy(dtype=float, na_value=np.nan, copy=True)
    faulty = np.isnan(numbers) & column.notna().to_numpy()
    if faulty.any():
        origin.refuse(faulty, f"{name} has {column[faulty].iloc[0]!r}, which is not a number")
    return numbers


def event_code(value: object) -> float | str:
    """One form for all spellings of a code: 1, "1.0", True and "Yes" are the same, as are "Dead" and "dead "."""
    text = str(value).strip().casefold()
    try:
        return float(text)
    except ValueError:
        return _TRUTH_WORDS.get(text, text)


def as_events(name: str, column: pd.Series, event_value: Any, origin: Origin) -> Flags:
    """Only 1/0, true/false and yes/no explain themselves. `event_value` is the code, or list of codes, of an event."""
    if column.dtype == bool and event_value is None:
        return column.to_numpy(copy=True)
    try:
        position, found = pd.factorize(column, sort=column.dtype != object)
    except TypeError:
        raise InputError(f"{name} must have one code for each subject") from None
    codes = [event_code(value) for value in found]
    blank = np.array([code == "" or code != code for code in codes] + [True])
    origin.refuse(blank[position], f"{name} is blank")
    shown = listed([f"{value:g}" if isinstance(value, float) else value for value in found[:1000]])
    if event_value is None:
        if not set(codes) <= {0.0, 1.0}:
            raise InputError(
                f"{name} has the codes {shown}; say which one means an event with event_value (--event-value)"
            )
        event_value = 1
    wanted = [event_code(value) for value in np.atleast_1d(np.asarray(event_value, dtype=object))]
    # One numeric code that is not the event's is a sample with no events. Anything else is more likely a slip.
    all_censored = len(set(codes)) == 1 and all(isinstance(code, float) for code in [*codes, *wanted])
    if not (wanted and set(wanted) <= set(codes)) and not all_censored:
        raise InputError(f"event_value (--event-value) is {event_value!r}, but {name} has the codes {shown}")
    return np.array([code in wanted for code in codes])[position]
