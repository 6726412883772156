"""Filling the store with one job's data sets or fits."""

import sys
import time
from pathlib import Path

from bnpsim.files import write_atomically
from bnpsim.study import backends, cluster, tasks
from bnpsim.study.plan import Plan, require_current
from bnpsim.study.schedule import Span
from bnpsim.study.store import gaps, list_pieces, split, write_piece

_ROWS_IN_DATA_PIECE = 100_000


def store_data(plan: Plan, store: Path, spans: list[Span], threads: int) -> None:
    todo = [
        tasks.Task(store, plan.seed, cell, part)
        for cell, replicates in spans
        for part in split(replicates, max(1, _ROWS_IN_DATA_PIECE // max(1, cell.subjects)))
    ]
    with backends.local(plan.own_files, threads) as run:
        run(tasks.generate, todo, lambda result: _keep(store, result))


def _keep(store: Path, result: tasks.Result) -> None:
    write_piece(store / result.folder, result.replicates, result.failed, result.content)


def store_fits(plan: Plan, store: Path, spans: list[Span], threads: int, progress_file: Path) -> None:
    """Tasks that ran out of patience leave gaps, which the next round fills in pieces of a better size."""
    # A piece is what a kill can lose. It grows with the study, to keep the number of files down.
    piece_seconds = min(60, max(1, sum(cell.seconds * cell.replicates for cell in plan.all_cells()) / 2000))
    measured: dict[str, float] = {}
    progress = _Progress(progress_file, sum(len(replicates) for _, replicates in spans))

    def keep(result: tasks.Result) -> None:
        _keep(store, result)
        measured[result.folder] = result.seconds / len(result.replicates)
        progress.add(len(result.replicates))

    def remaining() -> list[tasks.Task]:
        todo = [
            tasks.Task(store, plan.seed, cell, part, 2 * piece_seconds)
            for cell, replicates in spans
            for gap in gaps(replicates, list_pieces(store / cell.folder, replicates.stop))
            for part in split(gap, max(1, int(piece_seconds / max(measured.get(cell.folder, cell.seconds), 1e-3))))
        ]
        progress.done = progress.total - sum(len(task.replicates) for task in todo)
        return _in_order(todo)

    with cluster.distributed(plan) if plan.execution.distributed else backends.local(plan.own_files, threads) as run:
        while todo := remaining():
            run(tasks.fit, todo, keep)


def _in_order(todo: list[tasks.Task]) -> list[tasks.Task]:
    """One task for each kind of code first, so that workers compile different samplers. Then longest first."""
    todo = sorted(todo, key=lambda task: -task.cell.seconds)
    openers = {task.cell.code: index for index, task in enumerate(todo)}
    chosen = set(openers.values())
    return [*(todo[index] for index in openers.values()), *(t for index, t in enumerate(todo) if index not in chosen)]


class _Progress:
    """A count in a file, for `bnpsim run` to show, and now and then a line for Snakemake's log."""

    def __init__(self, path: Path, total: int) -> None:
        self.path, self.total, self.done = path, total, 0
        self._printed = time.monotonic()

    def add(self, fits: int) -> None:
        self.done += fits
        require_current(self.path.parents[1])
        write_atomically(self.path, str(self.done).encode())
        if time.monotonic() > self._printed + 15:
            self._printed = time.monotonic()
            print(f"fitted {self.done:,} of {self.total:,}", file=sys.stderr, flush=True)
