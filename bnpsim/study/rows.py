"""Reading stored replicates back as long tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from bnpsim.errors import InputError
from bnpsim.study.plan import PlannedCell
from bnpsim.study.store import list_pieces
from bnpsim.study.tasks import read_parquet

_FIT_COLUMNS = ["replicate", "status", "message", "seconds"]


def _pieces(store: Path, cell: PlannedCell, whole: bool, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Each replicate once and in order, even where pieces overlap. `whole` makes a missing one an error."""
    reached = count = 0
    for piece in list_pieces(store / cell.folder, cell.replicates):
        wanted = range(max(reached, piece.replicates.start), min(cell.replicates, piece.replicates.stop))
        if not wanted:
            continue
        if (content := piece.read()) is None:
            if whole:
                raise InputError(f"{piece.path} is damaged; `bnpsim run` makes it again")
            continue
        table = read_parquet(content, columns)
        if wanted != piece.replicates:
            start, stop = np.searchsorted(table["replicate"].to_numpy(), [wanted.start, wanted.stop])
            table = table.slice(start, stop - start)
        reached, count = wanted.stop, count + len(wanted)
        yield table
    if whole and count < cell.replicates:
        raise InputError(f"{store / cell.folder} lacks replicates of {cell.setting}; `bnpsim run` makes them")


def read_rows(
    store: Path, cells: Sequence[PlannedCell], metrics: Sequence[str | None] | None = None, whole: bool = True
) -> pd.DataFrame:
    """The `rows` of the experiment contract, in an order that does not depend on how they were stored.

    None among `metrics` keeps the rows of failed fits.
    """
    tables, counts = [], []
    for cell in cells:
        found = [_only(table.drop_columns("seconds"), metrics) for table in _pieces(store, cell, whole)]
        counts.append(sum(map(len, found)))
        if found:
            tables.append(pa.concat_tables(found, promote_options="permissive").combine_chunks())
    if not tables:
        return pd.DataFrame(columns=[*cells[0].keys, "replicate", "status", "message", "metric", "value"])
    stored = pa.concat_tables(tables, promote_options="permissive")
    first, last = ["replicate", "status", "message"], ["metric", "value"]
    rows = stored.select([*first, *sorted(set(stored.column_names) - {*first, *last}), *last]).to_pandas()
    keys = pd.DataFrame([cell.keys for cell in cells]).take(np.repeat(np.arange(len(cells)), counts))
    return pd.concat([keys.reset_index(drop=True), rows], axis="columns")


def _only(table: pa.Table, metrics: Sequence[str | None] | None) -> pa.Table:
    if metrics is None:
        return table
    import pyarrow.compute as pc

    return table.filter(pc.is_in(table["metric"], pa.array(metrics, pa.string())))


def read_fits(store: Path, cell: PlannedCell) -> pd.DataFrame:
    """One row for each stored replicate: its status, message and CPU-seconds."""
    tables = []
    for table in _pieces(store, cell, whole=False, columns=_FIT_COLUMNS):
        tables.append(table.take(np.unique(table["replicate"].to_numpy(), return_index=True)[1]))
    return pa.concat_tables(tables).to_pandas() if tables else pd.DataFrame(columns=_FIT_COLUMNS)
