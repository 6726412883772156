"""The pipeline against its targets: `python -m benchmarks.pipeline [planning] [memory] [scaling]`.

Each ratio is a target over a cost, or a result over its target, so that more is better.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Comparison, Speed
from bnpsim.experiments.contract import Streams
from bnpsim.study import tasks
from bnpsim.study.plan import Plan
from bnpsim.study.run import plan_file, prepare
from bnpsim.study.status import read_status
from bnpsim.study.store import split, write_piece

DEFAULT_STUDY = Path(__file__).parents[1] / "config" / "config.yaml"


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_gb: float


def measure(*arguments: Any) -> Cost:
    """CPU time is of all the processes that a command starts, and memory is of the largest."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9)


def write_study(folder: Path, models: dict[str, Any], truths: int, sizes: list[int], replicates: int) -> Path:
    """Kaplan-Meier and a Weibull fit join the models."""
    named = {f"shape {1 + k}": {"type": "weibull", "shape": 1 + k, "scale": 1} for k in range(truths)}
    growth = {"type": "consistency", "truths": [*named], "models": [*models], "n": sizes, "replicates": replicates}
    study = {"name": "large", "seed": 1, "truths": named, "models": models, "experiments": {"growth": growth}}
    (folder / "large.yaml").write_text(json.dumps(study))
    return folder / "large.yaml"


def planning(folder: Path, quick: bool) -> Iterator[Comparison]:
    """4 kernels x 3 priors x 5 sizes x 500 replicates."""
    kernels = [
        {"type": "dykstra_laud"},
        {"type": "rectangular", "tau": 0.5},
        {"type": "ornstein_uhlenbeck", "kappa": 1},
        {"type": "exponential", "scale": 1},
    ]
    model = {"type": "mixture_hazard", "kernel": kernels, "measure": {"sigma": [0, 0.3, 0.6]}}
    file = write_study(folder, {"m": model}, 1, [30, 100, 1000, 10_000, 100_000], 500)
    snakefile = DEFAULT_STUDY.parents[1] / "Snakefile"
    commands = {
        "bnpsim run": ["bnpsim", "run", file, "--out", folder, "--dry-run", "--profile", "slurm"],
        "snakemake": ["snakemake", "-ns", snakefile, "-d", folder, "--config", f"study={file}"],
    }
    for name, command in commands.items():
        wall = measure(*command).wall
        yield Comparison("dry run of 35,000 fits in 10 s", f"{name}: {wall:.1f} s", Speed(10), Speed(wall), 1)


def fill_store(plan: Plan, store: Path) -> None:
    """Two real replicates of each cell. The others repeat the second with noise, in pieces of 50."""
    for cell in plan.all_cells():
        first = tasks.fit(tasks.Task(store, plan.seed, cell, range(1)))
        write_piece(store / cell.folder, first.replicates, 0, first.content)
        second = tasks.read_parquet(tasks.fit(tasks.Task(store, plan.seed, cell, range(1, 2))).content)
        rng = Streams(plan.seed, 0)("noise", cell.id)
        for replicates in split(range(1, cell.replicates), 50):
            rows = second.take(np.tile(np.arange(len(second)), len(replicates)))
            values = rows["value"].to_numpy() * rng.uniform(0.99, 1, len(rows))
            columns = {name: rows[name] for name in rows.column_names}
            sink = pa.BufferOutputStream()
            pq.write_table(pa.table(columns | {"replicate": np.repeat(replicates, len(second)), "value": values}), sink)
            write_piece(store / cell.folder, replicates, 0, bytes(sink.getvalue()))


def memory(folder: Path, quick: bool) -> Iterator[Comparison]:
    """One truth is the hardest case, since all its methods are compared with each other."""
    model = {"type": "dirichlet_process", "n0": list(range(1, 11)), "guess": {"type": "exponential", "scale": 1}}
    fits = 30_000 if quick else 300_000
    for truths in (5, 1):
        file = write_study(folder, {"dp": model}, truths, [10, 20, 30, 40, 50], fits // (60 * truths))
        results = folder / str(truths)
        fill_store(plan_file(file), results / "store")
        prepared = prepare(plan_file(file), results, 1)
        prepared.begin()
        for job in prepared.jobs:
            cost = measure("bnpsim.study.job", prepared.work / f"{job.target}.done", 1)
            case = f"{truths} truths, {job.rule}: {cost.peak_gb:.2f} GB, {cost.cpu:.0f} s"
            yield Comparison(f"aggregating {fits:,} fits in 2 GB", case, Speed(2), Speed(cost.peak_gb), 1)


def scaling(folder: Path, quick: bool) -> Iterator[Comparison]:
    """The default study on two cores with nothing compiled, and then on two cores and on one."""
    if quick:
        return
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "numba")
    costs, tables = {}, {}
    for name, cores in {"cold": 2, "two": 2, "one": 1}.items():
        cost = costs[name] = measure("bnpsim", "run", DEFAULT_STUDY, "--out", folder / name, "--cores", cores)
        results = folder / name / "default"
        tables[name] = {file.name: file.read_bytes() for file in results.glob("tables/**/*.csv")}
        fitting = read_status(Plan.load(results / "store" / "plan.json"), results).counts["seconds"].sum()
        case = f"{name}: {fitting:.0f} of {cost.cpu:.0f} s, in {cost.wall:.0f} s and {cost.peak_gb:.2f} GB"
        yield Comparison("share of CPU inside fits", case, Speed(fitting), Speed(cost.cpu), 0.85)
    if not (tables["one"] and tables["cold"] == tables["two"] == tables["one"]):
        raise RuntimeError("the runs' tables differ")
    yield Comparison("two cores against one", "warm", Speed(costs["one"].wall), Speed(costs["two"].wall), 1.7)


PARTS = {part.__name__: part for part in (planning, memory, scaling)}


def run(quick: bool, names: tuple[str, ...] = tuple(PARTS)) -> Iterator[Comparison]:
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            yield from PARTS[name](Path(folder), quick)


if __name__ == "__main__":
    for found in run(False, tuple(sys.argv[1:] or PARTS)):
        print(f"{found.feature}, {found.case}: {found.ratio:.2f}, and must reach {found.must_reach}", flush=True)
