import io
import subprocess
import sys
import zipfile

import pandas as pd
from typer.testing import CliRunner

import bnpsim as bs
from bnpsim.cli import app
from tests.study.studies import ROOT, finish, pieces, run_here, small_study, start, write_study


def test_help_and_the_snakefile_import_nothing_heavy():
    code = "import sys, bnpsim.cli, bnpsim.study.wiring; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split()
    assert not {"numpy", "pandas", "pydantic", "snakemake"} & set(loaded)


def test_a_bad_study_gets_one_line_and_starts_nothing(tmp_path):
    code, output = finish(start("bnpsim", "run", write_study(tmp_path, {"name": "x", "seed": 1}).name, cwd=tmp_path))
    assert (code, output) == (1, "bnpsim: study.yaml: experiments: is missing\n")
    assert not (tmp_path / "results").exists()


def test_init_writes_a_study_that_plans_and_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["init"]).exit_code == 0
    assert "exists" in str(CliRunner().invoke(app, ["init"]).exception)
    assert "of CPU time" in CliRunner().invoke(app, ["run", "study.yaml", "--dry-run"]).output
    assert [path.name for path in tmp_path.iterdir()] == ["study.yaml"]


def test_a_replay_gives_the_stored_numbers(tmp_path):
    run = run_here(tmp_path, small_study(n=[10]))
    cell = next(cell for cell in run.plan.all_cells() if cell.keys["model"] == "dp")
    printed = CliRunner().invoke(app, ["replay", str(tmp_path / "study.yaml"), cell.id, "4"]).stdout
    stored = bs.load_study(run.folder).replicates("growth").query("model == 'dp' and replicate == 4")
    replayed = pd.read_csv(io.StringIO(printed), converters={"value": lambda text: float(text or "nan")})
    pd.testing.assert_series_equal(replayed["value"], stored["value"], check_index=False, check_exact=True)


def test_old_results_go_only_when_asked(tmp_path):
    old = pieces(run_here(tmp_path, small_study(n=[10], replicates=2)).folder)
    results = run_here(tmp_path, small_study(n=[12], replicates=2)).folder
    both = pieces(results)
    command = ["clean", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "results")]
    assert CliRunner().invoke(app, command, input="n\n").exit_code == 1
    assert old < pieces(results) == both
    assert CliRunner().invoke(app, command, input="y\n").exit_code == 0
    assert pieces(results) == both - old


def test_the_wheel_holds_the_workflow_and_every_file_of_the_package(tmp_path):
    assert finish(start("hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT))[0] == 0
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = set(wheel.namelist())
    package = [path for path in (ROOT / "bnpsim").rglob("*.*") if path.suffix != ".pyc"]
    workflow = [ROOT / "Snakefile", *(ROOT / "workflow").rglob("*.*")]
    assert {path.relative_to(ROOT).as_posix() for path in package} <= shipped
    assert {f"bnpsim/{path.relative_to(ROOT).as_posix()}" for path in workflow} <= shipped
