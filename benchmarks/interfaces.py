"""CPU-seconds of what a user waits for besides sampling: starting up, reading, curves, summaries, files, the report."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bnpsim as bs
from bnpsim.report import write_report

_STUDY = """
name: timed
seed: 1
truths: {rising: {type: weibull, shape: 2}}
models: {dp: {type: dirichlet_process, n0: 1, guess: {type: exponential}}}
experiments:
  growth: {type: consistency, truths: [rising], models: [dp], n: [30, 100, 300], censoring: [0, 0.3], replicates: 5}
"""


def timings(quick: bool) -> Iterator[tuple[str, float]]:
    """Cold means with no compiled code on disk: Python's for the import, Numba's for the fit. `quick` skips those."""
    large = 100_000 if quick else 1_000_000
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = {size: _write_data(folder / f"{size}.csv", size) for size in (200, 10_000, large)}
        yield from _commands(folder, files, quick)
        for size, file in files.items():
            yield from _library(folder, size, file)
        (folder / "study.yaml").write_text(_STUDY)
        _python("-m", "bnpsim", "run", str(folder / "study.yaml"), "--out", str(folder), "--cores", "1")
        yield "report of a small study", _seconds(partial(write_report, folder / "timed"))


def _commands(folder: Path, files: dict[int, Path], quick: bool) -> Iterator[tuple[str, float]]:
    fits = {
        size: partial(
            _python,
            "-m",
            "bnpsim",
            "fit",
            str(file),
            "--time",
            "time",
            "--event",
            "event",
            "--out",
            str(folder / "fit"),
        )
        for size, file in files.items()
    }
    with_model = partial(_python, "-c", "import bnpsim; bnpsim.MixtureHazard")
    if not quick:
        yield "import bnpsim and a model, cold", _seconds(partial(with_model, PYTHONPYCACHEPREFIX=str(folder / "pyc")))
        yield "bnpsim fit, 200 rows, cold", _seconds(partial(fits[200], NUMBA_CACHE_DIR=str(folder / "numba")))
    fits[200]()
    yield "import bnpsim", _seconds(partial(_python, "-c", "import bnpsim"))
    yield "import bnpsim and a model", _seconds(with_model)
    yield "bnpsim --help", _seconds(partial(_python, "-m", "bnpsim", "--help"))
    for size, fit in fits.items():
        yield f"bnpsim fit, {size:,} rows", _seconds(fit)


def _library(folder: Path, size: int, file: Path) -> Iterator[tuple[str, float]]:
    read = partial(bs.read_data, file, "time", "event")
    posterior, stored = bs.MixtureHazard().fit(read(), seed=1), folder / f"{size}.nc"
    # Loads the libraries, which the commands above have already paid for.
    bs.load(posterior.save(folder / "first.nc", overwrite=True))
    tasks: dict[str, Callable[[], object]] = {
        "read_data": read,
        "survival at 1,000 times": partial(posterior.survival, np.linspace(0, 2, 1000)),
        "summary at 10 times": partial(posterior.summary, np.linspace(0.2, 2, 10)),
        "median": posterior.median,
        "restricted mean": partial(posterior.restricted_mean, 2),
        "save": partial(posterior.save, stored),
        "load": partial(bs.load, stored),
    }
    for name, task in tasks.items():
        yield f"{name}, {size:,} rows", _seconds(task)


def _write_data(path: Path, size: int) -> Path:
    rng = np.random.default_rng(size)
    lifetime, censoring = rng.lognormal(0, 0.8, size), rng.exponential(3, size)
    table = pd.DataFrame({"time": np.minimum(lifetime, censoring), "event": (lifetime <= censoring).astype(int)})
    table.to_csv(path, index=False)
    return path


def _python(*arguments: str, **environment: str) -> None:
    subprocess.run([sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True)


def _seconds(task: Callable[[], object]) -> float:
    """User and system time, of this process and of those that it waited for."""
    before = sum(os.times()[:4])
    task()
    return sum(os.times()[:4]) - before
