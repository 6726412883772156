"""Small studies for tests, and two ways to run them."""

import copy
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from bnpsim.study.job import run_job
from bnpsim.study.run import plan_file, prepare

ROOT = Path(__file__).parents[2]
PARTS = """
import os
import time
from pathlib import Path

import numpy as np


def rising(t, slope):
    return slope * t


def empirical(data, times):
    return (data.time[:, None] > times).mean(axis=0)


def fragile(data, times):
    if data.time[0] > data.time[1]:
        raise ArithmeticError("out of order")
    return empirical(data, times)


def gated(data, times):
    # While the file `gate` exists, waits on the smallest data sets, which are fitted last.
    gate = Path(__file__).with_name("gate")
    while len(data) == 10 and gate.exists():
        gate.with_name(f"waiting-{os.getpid()}").touch()
        time.sleep(0.05)
    return empirical(data, times)
"""
_SMALL = {
    "name": "small",
    "seed": 7,
    "truths": {"rising": {"type": "weibull", "shape": 2, "scale": 1}},
    "models": {"dp": {"type": "dirichlet_process", "n0": 2, "guess": {"type": "exponential", "scale": 1.5}}},
    "experiments": {
        "growth": {"type": "consistency", "truths": ["rising"], "models": ["dp"], "n": [10, 30], "replicates": 6}
    },
}


def own(name, file="parts.py", **parameters):
    return {"type": "python", "file": file, "name": name, **parameters}


def small_study(estimator=None, **growth):
    """Three methods at two sizes, and one more with `estimator`."""
    study = copy.deepcopy(_SMALL)
    study["experiments"]["growth"] |= {"draws": 50, **growth}
    if estimator:
        study["estimators"] = {"mine": own(estimator)}
        study["experiments"]["growth"]["estimators"] = ["mine"]
    return study


def write_study(folder, study):
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "parts.py").exists():
        (folder / "parts.py").write_text(PARTS)
    (folder / "study.yaml").write_text(json.dumps(study))
    return folder / "study.yaml"


def plan_run(folder, study, cores=1, **options):
    return prepare(plan_file(write_study(folder, study)), folder / "results" / study["name"], cores, **options)


def run_jobs(run, skip=("draw_figures", "aggregate")):
    """In this process, without Snakemake, and by default no further than the tables."""
    for job in run.jobs:
        if job.rule not in skip:
            run_job(run.work / f"{job.target}.done", 1)
    return run


def run_here(folder, study, **options):
    run = plan_run(folder, study, **options)
    run.begin()
    return run_jobs(run)


def tables(results):
    found = {path.name: path.read_bytes() for path in results.glob("tables/growth*.csv")}
    assert found
    return found


def pieces(results):
    return set(results.glob("store/fits/*/*.parquet"))


def fits_in(paths):
    """The number of replicates in these pieces, by their names."""
    return sum(int(last) - int(first) + 1 for first, last, *_ in (path.name.split("-") for path in paths))


def start(module, *arguments, cwd, before=(), path=ROOT, **options):
    """`python -m module`, in a process group of its own."""
    return subprocess.Popen(
        [*before, sys.executable, "-m", module, *map(str, arguments)],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True} | options,
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(path)},
    )


def hear_ctrl_c():
    """A shell's background job, which pytest may be, starts with it ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def finish(process):
    output = process.communicate(timeout=900)[0]
    return process.returncode, output


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found
