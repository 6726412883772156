"""Right-censored lifetimes, with optional delayed entry and covariates."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bnpsim.arrays import Flags, Floats
from bnpsim.columns import MAX_COVARIATES, Origin, as_column, as_events, as_numbers, counted, listed
from bnpsim.errors import InputError
from bnpsim.formula import Design, Formula

MAX_ROWS = 10_000_000
# Wide enough for a day found as the difference of two decimal years, far too narrow for any real clock.
TIE_TOLERANCE = 1e-10


class SurvivalData:
    """Subject i is at risk on (entry[i], time[i]], and `event[i]` says whether its lifetime ended there.

    At a shared time, events come before censorings. Times that agree to ten digits are one time.
    `entry` and `covariates` are None when not given. Covariates that are text or categorical become indicators.
    Event codes other than 1/0, true/false and yes/no need `event_value`: the code, or codes, of an event.
    The arrays are read-only copies.
    """

    time: Floats
    event: Flags
    entry: Floats | None
    covariate_matrix: Floats | None
    covariate_names: tuple[str, ...]
    design: Design | None
    origin: Origin

    def __init__(
        self,
        time: ArrayLike,
        event: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        covariates: Any = None,
        *,
        event_value: Any = None,
        origin: Origin | None = None,
        design: Design | None = None,
    ) -> None:
        given = {"time": as_column("time", time)}
        given |= {name: as_column(name, v) for name, v in (("event", event), ("entry", entry)) if v is not None}
        table = None if covariates is None else _as_table(covariates)
        size = _common_length(given if table is None else {**given, "covariates": table})
        _refuse_reordered([time, event, entry, covariates])
        origin = origin or Origin(np.arange(1, size + 1))
        if event is None and event_value is not None:
            raise InputError("event_value (--event-value) needs an event column (--event)")
        events = np.ones(size, bool) if event is None else as_events("event", given["event"], event_value, origin)
        exits, entries = _as_times("time", given["time"], origin), None
        if entry is None:
            exits = merge_ties(exits)
        else:
            exits, entries = np.split(merge_ties(np.append(exits, _as_times("entry", given["entry"], origin))), 2)
            origin.refuse(exits <= entries, "time must come after entry")
        matrix, names = None, ()
        if table is not None:
            matrix, names, design = _as_covariates(table, origin, design)
        self._fill(
            time=exits,
            event=events,
            entry=entries,
            covariate_matrix=matrix,
            covariate_names=names,
            design=design,
            origin=origin,
        )

    def _fill(self, **fields: Any) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(fields)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self._fill(**fields)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a SurvivalData cannot be changed; make a new one")

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> SurvivalData:
        """The subjects that a slice, a mask or an index array picks. Errors still name their first rows."""
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        fields = {name: getattr(self, name) for name in ("time", "event", "entry", "covariate_matrix", "origin")}
        picked = {name: None if value is None else value[rows] for name, value in fields.items()}
        part = object.__new__(SurvivalData)
        part._fill(**picked, covariate_names=self.covariate_names, design=self.design)
        if not len(part):
            raise InputError("the selection has no rows")
        return part

    def __str__(self) -> str:
        events = int(self.event.sum())
        return f"{counted(len(self), 'row')}, {counted(events, 'event')}, {len(self) - events:,} censored"

    def __repr__(self) -> str:
        parts = [str(self)]
        if self.entry is not None:
            parts.append("delayed entry")
        if self.covariate_names:
            parts.append(f"covariates {listed(self.covariate_names)}")
        return "\n".join([f"<SurvivalData: {'; '.join(parts)}>", *self.notes])

    @property
    def covariates(self) -> pd.DataFrame | None:
        """`covariate_matrix`, with its names."""
        if self.covariate_matrix is None:
            return None
        return pd.DataFrame(self.covariate_matrix, columns=list(self.covariate_names), copy=False)

    @cached_property
    def time_scale(self) -> float:
        """The mean observed time, from which default priors take their unit."""
        return float(np.sort(self.time).mean()) or 1.0

    @cached_property
    def gaps(self) -> tuple[tuple[float, float], ...]:
        """The intervals (start, end], up to the last time, in which delayed entry leaves nobody at risk."""
        if self.entry is None:
            return ()
        # Nobody is at risk just before the k-th entry if the k - 1 earlier ones have all left.
        ends, starts = np.sort(self.entry), np.append(0.0, np.sort(self.time)[:-1])
        empty = starts < ends
        return tuple(zip(starts[empty].tolist(), ends[empty].tolist(), strict=True))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know before reading a fit."""
        if not self.gaps:
            return self.origin.notes
        spans = listed([f"({start:g}, {end:g}]" for start, end in self.gaps], most=5)
        return *self.origin.notes, f"Nobody is at risk over {spans}, so the data say nothing about the hazard there."

    def refuse_rows(self, faulty: Flags, reason: str) -> None:
        """Raise an error that names the faulty rows, if there are any."""
        self.origin.refuse(faulty, reason)

    def encode(self, covariates: Any) -> Floats:
        """One subject's row of `covariate_matrix`.

        `covariates` is that row, or maps names to values: the matrix's names, or the columns that it was made from.
        """
        names = self.covariate_names
        if isinstance(covariates, pd.DataFrame) and len(covariates) == 1:
            covariates = covariates.to_dict("records")[0]
        if isinstance(covariates, Mapping | pd.Series):
            given = {str(key): value for key, value in covariates.items()}
            if self.design is not None and set(given) != set(names):
                return self.design.encode(given)
            if set(given) != set(names):
                raise InputError(f"give a value for each of {listed(names)}, not for {listed(list(given))}")
            covariates = [given[name] for name in names]
        try:
            row = np.atleast_1d(np.squeeze(np.asarray(covariates, dtype=float)))
        except TypeError, ValueError:
            row = np.empty(0)
        if row.shape != (len(names),) or not np.isfinite(row).all():
            raise InputError(f"covariates must be one subject's finite values of {listed(names)}, not {covariates!r}")
        return row

    def subject_from(self, other: SurvivalData, row: Floats) -> Any:
        """A row of another data set's `covariate_matrix`, in a form that `encode` reads rightly."""
        ours, theirs = self.design, other.design
        alike = set(self.covariate_names) == set(other.covariate_names)
        if (
            ours
            and theirs
            and (alike or ours.formula.text == theirs.formula.text)
            and not ours.table.equals(theirs.table)
        ):
            # Centres, knots and reference levels come from the data, so go back to the columns.
            return theirs.table.iloc[[(theirs.matrix.to_numpy(dtype=float) == row).all(axis=1).argmax()]]
        unnamed = _default_names(len(row)) in (self.covariate_names, other.covariate_names)
        return row if unnamed and not alike else dict(zip(other.covariate_names, row, strict=True))


