"""What a plan still needs, packed into Snakemake jobs.

A job holds many cells, since starting Python costs as much as many fits. How work is packed changes no number.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bnpsim.study import outputs
from bnpsim.study.plan import Plan, PlannedCell
from bnpsim.study.store import Piece, gaps, list_pieces, split

Span = tuple[PlannedCell, range]

_OWN_RULES = ("consistency", "clt")
_BASE_MB = 600
_MB_PER_SUBJECT = 0.002
_SUMMARY_MB_PER_FIT = 0.005
# Run time asked of a cluster: a multiple of the estimate, and a margin for imports and compilation.
_SLOWNESS = 3
_MARGIN_MINUTES = 15


@dataclass(frozen=True)
class Job:
    """`work` lists (cell folder, first replicate, end). `after` names other jobs by their `target`."""

    rule: str
    name: str
    after: list[str]
    threads: int = 1
    mem_mb: int = _BASE_MB
    minutes: int = _MARGIN_MINUTES
    work: list[tuple[str, int, int]] = field(default_factory=list)
    experiments: list[str] = field(default_factory=list)

    @property
    def target(self) -> str:
        return f"{self.rule}/{self.name}"


@dataclass(frozen=True)
class Survey:
    """The store, set against a plan. `discard` holds the pieces that do not count."""

    missing: list[Span]
    damaged: list[Path]
    discard: list[Path]

    @property
    def fits(self) -> int:
        return sum(len(replicates) for _, replicates in self.missing)

    @property
    def seconds(self) -> float:
        return sum(cell.seconds * len(replicates) for cell, replicates in self.missing)


def distinct_cells(plan: Plan, experiments: list[str]) -> list[PlannedCell]:
    """Cells of equal content share their fits, so only the one with most replicates is kept."""
    cells = sorted((cell for name in experiments for cell in plan.cells[name]), key=lambda cell: cell.replicates)
    return list({cell.folder: cell for cell in cells}.values())


def survey(store: Path, cells: list[PlannedCell], retry_failed: bool = False) -> Survey:
    found = Survey([], [], [])

    def sound(pieces: list[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            damaged = piece.read() is None
            found.damaged.extend([piece.path] if damaged else [])
            if damaged or (retry_failed and piece.failed):
                found.discard.append(piece.path)
            else:
                yield piece

    for cell in cells:
        pieces = list(sound(list_pieces(store / cell.folder, cell.replicates)))
        found.missing.extend((cell, gap) for gap in gaps(range(cell.replicates), pieces))
    for folder, cell in _data_sets(found.missing).items():
        list(sound(list_pieces(store / folder, cell.replicates)))
    return found


def _data_sets(spans: list[Span]) -> dict[str, PlannedCell]:
    cells = sorted((cell for cell, _ in spans), key=lambda cell: (cell.replicates, cell.subjects))
    return {cell.data_folder: cell for cell in cells if cell.data_folder}


def data_to_store(plan: Plan, store: Path, missing: list[Span], discard: list[Path]) -> list[Span]:
    """The first replicates of every data set, as many as `stored_rows` allows. The rest are simulated at need."""
    everything = _data_sets([(cell, range(0)) for cell in plan.all_cells()])
    sizes: dict[str | None, int] = {}
    for cell in plan.all_cells():
        sizes[cell.data_folder] = max(sizes.get(cell.data_folder, 1), cell.subjects)
    kept = plan.execution.stored_rows // max(1, sum(sizes[folder] for folder in everything))
    spans: list[Span] = []
    for folder, cell in _data_sets(missing).items():
        pieces = [piece for piece in list_pieces(store / folder, cell.replicates) if piece.path not in discard]
        spans.extend((cell, gap) for gap in gaps(range(min(kept, cell.replicates)), pieces))
    return spans


def fit_jobs(plan: Plan, missing: list[Span], data: list[Span], cores: int | None) -> list[Job]:
    """`cores` is this machine's, or None when a cluster runs the jobs."""
    execution = plan.execution
    core_seconds = 60 * execution.job_minutes
    width = cores or execution.job_cores
    jobs = []
    if data:
        rows = sum(cell.subjects * len(replicates) for cell, replicates in data)
        threads = min(width, math.ceil((rows + 1) / 2_000_000))
        jobs.append(Job("generate_data", "0", [], threads, *_needs(data, threads, rows / 1e5), _listed(data)))
    after = [job.target for job in jobs]
    # Locally one job keeps every core busy to the end, and pays for its imports once.
    capacity = core_seconds * width if cores is None and not execution.distributed else math.inf
    for index, spans in enumerate(_pack(missing, capacity)):
        seconds = sum(cell.seconds * len(replicates) for cell, replicates in spans)
        fits = sum(len(replicates) for _, replicates in spans)
        threads = 1 if execution.distributed else min(width, fits, cores or math.ceil(seconds / core_seconds) or 1)
        jobs.append(Job("fit", str(index), after, threads, *_needs(spans, threads, seconds), _listed(spans)))
    return jobs


def _pack(spans: list[Span], capacity: float) -> Iterator[list[Span]]:
    """Largest data first, so that the cells of a job need about the same memory."""
    batch: list[Span] = []
    load = 0.0
    for cell, replicates in sorted(spans, key=lambda span: (-span[0].subjects, span[0].folder)):
        size = max(1, int(min(len(replicates), capacity / 8 / max(cell.seconds, 1e-6))))
        for part in split(replicates, size):
            if batch and load + cell.seconds * len(part) > capacity:
                yield batch
                batch, load = [], 0
            batch.append((cell, part))
            load += cell.seconds * len(part)
    if batch:
        yield batch


def _needs(spans: list[Span], threads: int, seconds: float) -> tuple[int, int]:
    each = _BASE_MB + _MB_PER_SUBJECT * max(cell.subjects for cell, _ in spans)
    return round(_BASE_MB + threads * each), _MARGIN_MINUTES + math.ceil(_SLOWNESS * seconds / threads / 60)


def _listed(spans: list[Span]) -> list[tuple[str, int, int]]:
    return [(cell.folder, replicates.start, replicates.stop) for cell, replicates in spans]


def output_jobs(plan: Plan, experiments: list[str], fits: list[Job], due: set[str]) -> list[Job]:
    """The steps in `due`, each after the jobs that it reads from. Experiments of one kind share their jobs."""
    jobs = []
    for kind in (*_OWN_RULES, "other"):
        names = [
            name for name in experiments if kind == (plan.kind(name) if plan.kind(name) in _OWN_RULES else "other")
        ]
        folders = {cell.folder for name in names for cell in plan.cells[name]}
        after = [job.target for job in fits if job.rule == "fit" and any(item[0] in folders for item in job.work)]
        count = sum(cell.replicates for name in names for cell in plan.cells[name])
        size = 1, round(2 * _BASE_MB + _SUMMARY_MB_PER_FIT * count), _MARGIN_MINUTES + count // 5000
        for step, rule in (("summary", f"check_{kind}"), ("figures", "draw_figures")):
            if chosen := [name for name in names if f"{step}-{name}" in due]:
                jobs.append(Job(rule, kind, after, *size, experiments=chosen))
                after = [jobs[-1].target]
    if outputs.AGGREGATE in due:
        count = sum(cell.replicates for cell in plan.all_cells())
        jobs.append(Job("aggregate", "0", [job.target for job in jobs], 1, 2000, _MARGIN_MINUTES + count // 5000))
    return jobs
