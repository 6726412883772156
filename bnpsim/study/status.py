"""How far a study has come, and which fits failed."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bnpsim.experiments.tables import COUNTS
from bnpsim.study.plan import Plan
from bnpsim.study.rows import read_fits

FAILURE_COLUMNS = ["experiment", "cell", "setting", "replicate", "status", "message"]
FAILED_FITS_EXIT = 3


@dataclass(frozen=True)
class Status:
    """`counts` has a row for each experiment. `failures` has one for each failed or unconverged fit."""

    counts: pd.DataFrame
    failures: pd.DataFrame

    @property
    def failed(self) -> int:
        return int(self.counts["failed"].sum())


def read_status(plan: Plan, folder: Path, experiments: list[str] | None = None) -> Status:
    counts, failures = {}, []
    for name in experiments or plan.cells:
        totals = pd.Series(0.0, [*COUNTS, "seconds"])
        for cell in plan.cells[name]:
            fits = read_fits(folder / "store", cell)
            status = fits["status"].to_numpy()
            failed, unconverged = (status == "failed").sum(), (status == "unconverged").sum()
            totals += [cell.replicates, len(fits) - failed, failed, unconverged, fits["seconds"].to_numpy().sum()]
            for fit in fits[status != "ok"].itertuples() if failed or unconverged else ():
                failures.append((name, cell.id, cell.setting, fit.replicate, fit.status, fit.message))
        counts[name] = totals
    table = pd.DataFrame(counts).T.astype(dict.fromkeys(COUNTS, int))
    return Status(table, pd.DataFrame(failures, columns=FAILURE_COLUMNS))


def replay_command(file: str, cell: str, replicate: int) -> str:
    return shlex.join(["bnpsim", "replay", file, cell, str(replicate)])


def describe_failures(status: Status, file: str, most: int) -> list[str]:
    """The first fit with each distinct message, and last a count of them all."""
    failed = status.failures[status.failures["status"] == "failed"]
    lines = []
    for fit in failed.drop_duplicates(["experiment", "message"]).head(most).itertuples():
        lines.append(f"Failed in {fit.experiment} ({fit.setting}), replicate {fit.replicate}: {fit.message}")
        lines.append(f"  {replay_command(file, fit.cell, fit.replicate)}")
    totals = status.counts[COUNTS].sum()
    lines.append(
        f"{totals['completed']:,} of {totals['planned']:,} fits completed, "
        f"{totals['unconverged']:,} of them unconverged; {totals['failed']:,} failed."
    )
    return lines
