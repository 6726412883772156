"""What each Snakemake rule runs: `python -m bnpsim.study.job <work>/<rule>/<name>.done THREADS`."""

import sys
import time
from pathlib import Path

from bnpsim.errors import InputError
from bnpsim.files import write_atomically
from bnpsim.study import backends, outputs, tasks
from bnpsim.study.fingerprints import require_same_code
from bnpsim.study.plan import Plan
from bnpsim.study.schedule import Job, Span
from bnpsim.study.store import gaps, list_pieces, read_json, split, write_piece

_ROWS_IN_DATA_PIECE = 100_000


def run_job(marker: Path, threads: int) -> None:
    work = marker.absolute().parents[1]
    folder = work.parents[1]
    plan, listing = Plan.load(work / "plan.json"), read_json(work / "jobs.json")
    if marker.parent.name == "count_failures":
        _count_failures(plan, folder, listing["experiments"])
        marker.touch()
        return
    job = Job(**listing["jobs"][f"{marker.parent.name}/{marker.stem}"])
    plan.own_files.use()
    if job.work:
        code = {module: plan.package[module] for module in plan.fit_modules}
        backends.require_same_environment(code, plan.libraries, "this job")
        cells = {cell.folder: cell for cell in plan.all_cells()}
        spans = [(cells[name], range(start, stop)) for name, start, stop in job.work]
        if job.rule == "fit":
            _fit(plan, folder / "store", spans, threads, marker.with_suffix(".progress"))
        else:
            _generate(plan, folder / "store", spans, threads)
    else:
        require_same_code(plan.package, "this job")
        _publish(plan, work, job, listing["keys"], listing["figure"])
    write_atomically(marker, b"")


def _generate(plan: Plan, store: Path, spans: list[Span], threads: int) -> None:
    todo = [
        tasks.Task(store, plan.seed, cell, part)
        for cell, replicates in spans
        for part in split(replicates, max(1, _ROWS_IN_DATA_PIECE // max(1, cell.subjects)))
    ]
    with backends.local(plan.own_files, threads) as run:
        run(tasks.generate, todo, lambda result: _keep(store, result))


def _keep(store: Path, result: tasks.Result) -> None:
    write_piece(store / result.folder, result.replicates, result.failed, result.content)


def _fit(plan: Plan, store: Path, spans: list[Span], threads: int, progress_file: Path) -> None:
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

    with backends.distributed(plan) if plan.execution.distributed else backends.local(plan.own_files, threads) as run:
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
        _require_current(self.path.parents[1])
        write_atomically(self.path, str(self.done).encode())
        if time.monotonic() > self._printed + 15:
            self._printed = time.monotonic()
            print(f"fitted {self.done:,} of {self.total:,}", file=sys.stderr, flush=True)


def _publish(plan: Plan, work: Path, job: Job, keys: dict[str, str], figure: str | None) -> None:
    folder = work.parents[1]
    if job.rule == "aggregate":
        from bnpsim.study.aggregate import aggregate

        outputs.stamp(folder, outputs.AGGREGATE, keys[outputs.AGGREGATE], aggregate(plan, folder))
        return
    from bnpsim.study import publish

    drawing = job.rule == "draw_figures"
    for name in job.experiments:
        step = f"figures-{name}" if drawing else f"summary-{name}"
        files = publish.draw(plan, folder, name, figure) if drawing else publish.summarize(plan, folder, name)
        _require_current(work)
        for path, content in files.items():
            write_atomically(path, content)
        outputs.stamp(folder, step, keys[step], files, whole=not (drawing and figure))


def _require_current(work: Path) -> None:
    if not (work / "plan.json").exists():
        raise InputError("a newer run has taken over this study")


def _count_failures(plan: Plan, folder: Path, experiments: list[str]) -> None:
    from bnpsim.study.status import FAILED_FITS_EXIT, describe_failures, read_status

    status = read_status(plan, folder, experiments)
    print(*describe_failures(status, plan.file, 3), sep="\n", file=sys.stderr)
    if status.failed:
        sys.exit(FAILED_FITS_EXIT)


def main(marker: Path, threads: int) -> int:
    try:
        run_job(marker, threads)
    except KeyboardInterrupt:
        return 130
    except (InputError, OSError, MemoryError) as error:
        reason = "out of memory" if isinstance(error, MemoryError) else str(error).split("\n\nTraceback")[0]
        print(f"bnpsim: job {marker.parent.name}/{marker.stem}: {reason}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
