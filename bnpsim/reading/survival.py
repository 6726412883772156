"""`read_data`: from the columns of a table to survival data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

import numpy as np
import pandas as pd

from bnpsim.arrays import Flags
from bnpsim.columns import Origin, as_events, as_numbers, counted, event_code, listed
from bnpsim.data import SurvivalData, merge_ties
from bnpsim.errors import InputError
from bnpsim.formula import Design, Formula
from bnpsim.reading.cells import NumberReader, as_labels, is_text, tidy
from bnpsim.reading.tables import name_key, read_table

MAX_GROUPS = 50
_EVENT_NAMES = ("event", "status", "cens", "censor", "censored", "dead", "death", "died", "delta", "observed", "failed")
_ENTRY_NAMES = ("entry", "enter", "start", "tstart")
_ASK_INCOMPLETE = "To leave such rows out, use drop_incomplete (--drop-incomplete)"
_ASK_INVALID = "To leave such rows out, use drop_invalid (--drop-invalid)"

type Source = str | Path | pd.DataFrame


@overload
def read_data(
    source: Source,
    time: str = ...,
    event: str | None = ...,
    event_value: Any = ...,
    entry: str | None = ...,
    covariates: str | Sequence[str] | None = ...,
    *,
    group: None = ...,
    **options: Any,
) -> SurvivalData: ...
@overload
def read_data(source: Source, *columns: Any, group: str, **options: Any) -> dict[str, SurvivalData]: ...
def read_data(  # type: ignore[misc]
    source: Source,
    time: str = "time",
    event: str | None = None,
    event_value: Any = None,
    entry: str | None = None,
    covariates: str | Sequence[str] | None = None,
    *,
    group: str | None = None,
    drop_incomplete: bool = False,
    drop_invalid: bool = False,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> SurvivalData | dict[str, SurvivalData]:
    """Read a CSV, TSV, Excel or Parquet file, or a DataFrame. With `group`, return each group's data by its label.

    `time`, `event`, `entry` and `group` name columns, in any letter case. `covariates` is a formula or a list of
    names. A row with a missing value, or with impossible times, is an error unless it is to be dropped.
    """
    formula = None
    if covariates is not None:
        formula = Formula(covariates) if isinstance(covariates, str) else Formula.adding(covariates)
    roles = {"time": time, "event": event, "entry": entry, "group": group}
    wanted = _wanted_columns(roles, formula)
    table = read_table(source, wanted, sheet, encoding)
    columns = {name: tidy(column) for name, column in table.columns.items()}
    origin, notes = table.origin, _unused_column_notes(table.header, wanted, event, entry)
    reader = NumberReader(dict(columns), origin, table.separator, decimal)
    for name in wanted:
        if name in (time, entry):
            columns[name] = pd.Series(as_numbers(f"column {name}", reader.read(name), origin))
        elif is_text(columns[name]) and reader.share(name) == 1:
            columns[name] = reader.read(name)
        elif is_text(columns[name]) and name != event:
            if name != group and formula and name not in formula.categorical and reader.share(name) >= 0.5:
                reader.read(name, remedy=f"If the column holds categories, write C({name})")
            columns[name], merges = as_labels(columns[name])
            notes += merges[:5]

    frame = pd.DataFrame(columns)
    if frame.empty:
        raise InputError("the data have no rows")
    dropped = np.zeros(len(frame), bool)
    for name, column in frame.items():
        missing = column.isna().to_numpy()
        notes += _drop(missing & ~dropped, f"column {name} is missing", drop_incomplete, _ASK_INCOMPLETE, origin)
        dropped |= missing
    for reason, invalid in _invalid_times(frame, time, entry).items():
        notes += _drop(invalid & ~dropped, reason, drop_invalid, _ASK_INVALID, origin)
        dropped |= invalid
    if dropped.all():
        raise InputError(f"no rows are left. {' '.join(notes)}")
    frame, origin = frame[~dropped].reset_index(drop=True), origin[~dropped]

    events = None
    if event is not None:
        events = as_events(f"column {event}", frame[event], event_value, origin)
        notes += _coding_notes(event, frame[event], events, event_value)
    design = None if formula is None else Design(formula, frame)
    data = SurvivalData(
        frame[time],
        events,
        None if entry is None else frame[entry],
        None if design is None else design.matrix,
        event_value=event_value if event is None else None,
        origin=replace(origin, notes=tuple(notes)),
        design=design,
    )
    return data if group is None else _split(data, group, frame[group])


def _wanted_columns(roles: dict[str, str | None], formula: Formula | None) -> list[str]:
    uses = [(role, name) for role, name in roles.items() if name is not None or role == "time"]
    uses += [("a covariate", name) for name in (formula.columns if formula else [])]
    seen: dict[str, str] = {}
    for role, name in uses:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{role} must be the name of a column, not {name!r}")
        earlier = seen.setdefault(name, role)
        if earlier != role and (earlier, role) != ("entry", "a covariate"):
            raise InputError(f"column {name} cannot be both {earlier} and {role}")
    return list(seen)


def _unused_column_notes(header: Sequence[str], wanted: list[str], event: str | None, entry: str | None) -> list[str]:
    unused = [key for key in map(name_key, header) if key not in map(name_key, wanted)]
    notes = []
    if event is None and (likely := [name for name in unused if name in _EVENT_NAMES]):
        notes.append(f"EVERY ROW COUNTS AS AN EVENT. If {likely[0]} marks censoring, name it with event (--event).")
    if entry is None and (likely := [name for name in unused if name in _ENTRY_NAMES]):
        notes.append(f"Everyone is at risk from 0. If {likely[0]} holds entry times, name it with entry (--entry).")
    return notes


def _invalid_times(frame: pd.DataFrame, time: str, entry: str | None) -> dict[str, Flags]:
    times = {name: frame[name].to_numpy() for name in (time, entry) if name is not None}
    faults = {f"column {name} is negative": values < 0 for name, values in times.items()}
    faults |= {f"column {name} is infinite": np.isinf(values) for name, values in times.items()}
    if entry is not None:
        both = np.nan_to_num(np.append(times[time], times[entry]), posinf=0.0, neginf=0.0)
        exits, entries = np.split(merge_ties(np.maximum(both, 0.0)), 2)
        faults[f"{time} is not after {entry}"] = exits <= entries
    return faults


def _drop(faulty: Flags, reason: str, allowed: bool, remedy: str, origin: Origin) -> list[str]:
    if not allowed:
        origin.refuse(faulty, reason, remedy)
    dropped = int(faulty.sum())
    return [f"Dropped {counted(dropped, 'row')} where {reason}: {origin.name(faulty)}."] if dropped else []


def _coding_notes(name: str, column: pd.Series, events: Flags, event_value: Any) -> list[str]:
    censored = sorted({f"{code:g}" if isinstance(code, float) else code for code in _codes(column[~events])})
    if len(censored) > 1:
        return [f"The codes {listed(censored)} in column {name} all count as censored."]
    if event_value is None and "censor" in name_key(name):
        return [f"1 or true in column {name} is read as an EVENT. If it means censored, set event_value to 0."]
    return []


def _codes(column: pd.Series) -> list[float | str]:
    return [event_code(value) for value in column.unique()]


def _split(data: SurvivalData, name: str, column: pd.Series) -> dict[str, SurvivalData]:
    groups = as_labels(column)[0].cat
    if len(groups.categories) > MAX_GROUPS:
        raise InputError(f"column {name} has {len(groups.categories):,} groups; the limit is {MAX_GROUPS}")
    labels = [str(label).removesuffix(".0") if isinstance(label, float) else str(label) for label in groups.categories]
    return {label: data[groups.codes.to_numpy() == code] for code, label in enumerate(labels)}
