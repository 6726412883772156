"""One experiment's tables and figures, as the content of each file."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bnpsim.documents import FORMAT, read_json
from bnpsim.errors import InputError
from bnpsim.exports import as_csv, figure_files
from bnpsim.study.plan import Plan, PlannedCell, stage
from bnpsim.study.rows import read_rows

_FITS_IN_BATCH = 30_000


def _tables_path(folder: Path, experiment: str) -> Path:
    """A copy for later steps, which keeps what CSV loses: the difference between a label "1" and a number."""
    return folder / "store" / "tables" / f"{experiment}.json"


def read_tables(folder: Path, experiment: str) -> dict[str, pd.DataFrame]:
    tables = read_json(_tables_path(folder, experiment))["tables"]
    return {suffix: pd.DataFrame(columns) for suffix, columns in tables.items()}


def summarize(plan: Plan, folder: Path, experiment: str) -> dict[Path, bytes]:
    summary, settings = stage(plan.kind(experiment), "summary"), plan.settings(experiment)
    split_by = getattr(summary, "SPLIT_BY", ())
    passes: list[tuple[Any, Sequence[str], list[str | None] | None]] = [(summary.summarize, split_by, None)]
    if hasattr(summary, "summarize_trends"):
        passes.append(
            (summary.summarize_trends, [key for key in split_by if key != "n"], [*summary.TREND_METRICS, None])
        )
    parts = defaultdict(list)
    for function, keys, metrics in passes:
        for cells in _batches(plan.cells[experiment], keys):
            for suffix, table in function(
                settings, plan.catalogue, read_rows(folder / "store", cells, metrics)
            ).items():
                parts[suffix].append(table)
    tables = {suffix: _joined(found) for suffix, found in sorted(parts.items())}
    columns = {suffix: table.to_dict("list") for suffix, table in tables.items()}
    files = {_tables_path(folder, experiment): json.dumps({"format": FORMAT, "tables": columns}).encode()}
    for suffix, table in tables.items():
        files[folder / "tables" / f"{experiment}{'-' if suffix else ''}{suffix}.csv"] = as_csv(table)
    return files


def _batches(cells: list[PlannedCell], split_by: Sequence[str]) -> Iterator[list[PlannedCell]]:
    """As few batches as memory allows, with no group of cells divided."""
    groups = defaultdict(list)
    for cell in cells:
        groups[tuple(cell.keys.get(key) for key in split_by)].append(cell)
    batch: list[PlannedCell] = []
    for group in groups.values():
        if batch and sum(cell.replicates for cell in batch + group) > _FITS_IN_BATCH:
            yield batch
            batch = []
        batch += group
    yield batch


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Sorted by its keys, so that the order of the study file leaves no trace."""
    table = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    if "metric" not in table or table.empty:
        return table
    keys = list(table.columns[: table.columns.get_loc("metric") + 1])
    return table.sort_values(keys, kind="stable", ignore_index=True, key=_sortable)


def _sortable(column: pd.Series) -> pd.Series:
    return column.astype(str) if column.dtype == object else column


def draw(plan: Plan, folder: Path, experiment: str, only: str | None) -> dict[Path, bytes]:
    figures = stage(plan.kind(experiment), "figures")
    rows = read_rows(folder / "store", plan.cells[experiment], getattr(figures, "METRICS", None))
    drawn = figures.draw(plan.settings(experiment), plan.catalogue, read_tables(folder, experiment), rows)
    plots = {f"{experiment}-{name}": plot for name, plot in drawn.items()}
    if only is not None:
        if only not in plots:
            raise InputError(f"there is no figure {only!r}; choose from {', '.join(plots)}")
        plots = {only: plots[only]}
    files: dict[Path, bytes] = {}
    for name, plot in plots.items():
        contents = figure_files(plot.figure) | {"csv": as_csv(plot.data), "txt": f"{plot.caption}\n".encode()}
        files |= {folder / "figures" / f"{name}.{suffix}": content for suffix, content in contents.items()}
    return files
