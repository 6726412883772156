"""One run of a study: its folder, its lock, and the frozen plan that its jobs read."""

import fcntl
import os
import shutil
import socket
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from bnpsim.documents import write_json
from bnpsim.errors import InputError
from bnpsim.files import PARTIAL_SUFFIX
from bnpsim.study import outputs, schedule
from bnpsim.study.config import read_study
from bnpsim.study.plan import Plan, make_plan
from bnpsim.study.schedule import Job, Survey
from bnpsim.study.settings import suggest

_REPLACED_FOLDERS = ("work", "previous", "tables", "figures")


def plan_file(file: Path, scheduler: str | None = None) -> Plan:
    study = read_study(file)
    if scheduler:
        study = replace(study, execution=study.execution.model_copy(update={"scheduler": scheduler, "jobqueue": None}))
    return make_plan(study)


def lock(folder: Path) -> IO[str]:
    """Hold the folder while the returned file is open. The system frees it when its holders die, however they do."""
    taken = [name for name in _REPLACED_FOLDERS if (folder / name).exists()]
    if taken and not any((folder / name).exists() for name in ("store/lock", "store/plan.json", "provenance.json")):
        raise InputError(
            f"{folder} is no study's folder, and a run would replace its {taken[0]}/; choose another --out"
        )
    (folder / "store").mkdir(parents=True, exist_ok=True)
    held = (folder / "store" / "lock").open("a+")
    try:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with held:
            held.seek(0)
            raise InputError(f"{folder} is in use by another run ({held.read()}); wait, or stop that run") from None
    held.truncate(0)
    held.write(f"process {os.getpid()} on {socket.gethostname()}")
    held.flush()
    return held


@dataclass(frozen=True)
class Run:
    """`work` is new for each run, so Snakemake's own records of earlier runs never matter."""

    plan: Plan
    folder: Path
    work: Path
    survey: Survey
    experiments: list[str]
    planned_fits: int
    jobs: list[Job]
    keys: dict[str, str]
    stale: set[str]
    damaged: list[Path]
    figure: str | None

    def begin(self) -> None:
        """Call this with the folder locked. Queued jobs of an earlier run then find their plan gone, and stop."""
        shutil.rmtree(self.work.parent, ignore_errors=True)
        for path in [*self.survey.discard, *self.folder.rglob(f".*{PARTIAL_SUFFIX}")]:
            path.unlink(missing_ok=True)
        outputs.retire(self.folder, {step: key for step, key in self.keys.items() if step not in self.stale})
        self.plan.save(self.folder / "store" / "plan.json")
        self.plan.save(self.work / "plan.json")
        write_json(self.work / "jobs.json", self.listing)

    @cached_property
    def listing(self) -> dict[str, Any]:
        """The part of the run that the Snakefile reads."""
        return {
            "figure": self.figure,
            "experiments": self.experiments,
            "keys": self.keys,
            "distributed": self.plan.execution.distributed,
            "jobs": {job.target: vars(job) for job in self.jobs},
        }

    def describe(self) -> list[str]:
        stored = self.planned_fits - self.survey.fits
        return [
            *(f"Damaged, and so made again: {path}" for path in self.damaged),
            f"{self.plan.study['name']}: {self.planned_fits:,} fits, of which {stored:,} are stored and "
            f"{self.survey.fits:,} are to run, in about {duration(self.survey.seconds)} of CPU time.",
        ]


def prepare(plan: Plan, folder: Path, cores: int | None, figure: str | None = None, retry_failed: bool = False) -> Run:
    """Decide what to run, and write nothing. `cores` is None when a cluster runs the jobs."""
    experiments = list(plan.cells) if figure is None else [_experiment_of(figure, plan)]
    cells = schedule.distinct_cells(plan, experiments)
    survey = schedule.survey(folder / "store", cells, retry_failed)
    keys = outputs.step_keys(plan)
    unfinished = {cell.folder for cell, _ in survey.missing}
    refitted = [name for name in plan.cells if any(cell.folder in unfinished for cell in plan.cells[name])]
    stale = {f"{step}-{name}" for name in refitted for step in ("summary", "figures")}
    stale |= {outputs.AGGREGATE} if stale else set()
    steps = [f"{step}-{name}" for name in experiments for step in ("summary", "figures")]
    due: set[str] = set()
    damaged = list(survey.damaged)
    for step in steps if figure else [*steps, outputs.AGGREGATE]:
        changed = None if step in stale else outputs.damaged_files(folder, step, keys[step])
        damaged.extend(folder / name for name in changed or () if (folder / name).exists())
        if changed != [] or (step == outputs.AGGREGATE and due) or (figure and step.startswith("figures-")):
            due.add(step)
    data = schedule.data_to_store(plan, folder / "store", survey.missing, survey.discard)
    jobs = schedule.fit_jobs(plan, survey.missing, data, cores)
    jobs += schedule.output_jobs(plan, experiments, jobs, due)
    work = folder / "work" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    fits = sum(cell.replicates for cell in cells)
    return Run(plan, folder, work, survey, experiments, fits, jobs, keys, stale, damaged, figure)


def _experiment_of(figure: str, plan: Plan) -> str:
    for name in plan.cells:
        if figure.startswith(f"{name}-"):
            return name
    raise InputError(
        f"a figure's name is <experiment>-<figure>, and {figure!r} has no experiment{suggest(figure, plan.cells)}"
    )


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} h"


def leftovers(plan: Plan, folder: Path) -> list[Path]:
    """What the study no longer needs: results of other settings, seeds or code, and the files of past runs."""
    needed = {folder / "store" / name for cell in plan.all_cells() for name in (cell.folder, cell.data_folder) if name}
    stored = {*folder.glob("store/fits/*"), *folder.glob("store/data/*")}
    return sorted(stored - needed) + [path for name in ("previous", "work", ".snakemake") for path in folder.glob(name)]
