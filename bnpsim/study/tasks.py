"""What one Dask task does: simulate or fit consecutive replicates of one cell, and return them as Parquet."""

import errno
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bnpsim import own_parts
from bnpsim.documents import FORMAT
from bnpsim.errors import ConvergenceWarning
from bnpsim.experiments.contract import Outcome, Streams
from bnpsim.study.plan import PlannedCell, stage
from bnpsim.study.store import list_pieces

_TYPES = {"status": pa.string(), "message": pa.string(), "metric": pa.string(), "value": pa.float64()}


@dataclass(frozen=True)
class Task:
    """A fit stops early once past `patience` seconds, so that a low estimate cannot put much work at risk."""

    store: Path
    seed: int
    cell: PlannedCell
    replicates: range
    patience: float = float("inf")


@dataclass(frozen=True)
class Result:
    folder: str
    replicates: range
    failed: int
    seconds: float
    content: bytes


def generate(task: Task) -> Result:
    assert task.cell.data_folder is not None
    tables = []
    for replicate in task.replicates:
        try:
            table = simulate(task.cell, Streams(task.seed, replicate))
        except Exception as error:
            _raise_if_machine_fault(error)
            continue  # the fit simulates again, and records the error
        tables.append(table.append_column("replicate", pa.array(np.full(len(table), replicate, np.int32))))
    stored = pa.concat_tables(tables or [pa.table({"replicate": pa.array([], pa.int32())})])
    return Result(task.cell.data_folder, task.replicates, 0, 0, _parquet(stored, use_dictionary=["replicate"]))


def simulate(cell: PlannedCell, streams: Streams) -> pa.Table:
    return pa.table(stage(cell.kind, "generate").simulate(cell.data, streams))


def run_replicate(cell: PlannedCell, streams: Streams, stored: pa.Table | None = None) -> Outcome:
    dataset = None
    if cell.data is not None:
        table = simulate(cell, streams) if stored is None else stored
        dataset = {name: table[name].to_numpy().copy() for name in table.column_names}
    outcome: Outcome = stage(cell.kind, "replicate").run(cell.fit, dataset, streams)
    return outcome


def fit(task: Task) -> Result:
    # The tables count these. A context manager would not be safe across a worker's threads.
    warnings.simplefilter("ignore", ConvergenceWarning)
    tables, failed, began = [], 0, time.monotonic()
    for replicate, stored in zip(task.replicates, _stored_data(task), strict=True):
        start = time.thread_time()
        try:
            outcome = run_replicate(task.cell, Streams(task.seed, replicate), stored)
            seconds = time.thread_time() - start
            status = "ok" if outcome.converged else "unconverged"
            tables.append(_as_table(outcome, replicate=replicate, status=status, message="", seconds=seconds))
        except (Exception, SystemExit) as error:
            _raise_if_machine_fault(error)
            failed += 1
            seconds, message = time.thread_time() - start, own_parts.explain(error)
            tables.append(
                _as_table(Outcome([]), replicate=replicate, status="failed", message=message, seconds=seconds)
            )
        if time.monotonic() - began > task.patience:
            break
    content = _parquet(pa.concat_tables(tables, promote_options="permissive"))
    return Result(task.cell.folder, task.replicates[: len(tables)], failed, time.monotonic() - began, content)


def _raise_if_machine_fault(error: BaseException) -> None:
    """These say nothing about the fit, so they must not be stored as its result."""
    faults = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EFBIG, errno.EIO, errno.ESTALE)
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in faults):
        raise error


def _stored_data(task: Task) -> Iterator[pa.Table | None]:
    """Each replicate's data set, or None where it must be simulated again, as on a worker without the disk."""
    folder = task.cell.data_folder
    pieces = list_pieces(task.store / folder, task.replicates.stop) if folder else []
    holder, table, owners = None, None, np.empty(0)
    for replicate in task.replicates:
        if holder is None or replicate not in holder.replicates:
            holder = next((piece for piece in pieces if replicate in piece.replicates), None)
            content = holder.read() if holder else None
            table = read_parquet(content) if content else None
            owners = np.empty(0) if table is None else table["replicate"].to_numpy()
        start, stop = np.searchsorted(owners, [replicate, replicate + 1])
        yield table.slice(start, stop - start).drop_columns("replicate") if table and stop > start else None


def _as_table(outcome: Outcome, **shared: Any) -> pa.Table:
    rows = outcome.rows or [{}]
    own_keys = sorted({key for row in rows for key in row} - {"metric", "value"})
    columns = {name: [value] * len(rows) for name, value in shared.items()}
    columns |= {name: [row.get(name) for row in rows] for name in [*own_keys, "metric"]}
    columns["value"] = [float(row.get("value", "nan")) for row in rows]
    return pa.table({name: pa.array(values, _TYPES.get(name)) for name, values in columns.items()})


def _parquet(table: pa.Table, **options: Any) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata({"bnpsim_format": str(FORMAT)}), sink, **options)
    return bytes(sink.getvalue())


def read_parquet(content: bytes, columns: list[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content), pre_buffer=False).read(columns, use_threads=False)
