"""Opt-in, since it needs root and Slurm: `make test-slurm`."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.study.slurm_cluster import slurm_cluster
from tests.study.studies import (
    PARTS,
    finish,
    hear_ctrl_c,
    pieces,
    run_here,
    small_study,
    start,
    tables,
    wait_for,
    write_study,
)

pytestmark = pytest.mark.skipif(not os.environ.get("BNPSIM_TEST_SLURM"), reason="set BNPSIM_TEST_SLURM=1")

GREEDY = """
def greedy(data, times):
    if os.environ.get("SLURM_JOB_ID") == "2":  # the first attempt at the fits
        raise MemoryError
    return empirical(data, times)
"""


@pytest.fixture
def inside():
    # A short path, for munge's socket.
    with tempfile.TemporaryDirectory() as state, slurm_cluster(Path(state)) as words:
        yield words


def submitted(inside):
    listing = subprocess.check_output([*inside, "squeue", "-h", "-t", "all", "-S", "i", "-o", "%k %T %C %m"], text=True)
    return [line.split() for line in listing.splitlines()]


def test_slurm_jobs_give_the_local_tables_and_retry_with_more_memory(inside, tmp_path):
    (tmp_path / "parts.py").write_text(PARTS + GREEDY)
    study = small_study("greedy") | {"execution": {"job_cores": 2}}
    expected = tables(run_here(tmp_path, study).folder)
    command = ["run", "study.yaml", "--out", "on slurm", "--profile", "slurm"]
    code, output = finish(start("bnpsim", *command, cwd=tmp_path, before=inside))
    assert code == 0, output
    assert tables(tmp_path / "on slurm" / "small") == expected
    fits = [job[1:] for job in submitted(inside) if job[0].startswith("rule_fit")]
    assert fits == [["FAILED", "1", "1200M"], ["COMPLETED", "1", "2400M"]]


def test_ctrl_c_cancels_the_slurm_jobs_and_the_same_command_carries_on(inside, tmp_path):
    study, results = small_study("gated"), tmp_path / "results" / "small"
    expected = tables(run_here(tmp_path / "unbroken", study).folder)
    command = ["run", write_study(tmp_path, study), "--profile", "slurm"]
    (tmp_path / "gate").touch()
    process = start("bnpsim", *command, cwd=tmp_path, before=inside, preexec_fn=hear_ctrl_c)
    try:
        wait_for(lambda: list(tmp_path.glob("waiting-*")) and pieces(results))
    finally:
        os.killpg(process.pid, signal.SIGINT)
    code, output = finish(process)
    assert code == 130, output
    wait_for(lambda: [job[1] for job in submitted(inside) if job[0].startswith("rule_fit")] == ["CANCELLED"])
    (tmp_path / "gate").unlink()
    kept = pieces(results)
    code, output = finish(start("bnpsim", *command, cwd=tmp_path, before=inside))
    assert code == 0, output
    assert tables(results) == expected
    assert kept < pieces(results)


def test_dask_jobqueue_workers_give_the_local_tables(inside, tmp_path):
    study = small_study("empirical")
    expected = tables(run_here(tmp_path / "local", study).folder)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"cores": 1, "memory": "2GB", "scheduler_options": loopback, "worker_extra_args": ["--host=127.0.0.1"]}
    study["execution"] = {"jobqueue": {"cluster": "slurm", "jobs": 2, "options": options}, "wait_seconds": 120}
    code, output = finish(start("bnpsim", "run", write_study(tmp_path, study), cwd=tmp_path, before=inside))
    assert code == 0, output
    assert tables(tmp_path / "results" / "small") == expected
    assert len(submitted(inside)) == 2
