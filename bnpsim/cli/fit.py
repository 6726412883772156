"""`bnpsim fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

UNCONVERGED_STATUS = 3


def _flag(metavar: str, text: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **options)


def fit(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, Excel or Parquet file.")],
    time: Annotated[str, _flag("COL", "The time of the event or of censoring.", "--time")],
    event: Annotated[str | None, _flag("COL", "1, true or yes for an event. [default: all are events]")] = None,
    event_value: Annotated[list[str] | None, _flag("V", "The code of an event; repeat for several.")] = None,
    entry: Annotated[str | None, _flag("COL", "The time of delayed entry.")] = None,
    group: Annotated[str | None, _flag("COL", "Fit each group apart, and compare them.")] = None,
    covariates: Annotated[str | None, _flag("FORMULA", "Such as 'age + C(stage)'.")] = None,
    model: Annotated[
        str | None,
        _flag(
            "TYPE",
            "mixture_hazard, dirichlet_process, beta_process, gamma_process, dirichlet_mixture or "
            "proportional_hazards. "
            "[default: the first; beta_process for heavily tied times; with covariates, the last]",
        ),
    ] = None,
    kernel: Annotated[
        str | None,
        _flag("TYPE", "weibull_clock (the default), rectangular, ornstein_uhlenbeck, dykstra_laud or exponential."),
    ] = None,
    settings: Annotated[
        list[str] | None, _flag("KEY=VALUE", "Set a prior, such as measure.sigma=0.3.", "--set")
    ] = None,
    at: Annotated[str | None, _flag("T,T", "Times at which to report.")] = None,
    horizon: Annotated[float | None, _flag("T", "End of the restricted mean. [default: end of follow-up]")] = None,
    start: Annotated[float | None, _flag("T", "Condition on survival to T. [default: the first entry]")] = None,
    subject: Annotated[list[str] | None, _flag("COL=V,COL=V", "Report curves for these covariates.")] = None,
    level: Annotated[float, _flag("P", "Probability of the intervals.")] = 0.95,
    loo: Annotated[bool, typer.Option("--loo", help="Also give the leave-one-out log score.")] = False,
    drop_incomplete: Annotated[bool, typer.Option("--drop-incomplete", help="Drop rows with a missing value.")] = False,
    drop_invalid: Annotated[bool, typer.Option("--drop-invalid", help="Drop rows with impossible times.")] = False,
    decimal: Annotated[str | None, _flag("MARK", "'.' or ',', where the file leaves it in doubt.")] = None,
    sheet: Annotated[str | None, _flag("NAME", "The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, _flag("NAME", "Of a text file. [default: utf-8]")] = None,
    draws: Annotated[int, _flag("N", "Draws in each chain.", min=10)] = 1000,
    chains: Annotated[int, _flag("N", "Chains.", min=1)] = 4,
    seed: Annotated[int, _flag("N", "The same seed gives the same result.", min=0)] = 1,
    out: Annotated[Path | None, _flag("DIR", "Where to write. [default: <file's name>-fit]")] = None,
) -> None:
    """Fit one data file: print a summary, and save it with a figure and the posterior.

    An earlier fit in the same folder moves to a subfolder. Exits with 3 if the chains did not converge.
    """
    from bnpsim.fitting import choice
    from bnpsim.fitting.arms import choose_window
    from bnpsim.reading.survival import read_data

    chosen = choice.choose_model(model, kernel, settings or [], covariates is not None)
    times = None if at is None else choice.parse_times(at)
    options: dict[str, Any] = {"drop_incomplete": drop_incomplete, "drop_invalid": drop_invalid, "group": group}
    options |= {"decimal": decimal, "sheet": sheet, "encoding": encoding}
    codes = event_value[0] if event_value and len(event_value) == 1 else event_value or None
    data = read_data(file, time, event, codes, entry, covariates, **options)
    groups = data if isinstance(data, dict) else {"": data}
    notes = []
    if not (model or kernel or settings or loo or covariates) and choice.needs_jumps(groups.values()):
        chosen, notes = choice.choose_model("beta_process", None, [], False), [choice.SWITCH_NOTE]
    window = choose_window(list(groups.values()), start, times, horizon, level)
    meaning = f"{event} = {' or '.join(event_value or ['1/true/yes'])}" if event else "every row"
    roles = {"time": time, "event": meaning, "entry": entry, "group": group, "covariates": covariates}
    subjects = [choice.parse_subject(text) for text in subject or []]

    from bnpsim.fitting.command import Request, run

    folder = out or Path(f"{file.stem}-fit")
    request = Request(
        file.expanduser(), groups, roles, chosen, notes, window, subjects, draws, chains, seed, loo, folder
    )
    if not run(request):
        raise typer.Exit(UNCONVERGED_STATUS)
