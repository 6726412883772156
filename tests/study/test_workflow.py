"""Whole studies through real Snakemake and real Dask."""

import json
import os
import shlex
import signal
from contextlib import suppress

import psutil
import pytest
from typer.testing import CliRunner

import bnpsim as bs
from bnpsim.cli import app
from bnpsim.errors import InputError
from bnpsim.study.run import lock
from tests.study.studies import (
    ROOT,
    finish,
    fits_in,
    hear_ctrl_c,
    pieces,
    plan_run,
    run_here,
    run_jobs,
    small_study,
    start,
    tables,
    wait_for,
    write_study,
)


def is_free(folder):
    with suppress(InputError), lock(folder):
        return True


def test_a_study_survives_ctrl_c_and_kill_and_ends_with_an_unbroken_runs_tables(tmp_path):
    study, home = small_study("gated"), tmp_path / "étude {1}"
    expected = tables(run_here(tmp_path / "unbroken", study).folder)
    file, results = write_study(home, study), home / "results" / "small"
    (home / "gate").touch()
    for stop in (signal.SIGINT, signal.SIGKILL):
        process = start("bnpsim", "run", file.name, "--cores", 2, cwd=home, preexec_fn=hear_ctrl_c)
        try:
            wait_for(lambda: list(home.glob("waiting-*")) and pieces(results))
            family = psutil.Process(process.pid).children(recursive=True)
            assert not [link for member in family for link in member.net_connections("inet")]
            refused = CliRunner().invoke(app, ["run", str(file), "--out", str(home / "results")])
            assert f"in use by another run (process {process.pid}" in str(refused.exception)
        finally:
            os.killpg(process.pid, stop)
        code, output = finish(process)
        assert code == (130 if stop == signal.SIGINT else -stop), output
        assert "Traceback" not in output
        wait_for(lambda: is_free(results))
        wait_for(lambda family=family: not any(p.is_running() and p.status() != "zombie" for p in family))
        for path in home.glob("waiting-*"):
            path.unlink()
    (home / "gate").unlink()
    kept = pieces(results)
    code, output = finish(start("bnpsim", "run", file.name, "--cores", 2, cwd=home))
    assert code == 0, output
    assert f"{fits_in(kept)} are stored and {48 - fits_in(kept)} are to run" in output
    assert output.endswith("48 of 48 fits completed, 0 of them unconverged; 0 failed.\n")
    assert tables(results) == expected
    assert kept < pieces(results)

    captions = list(results.glob("figures/*.txt"))
    assert captions
    assert all(path.with_suffix(suffix).stat().st_size for path in captions for suffix in (".pdf", ".png", ".csv"))
    assert (results / "report.html").exists()
    assert json.loads((results / "provenance.json").read_text())["fits"]["growth"]["completed"] == 48
    again = CliRunner().invoke(app, ["run", str(file), "--out", str(home / "results"), "--dry-run"])
    assert "That is 0 jobs" in again.output


@pytest.fixture(scope="module")
def with_failures(tmp_path_factory):
    """One figure of a study with failed fits, built by plain Snakemake."""
    home = tmp_path_factory.mktemp("plain")
    study = small_study("fragile")
    study["experiments"]["unused"] = study["experiments"]["growth"] | {"n": [50]}
    options = ["--config", f"study={write_study(home, study)}", "figure=growth-mass_outside"]
    return home, *finish(start("snakemake", "--snakefile", ROOT / "Snakefile", "--cores", 2, *options, cwd=home))


def test_plain_snakemake_builds_one_figure_and_tells_of_failed_fits(with_failures):
    home, code, output = with_failures
    assert code != 0
    assert "ArithmeticError: out of order" in output
    assert all(f"Rule: {rule}" in output for rule in ("generate_data", "fit", "check_consistency", "draw_figures"))
    assert {path.stem for path in home.glob("results/small/figures/*")} == {"growth-mass_outside"}
    assert fits_in(pieces(home / "results" / "small")) == 48


def test_a_study_whose_model_always_fails_still_ends_in_a_report(tmp_path, monkeypatch):
    monkeypatch.setattr(bs.DirichletProcess, "_fit", lambda *arguments: 1 / 0)
    run = plan_run(tmp_path, small_study(replicates=2))
    run.begin()
    run_jobs(run, skip=())
    closing = CliRunner().invoke(app, ["run", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "results")])
    assert closing.exit_code == 3
    assert closing.output.endswith("8 of 12 fits completed, 0 of them unconverged; 4 failed.\n")
    assert len(bs.load_study(run.folder).tables["failures"]) == 4
    assert "ZeroDivisionError" in (run.folder / "report.html").read_text()


def test_plain_snakemake_refuses_a_folder_in_use(tmp_path):
    options = ["--cores", 1, "--config", f"study={write_study(tmp_path, small_study())}"]
    with lock(tmp_path / "results" / "small"):
        code, output = finish(start("snakemake", "--snakefile", ROOT / "Snakefile", *options, cwd=tmp_path))
    assert code != 0
    assert "in use by another run" in output
    assert not (tmp_path / "results" / "small" / "work").exists()


def test_status_gives_the_command_that_replays_a_failure(with_failures):
    shown = CliRunner().invoke(app, ["status", "--out", str(with_failures[0] / "results")]).output
    command = next(line for line in shown.splitlines() if "bnpsim replay" in line)
    replayed = CliRunner().invoke(app, shlex.split(command)[1:])
    assert replayed.exit_code == 3
    assert 'raise ArithmeticError("out of order")' in replayed.output
