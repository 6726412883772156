"""Commands that look at a study's results."""

from pathlib import Path
from typing import Annotated

import typer

from bnpsim.cli.study import Out, StudyFile
from bnpsim.errors import InputError

Results = Annotated[Path, typer.Argument(help="The results folder of a finished study.")]
Reference = Annotated[Path, typer.Option(metavar="DIR", help="A reference, or the results of another run.")]
_DEFAULT = Path("results/default")
_REFERENCE = Path("results/reference")


def status(
    study: Annotated[Path | None, typer.Argument(help="A study file or results folder. [default: all in DIR]")] = None,
    out: Out = Path("results"),
) -> None:
    """Show progress and failed fits, with the command that replays one."""
    from bnpsim.study.plan import Plan
    from bnpsim.study.run import plan_file
    from bnpsim.study.status import describe_failures, read_status

    if study is None or study.is_dir():
        home = study or out
        paths = [*home.glob("store/plan.json"), *sorted(home.glob("*/store/plan.json"))]
        if not paths:
            raise InputError(f"no study has run in {home}")
        studies = [(Plan.load(path), path.parents[1]) for path in paths]
    else:
        plan = plan_file(study)
        studies = [(plan, out / plan.study["name"])]
    for plan, folder in studies:
        found = read_status(plan, folder)
        counts = found.counts.rename(columns={"seconds": "CPU-seconds"}).round(1)
        print(folder, counts.to_string(), *describe_failures(found, plan.file, 20), sep="\n")


def replay(
    file: StudyFile,
    cell: Annotated[str, typer.Argument(help="The cell's id, from `bnpsim status` or store/cells.csv.")],
    replicate: Annotated[int, typer.Argument(min=0, help="Counted from 0.")],
) -> None:
    """Run one replicate here, with its seeds, and print its rows or its traceback. Nothing is stored."""
    import traceback

    import pandas as pd
    from threadpoolctl import threadpool_limits

    from bnpsim.experiments.contract import Streams
    from bnpsim.study.run import plan_file
    from bnpsim.study.status import FAILED_FITS_EXIT
    from bnpsim.study.tasks import run_replicate

    plan = plan_file(file)
    found = [planned for planned in plan.all_cells() if planned.id == cell]
    if not found:
        raise InputError(f"{file} has no cell {cell!r}; store/cells.csv in its results lists them")
    if replicate >= (count := max(planned.replicates for planned in found)):
        raise InputError(f"the replicates of that cell run from 0 to {count - 1}")
    typer.echo(f"{found[0].setting}, replicate {replicate}", err=True)
    try:
        with threadpool_limits(1):
            outcome = run_replicate(found[0], Streams(plan.seed, replicate))
    except Exception:
        traceback.print_exc()
        raise typer.Exit(FAILED_FITS_EXIT) from None
    print(pd.DataFrame(list(outcome.rows)).to_csv(index=False), end="")
    if not outcome.converged:
        typer.echo("The chains did not converge.", err=True)


def compare(results: Results = _DEFAULT, reference: Reference = _REFERENCE) -> None:
    """Compare a run's tables with a reference's, within Monte Carlo error. Exits with 1 if they differ."""
    from bnpsim.study.comparison import compare_runs

    found = compare_runs(results, reference)
    for difference in found.differences[:40]:
        print(difference)
    if found.unjudged:
        print(f"{found.unjudged:,} estimates are not equal, and have no Monte Carlo error to judge them by.")
    print(f"{found.compared:,} estimates compared: {len(found.differences):,} differences beyond Monte Carlo error.")
    if found.differences:
        raise typer.Exit(1)


def keep(
    results: Results = _DEFAULT,
    reference: Reference = _REFERENCE,
    figure: Annotated[list[str] | None, typer.Option(help="Keep this figure too. May be repeated.")] = None,
) -> None:
    """Make a finished run the reference that `compare` uses."""
    from bnpsim.study.reference import keep_reference

    print(f"Kept {len(keep_reference(results, reference, figure or []))} files in {reference}.")


def clean(
    file: StudyFile,
    out: Out = Path("results"),
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
) -> None:
    """Delete the stored results that the study, as it now stands, does not use."""
    import shutil

    from bnpsim.study.run import leftovers, lock, plan_file

    plan = plan_file(file)
    folder = out / plan.study["name"]
    if not (folder / "store").is_dir():
        raise InputError(f"no study has run in {folder}")
    with lock(folder):
        paths = leftovers(plan, folder)
        size = sum(file.stat().st_size for path in paths for file in path.rglob("*") if file.is_file())
        what = f"{sum(path.parent.name == 'fits' for path in paths):,} unused cells and old files, {size / 1e6:,.1f} MB"
        if not yes:
            typer.confirm(f"Delete {what}, from {folder}?", abort=True)
        for path in paths:
            shutil.rmtree(path)
    print(f"Deleted {what}.")