def _default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index + 1}" for index in range(count))


def merge_ties(times: Floats) -> Floats:
    """Give each run of times that differ only by rounding the smallest of them."""
    ordered = np.sort(times)
    steps = np.diff(ordered)
    close = (steps > 0) & (steps <= TIE_TOLERANCE * ordered[1:])
    if not close.any():
        return times
    values = np.union1d(ordered[:-1][close], ordered[1:][close])
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf) > TIE_TOLERANCE * values)
    sizes = np.diff(firsts, append=len(values))
    smallest, largest = np.repeat(values[firsts], sizes), np.repeat(values[firsts + sizes - 1], sizes)
    # A long chain of small steps is a fine clock, not rounding.
    targets = np.where(largest - smallest <= TIE_TOLERANCE * largest, smallest, values)
    position = pd.Index(values).get_indexer(pd.Index(times))
    return np.where(position >= 0, targets[position], times)


def require_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"the data have {rows:,} rows; the limit is {MAX_ROWS:,}")


def _common_length(columns: Mapping[str, Any]) -> int:
    size = len(columns["time"])
    require_size(size)
    if not size:
        raise InputError("the data have no rows")
    for name, column in columns.items():
        if len(column) != size:
            raise InputError(f"time has {counted(size, 'row')}, but {name} has {len(column):,}")
    return size


def _refuse_reordered(columns: list[Any]) -> None:
    """Columns pair up by position, which would be a surprise where pandas would pair them by label."""
    indexes = [column.index for column in columns if isinstance(column, pd.Series | pd.DataFrame)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.isin(indexes[0]).all():
            raise InputError("the columns have the same row labels in different orders; put them in one order")


def _as_times(name: str, column: pd.Series, origin: Origin) -> Floats:
    times = as_numbers(name, column, origin)
    origin.refuse(np.isnan(times), f"{name} is missing (blank or NaN)")
    origin.refuse(np.isinf(times), f"{name} is infinite")
    origin.refuse(times < 0, f"{name} is negative")
    return np.abs(times)  # -0.0 becomes 0.0


def _as_table(covariates: Any) -> pd.DataFrame:
    try:
        table = pd.DataFrame(covariates)
    except TypeError, ValueError:
        raise InputError("covariates must be a DataFrame or a 2-D array, with a row for each subject") from None
    unnamed = list(table.columns) == list(range(table.shape[1]))
    names = _default_names(table.shape[1]) if unnamed else tuple(map(str, table.columns))
    if not names or len(set(names)) < len(names):
        raise InputError(f"covariates need one or more columns with distinct names, not [{listed(names)}]")
    return table.set_axis(list(names), axis=1).infer_objects()


def _as_covariates(table: pd.DataFrame, origin: Origin, design: Design | None) -> tuple[Floats, Any, Design | None]:
    for name, column in table.items():
        origin.refuse(column.isna().to_numpy(), f"covariate {name} is missing")
    if any(dtype.kind not in "iufb" for dtype in table.dtypes):
        design = Design(Formula.adding(table.columns), table)
        table = design.matrix
    if table.shape[1] > MAX_COVARIATES:
        raise InputError(f"there are {table.shape[1]:,} covariates; the limit is {MAX_COVARIATES}")
    matrix = np.array(table.to_numpy(dtype=float), order="C")
    for name, values in zip(table.columns, matrix.T, strict=True):
        origin.refuse(~np.isfinite(values), f"covariate {name} is not finite")
    return matrix, tuple(table.columns), design
