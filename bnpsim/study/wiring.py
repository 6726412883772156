"""What the Snakefile's rules ask about a run. A cluster job reads the Snakefile again, so this imports little."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bnpsim.errors import InputError

if TYPE_CHECKING:
    from bnpsim.study.run import Run

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the workflow inside the package, and a checkout beside it.
WORKFLOW_HOME = _PACKAGE if (_PACKAGE / "Snakefile").exists() else _PACKAGE.parent
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def python_path() -> str:
    """What makes a process that starts in another folder import this same package."""
    paths = [Path(path).absolute() for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    checkout = [] if WORKFLOW_HOME == _PACKAGE else [WORKFLOW_HOME]
    return os.pathsep.join(dict.fromkeys(map(str, [*checkout, *paths])))


@cache
def _read_listing(work: str) -> dict[str, Any]:
    listing: dict[str, Any] = json.loads(Path(work, "jobs.json").read_bytes())
    return listing


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"bnpsim: {error}")


class Wiring:
    """`bnpsim run` passes a prepared `work` folder. Plain `snakemake` passes a `study`, which is planned here."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._work = str(config.get("work", ""))
        self._run: Run | None = None
        self.distributed = False
        # Dask supplies the parallelism, and a threaded BLAS would also change the last digits.
        limits = " ".join(f"{name}=1" for name in _ONE_THREAD)
        python = (
            shlex.join(["env", f"PYTHONPATH={python_path()}", sys.executable]).replace("{", "{{").replace("}", "}}")
        )
        self.command = f"{limits} {python} -P -m bnpsim.study.job {{output:q}} {{threads}}"
        if not workflow.is_main_process:
            return
        if not self._work:
            with _without_traceback():
                self._plan(workflow, config)
        self.distributed = self._listing(self._work)["distributed"]

    def _plan(self, workflow: Any, config: Mapping[str, Any]) -> None:
        from bnpsim.study.run import plan_file, prepare

        if unknown := set(config) - {"study", "out", "figure"}:
            raise InputError(f"unknown config key {min(unknown)!r}; name a study with --config study=FILE")
        plan = plan_file(Path(str(config.get("study") or Path(workflow.basedir, "config", "config.yaml"))))
        folder = Path(str(config.get("out", "results")), plan.study["name"])
        # The executor is not known yet, but only a cluster's has a limit on jobs.
        cores = None if workflow.resource_settings.nodes else workflow.resource_settings.cores or 1
        self._run = prepare(plan, folder, cores, config.get("figure"))
        self._work = str(self._run.work)
        print(*self._run.describe(), sep="\n", file=sys.stderr)

    def begin(self) -> None:
        """Snakemake calls this before its first job, and not in a dry run."""
        if self._run:
            from bnpsim.study.run import lock

            with _without_traceback():
                self._lock = lock(self._run.folder)
                self._run.begin()

    def _listing(self, work: str) -> dict[str, Any]:
        return self._run.listing if self._run else _read_listing(work)

    def _job(self, rule: str, wildcards: Any) -> Any:
        return self._listing(wildcards.work)["jobs"][f"{rule}/{wildcards.name}"]

    def jobs(self, wildcards: object) -> list[str]:
        return [f"{self._work}/{target}.done" for target in self._listing(self._work)["jobs"]]

    def targets(self, wildcards: object) -> list[str]:
        """`bnpsim run` counts the failures itself."""
        return [f"{self._work}/count_failures/0.done"] if self._run else self.jobs(wildcards)

    def inputs(self, rule: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: [f"{wildcards.work}/{target}.done" for target in self._job(rule, wildcards)["after"]]

    def threads(self, rule: str) -> Callable[[Any], int]:
        return lambda wildcards: int(self._job(rule, wildcards)["threads"])

    def need(self, rule: str, resource: str) -> Callable[[Any, int], int]:
        """Each retry asks for twice as much."""
        return lambda wildcards, attempt: int(self._job(rule, wildcards)[resource] * 2 ** (attempt - 1))
