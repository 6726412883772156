"""`bnpsim init` and `bnpsim run`."""

import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bnpsim.errors import InputError

if TYPE_CHECKING:
    from bnpsim.study.run import Run

StudyFile = Annotated[Path, typer.Argument(help="The study file.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Results go in DIR/<the study's name>.")]


def init(file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("study.yaml")) -> None:
    """Write an annotated study file to start from."""
    from bnpsim.files import write_atomically

    file = file / "study.yaml" if file.is_dir() or not file.suffix else file
    if file.exists():
        raise InputError(f"{file} exists; give another name")
    write_atomically(file, (Path(__file__).parent / "study.yaml").read_bytes())
    print(f"Wrote {file}. Run it with: bnpsim run {shlex.quote(str(file))}")


def run(
    file: StudyFile,
    out: Out = Path("results"),
    cores: Annotated[int | None, typer.Option(min=1, help="Cores to use. [default: all that are allocated]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the fits and CPU time, and run nothing.")] = False,
    profile: Annotated[str | None, typer.Option(help="slurm, or the folder of a Snakemake profile.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="Send the fits to the Dask scheduler at this address.")] = None,
    figure: Annotated[str | None, typer.Option(help="Build only this figure, named <experiment>-<figure>.")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Run failed fits again, same seeds.")] = False,
) -> None:
    """Run a study, or whatever of it is not yet stored. Exits with 3 if any fit failed."""
    from bnpsim.study import launch
    from bnpsim.study.run import lock, plan_file, prepare

    plan = plan_file(file, scheduler)
    folder = out / plan.study["name"]
    if profile:
        local_cores, options = None, ["--profile", str(launch.find_profile(profile))]
        options += ["--cores", str(cores)] if cores else []
    else:
        local_cores = cores or launch.available_cores()
        options = ["--cores", str(local_cores)]
    figure = figure and Path(figure).name.removesuffix(".pdf").removesuffix(".png")
    if dry_run:
        _print_dry_run(prepare(plan, folder, local_cores, figure, retry_failed))
        return
    with lock(folder) as held:
        prepared = prepare(plan, folder, local_cores, figure, retry_failed)
        print(*prepared.describe(), sep="\n", flush=True)
        prepared.begin()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with _progress(prepared) as show:
                finished = not prepared.jobs or launch.launch(prepared, options, held, show)
        except KeyboardInterrupt:
            print("Stopped. Finished fits are kept, and the same command carries on.", file=sys.stderr)
            raise typer.Exit(130) from None
        _close(prepared, file, finished)


def _close(prepared: Run, file: Path, finished: bool) -> None:
    from bnpsim.study import launch
    from bnpsim.study.status import FAILED_FITS_EXIT, describe_failures, read_status

    status = read_status(prepared.plan, prepared.folder, prepared.experiments)
    if not finished:
        print(*launch.job_errors(prepared), *describe_failures(status, str(file), 3), sep="\n", file=sys.stderr)
        raise InputError(f"the study did not finish; see {launch.log_path(prepared)}. Finished fits are kept")
    product = f"figures/{prepared.figure}.pdf" if prepared.figure else "report.html"
    print(f"Results are in {prepared.folder}: open {prepared.folder / product}")
    print(*describe_failures(status, str(file), 3), sep="\n")
    if status.failed:
        raise typer.Exit(FAILED_FITS_EXIT)


def _print_dry_run(prepared: Run) -> None:
    from bnpsim.study.run import duration

    width = max(map(len, prepared.experiments))
    for name in prepared.experiments:
        cells = prepared.plan.cells[name]
        fits, seconds = sum(c.replicates for c in cells), sum(c.replicates * c.seconds for c in cells)
        print(f"{name:{width}}  {len(cells):6,} cells  {fits:9,} fits  {duration(seconds):>8} of CPU")
    print(*prepared.describe(), f"That is {len(prepared.jobs):,} jobs. Nothing was run.", sep="\n")


@contextmanager
def _progress(prepared: Run) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and elsewhere a line at lengthening intervals."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    began, next_line = time.monotonic(), 5.0
    columns = BarColumn(), "{task.description}", TimeElapsedColumn()
    bar = Progress(*columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal)
    task = bar.add_task("starting", total=prepared.survey.fits + len(prepared.jobs))

    def show(fits: int, jobs: int) -> None:
        nonlocal next_line
        text = f"{fits:,} of {prepared.survey.fits:,} fits, {jobs:,} of {len(prepared.jobs):,} jobs"
        bar.update(task, completed=fits + jobs, description=text, refresh=True)
        if not console.is_terminal and (elapsed := time.monotonic() - began) > next_line:
            next_line = elapsed + max(10, elapsed / 10)
            print(f"[{elapsed:.0f} s] {text}", file=sys.stderr, flush=True)

    if console.is_terminal:
        with bar:
            yield show
    else:
        yield show
