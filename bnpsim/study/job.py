"""What each Snakemake rule runs: `python -m bnpsim.study.job <work>/<rule>/<name>.done THREADS`."""

import gc
import sys
from pathlib import Path

from bnpsim.documents import read_json
from bnpsim.errors import InputError
from bnpsim.files import write_atomically
from bnpsim.study import outputs
from bnpsim.study.fingerprints import require_same_code
from bnpsim.study.plan import Plan, require_current, require_same_environment
from bnpsim.study.replicates import store_data, store_fits
from bnpsim.study.schedule import Job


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
        require_same_environment(plan.fit_code, plan.libraries, "this job")
        cells = {cell.folder: cell for cell in plan.all_cells()}
        spans = [(cells[name], range(start, stop)) for name, start, stop in job.work]
        if job.rule == "fit":
            store_fits(plan, folder / "store", spans, threads, marker.with_suffix(".progress"))
        else:
            store_data(plan, folder / "store", spans, threads)
    else:
        require_same_code(plan.package, "this job")
        _publish(plan, work, job, listing["keys"], listing["figure"])
    write_atomically(marker, b"")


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
        require_current(work)
        for path, content in files.items():
            write_atomically(path, content)
        outputs.stamp(folder, step, keys[step], files, whole=not (drawing and figure))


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
    gc.freeze()  # sweeping the libraries' objects on the way out takes most of a second
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
