"""Starting Snakemake on a prepared run, and following it."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from platformdirs import user_cache_path

from bnpsim.errors import InputError
from bnpsim.study.run import Run
from bnpsim.study.settings import suggest
from bnpsim.study.wiring import WORKFLOW_HOME, python_path


def available_cores() -> int:
    """Those of the allocation, not of the node."""
    from dask.system import cpu_count

    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or ""
    return min(int(cpu_count()), int(allocated)) if allocated.isdigit() else int(cpu_count())


def find_profile(profile: str) -> Path:
    bundled = WORKFLOW_HOME / "workflow" / "profiles"
    for folder in (Path(profile), bundled / profile):
        if any(folder.glob("config*.yaml")):
            return folder.absolute()
    names = [folder.name for folder in bundled.iterdir()]
    raise InputError(f"--profile: {profile!r} is not a folder with a config.yaml{suggest(profile, names)}")


def log_path(run: Run) -> Path:
    return run.work / "snakemake.log"


def launch(run: Run, options: Sequence[str], held: IO[str], show: Callable[[int, int], None]) -> bool:
    """Run every job, calling `show` with the finished fits and jobs. Snakemake inherits the lock."""
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(WORKFLOW_HOME / "Snakefile")]
    command += ["--config", f"work={run.work.relative_to(run.folder)}", "--nolock", "--keep-going"]
    command += ["--scheduler", "greedy", "--drop-metadata", "--nocolor", *options]
    # Jobs get the path that activating this environment would give.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    environment = os.environ | {"PYTHONPATH": python_path(), "PATH": path}
    if not _can_write(user_cache_path("snakemake")):
        environment["XDG_CACHE_HOME"] = str((run.folder / ".snakemake" / "cache").absolute())
    with log_path(run).open("wb") as log:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=run.folder,
            env=environment,
            pass_fds=[held.fileno()],
        )
    try:
        while True:
            try:
                return bool(child.wait(1) == 0)
            except subprocess.TimeoutExpired:
                show(*_progress(run))
    except BaseException:
        _stop(child)
        raise


def _can_write(folder: Path) -> bool:
    return os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK)


def _progress(run: Run) -> tuple[int, int]:
    fits = sum(int(path.read_bytes() or 0) for path in run.work.glob("fit/*.progress"))
    return fits, len(list(run.work.glob("*/*.done")))


def _stop(child: subprocess.Popen[bytes]) -> None:
    """A terminal's Ctrl-C has reached the jobs too. A signal to this process alone has not."""
    import psutil

    try:
        child.wait(3)
    except subprocess.TimeoutExpired:
        family = psutil.Process(child.pid).children(recursive=True)
        child.send_signal(signal.SIGINT)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                if "bnpsim.study.job" in member.cmdline():
                    member.terminate()
        child.wait()


def job_errors(run: Run) -> list[str]:
    """What failed jobs said: our own messages, or else the end of the log."""
    logs = [log_path(run), *sorted((run.folder / ".snakemake" / "slurm_logs").rglob(f"*{run.work.name}*/*.log"))]
    lines = [line for log in logs for line in log.read_text(errors="replace").splitlines()]
    ours = list(dict.fromkeys(line for line in lines if line.startswith("bnpsim: ")))[:10]
    return ours + _disk_advice(run.folder) or lines[-40:]


def _disk_advice(folder: Path) -> list[str]:
    """A full disk may have kept a job's own message out of the log."""
    full = shutil.disk_usage(folder).free < 1_000_000
    return [f"bnpsim: the disk of {folder} is full. Free some space, and run the same command."] if full else []
