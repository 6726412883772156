"""Fits on a real Dask scheduler and worker processes, all on loopback."""

import json
import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from bnpsim.errors import InputError
from tests.study.studies import ROOT, pieces, run_here, small_study, start, tables, wait_for

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def spawn(stack, folder, command, *arguments, path=ROOT):
    log = stack.enter_context((folder / "dask.log").open("a"))
    process = start(f"distributed.cli.dask_{command}", *LOOPBACK, *arguments, cwd=folder, path=path, stdout=log)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def without_package(folder):
    (folder / "bare").mkdir()
    (folder / "bare" / "bnpsim.py").write_text("raise ModuleNotFoundError('No module named bnpsim')")
    return folder / "bare"


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scheduler")
    with ExitStack() as stack:
        spawn(
            stack,
            folder,
            "scheduler",
            "--port",
            0,
            "--scheduler-file",
            folder / "scheduler.json",
            path=without_package(folder),
        )
        wait_for(lambda: (folder / "scheduler.json").exists() and (folder / "scheduler.json").read_text().endswith("}"))
        yield json.loads((folder / "scheduler.json").read_text())["address"]


def on(scheduler, study, wait=120):
    return study | {"execution": {"scheduler": scheduler, "wait_seconds": wait}}


def test_no_workers_is_an_error_and_no_hang(scheduler, tmp_path):
    with pytest.raises(InputError, match="no workers for 1 s"):
        run_here(tmp_path, on(scheduler, small_study(), wait=1))


def test_no_scheduler_is_an_error(tmp_path):
    with socket.socket() as deaf, pytest.raises(InputError, match="cannot reach"):
        deaf.bind(("127.0.0.1", 0))
        run_here(tmp_path, on(f"tcp://127.0.0.1:{deaf.getsockname()[1]}", small_study(), wait=0.5))


def test_a_killed_worker_changes_no_number(scheduler, tmp_path):
    study, home = small_study("gated"), tmp_path / "cluster"
    expected = tables(run_here(tmp_path / "local", study).folder)
    home.mkdir()
    (home / "gate").touch()
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        workers = {spawn(stack, tmp_path, "worker", scheduler, "--no-nanny", "--nthreads", 2).pid for _ in range(2)}
        running = pool.submit(run_here, home, on(scheduler, study))
        busy = int(wait_for(lambda: list(home.glob("waiting-*")))[0].name.split("-")[1])
        assert busy in workers
        os.kill(busy, signal.SIGKILL)
        (home / "gate").unlink()
        assert tables(running.result().folder) == expected


def test_a_worker_with_other_code_is_refused(scheduler, tmp_path):
    other = shutil.copytree(ROOT / "bnpsim", tmp_path / "other" / "bnpsim")
    with (other / "metrics.py").open("a") as source:
        source.write("EDITED = True\n")
    with ExitStack() as stack, pytest.raises(InputError, match=r"a Dask worker has other code .*bnpsim\.metrics"):
        spawn(stack, tmp_path, "worker", scheduler, "--no-nanny", "--nthreads", 1, path=other.parent)
        run_here(tmp_path, on(scheduler, small_study()))
    assert not pieces(tmp_path / "results" / "small")


def test_a_worker_without_the_package_is_an_error_and_no_hang(scheduler, tmp_path):
    with ExitStack() as stack, pytest.raises(InputError, match="need the same bnpsim"):
        spawn(stack, tmp_path, "worker", scheduler, "--no-nanny", "--nthreads", 1, path=without_package(tmp_path))
        run_here(tmp_path, on(scheduler, small_study()))
