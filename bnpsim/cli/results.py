"""Commands that look at a study's results."""

from pathlib import Path
from typing import Annotated

import typer

from bnpsim.cli.study import Out, StudyFile
from bnpsim.errors import InputError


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
        raise typer.Exit(3) from None
    print(pd.DataFrame(list(outcome.rows)).to_csv(index=False), end="")
    if not outcome.converged:
        typer.echo("The chains did not converge.", err=True)
