"""What is run again, and what is not."""

import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnpsim as bs
from bnpsim.errors import InputError
from bnpsim.exports import as_csv
from bnpsim.study import fingerprints, store, tasks
from bnpsim.study.results import read_table
from bnpsim.study.run import lock
from bnpsim.study.status import read_status
from tests.study.studies import PARTS, ROOT, fits_in, own, pieces, plan_run, run_here, run_jobs, small_study, tables

GAMMA = {"type": "gamma_process", "c": 2, "guess": {"type": "exponential", "scale": 1.5}}
MIXTURE = {"type": "mixture_hazard", "kernel": {"type": "dykstra_laud"}, "measure": {"sigma": 0.3}}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run_here(tmp_path_factory.mktemp("unbroken"), small_study()).folder


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "results" / "small")


def missing_models(run):
    return {cell.keys["model"] for cell, _ in run.survey.missing}


def test_packing_stored_data_and_order_change_no_byte(unbroken, tmp_path):
    study = json.loads(json.dumps(small_study(n=[30, 10])), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    study["execution"] = {"job_minutes": 1e-4, "job_cores": 1, "stored_rows": 80}
    run = run_here(tmp_path, study, cores=None)
    assert sum(job.rule == "fit" for job in run.jobs) > 6
    assert {path.name[:13] for path in run.folder.glob("store/data/*/*")} == {"000000-000001"}
    assert tables(run.folder) == tables(unbroken)


def test_another_seed_changes_the_numbers(unbroken, finished, tmp_path):
    assert run_here(tmp_path, small_study() | {"seed": 8}).survey.fits == 36
    assert tables(finished) != tables(unbroken)


def test_more_or_fewer_replicates_run_only_what_is_new(unbroken, tmp_path):
    assert run_here(tmp_path, small_study(replicates=4)).survey.fits == 24
    run = run_here(tmp_path, small_study(replicates=8))
    stored = pieces(run.folder)
    assert run.survey.fits == 24
    assert run_here(tmp_path, small_study(replicates=6)).survey.fits == 0
    assert tables(run.folder) == tables(unbroken)
    assert pieces(run.folder) == stored


def test_a_new_size_or_model_leaves_the_old_numbers(unbroken, finished, tmp_path):
    study = small_study(n=[10, 20, 30], models=["dp", "gp"])
    study["models"]["gp"] = GAMMA
    assert run_here(tmp_path, study).survey.fits == 6 * (3 * 4 - 2 * 3)
    before, after = (set(tables(folder)["growth.csv"].splitlines()) for folder in (unbroken, finished))
    assert before < after


def test_a_new_label_refits_nothing_and_leaves_no_old_table(finished, tmp_path):
    study = json.loads(json.dumps(small_study()).replace('"dp"', '"Ferguson"').replace('"growth"', '"renamed"'))
    assert run_here(tmp_path, study).survey.fits == 0
    assert "Ferguson" in (finished / "tables" / "renamed.csv").read_text()
    assert not list(finished.glob("tables/growth*"))
    assert (finished / "previous" / "tables" / "growth.csv").exists()


@pytest.mark.parametrize(
    ("module", "models", "steps"),
    [
        ("models.mixture_hazard", {"dl"}, {"summary", "figures"}),
        ("kernels.dykstra_laud", {"dl"}, {"summary", "figures"}),
        ("models.dirichlet_process", {"dp"}, {"summary", "figures"}),
        ("truths.weibull", {"dl", "dp", "kaplan_meier", "weibull"}, {"summary", "figures"}),
        ("metrics", {"dl", "dp", "kaplan_meier", "weibull"}, {"summary", "figures"}),
        ("experiments.consistency.summary", set(), {"summary", "figures"}),
        ("experiments.consistency.figures", set(), {"figures"}),
        ("plotting", set(), {"figures"}),
        ("models.dirichlet_mixture", set(), set()),
        ("experiments.clt.replicate", set(), set()),
    ],
)
def test_an_edit_reaches_only_what_depends_on_it(tmp_path, monkeypatch, module, models, steps):
    study = small_study(models=["dp", "dl"])
    study["models"]["dl"] = MIXTURE
    before = plan_run(tmp_path, study)
    assert f"bnpsim.{module}" in fingerprints.PACKAGE_AT_IMPORT
    monkeypatch.setitem(fingerprints.PACKAGE_AT_IMPORT, f"bnpsim.{module}", "edited")
    after = plan_run(tmp_path, study)
    pairs = zip(before.plan.all_cells(), after.plan.all_cells(), strict=True)
    assert {new.keys["model"] for old, new in pairs if old.folder != new.folder} == models
    changed = {step.split("-")[0] for step, key in after.keys.items() if before.keys[step] != key}
    assert changed == {*steps, "aggregate"}


def test_every_module_that_a_fit_loads_is_in_its_hash(tmp_path):
    run = plan_run(tmp_path, small_study(n=[10], replicates=1))
    run.begin()
    code = (
        "import sys, pathlib, bnpsim.study.job as job; before = set(sys.modules); "
        "job.run_job(pathlib.Path(sys.argv[1]), 1); print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, run.work / "fit" / "0.done"], text=True, cwd=ROOT)
    with_code = {
        name for name in loaded.split() if (path := fingerprints.find_module(name)) and path.stem != "__init__"
    }
    assert "bnpsim.models.dirichlet_process" in with_code
    # Importing one truth loads them all, but runs none.
    assert {name for name in with_code if not name.startswith("bnpsim.truths.")} <= set(run.plan.fit_modules)


def test_an_edit_to_a_users_file_refits_what_uses_it(tmp_path):
    (tmp_path / "hazards.py").write_text("from constants import SLOPE\ndef line(t): return SLOPE * t\n")
    (tmp_path / "constants.py").write_text("SLOPE = 2\n")
    study = small_study("empirical", truths=["rising", "line"], n=[10], replicates=2)
    study["truths"]["line"] = own("line", "hazards.py")
    before = tables(run_here(tmp_path, study).folder)
    (tmp_path / "parts.py").write_text(PARTS.replace("mean(axis=0)", "mean(axis=0) ** 2"))
    assert missing_models(run_here(tmp_path, study)) == {"mine"}
    (tmp_path / "constants.py").write_text("SLOPE = 9\n")
    run = run_here(tmp_path, study)
    assert {cell.keys["truth"] for cell, _ in run.survey.missing} == {"line"}
    fresh = tmp_path / "elsewhere"
    shutil.copytree(tmp_path, fresh, ignore=shutil.ignore_patterns("results", "elsewhere"))
    assert tables(run_here(fresh, study).folder) == tables(run.folder) != before


def test_edits_while_jobs_queue_do_not_reach_them(tmp_path):
    study = small_study("empirical", n=[10], replicates=2)
    expected = tables(run_here(tmp_path / "calm", study).folder)
    run = plan_run(tmp_path, study)
    run.begin()
    (tmp_path / "study.yaml").write_text("seed: 99")
    (tmp_path / "parts.py").write_text("raise SystemExit")
    assert tables(run_jobs(run).folder) == expected


def test_a_queued_job_stops_if_the_package_changed_or_a_new_run_began(tmp_path, monkeypatch):
    first = plan_run(tmp_path, small_study())
    first.begin()
    edited = fingerprints.read_package() | {"bnpsim.models.dirichlet_process": "edited"}
    monkeypatch.setattr(fingerprints, "read_package", lambda: edited)
    with pytest.raises(InputError, match=r"other code .*dirichlet_process"):
        run_jobs(first)
    plan_run(tmp_path, small_study()).begin()
    with pytest.raises(InputError, match="missing"):
        run_jobs(first)
    assert not pieces(first.folder)


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:50] + b"?" + b[51:]])
def test_a_damaged_file_is_named_and_made_again(unbroken, finished, tmp_path, damage):
    piece, table = min(pieces(finished)), finished / "tables" / "growth.csv"
    for path in (piece, table):
        path.write_bytes(damage(path.read_bytes()))
    run = run_here(tmp_path, small_study())
    assert str(piece) in run.describe()[0]
    assert run.survey.fits == fits_in([piece])
    assert tables(finished) == tables(unbroken)


def test_a_damaged_table_is_made_again_without_fits(unbroken, finished, tmp_path):
    (finished / "tables" / "growth.csv").write_text("truth,")
    run = run_here(tmp_path, small_study())
    assert run.survey.fits == 0
    assert "growth.csv" in run.describe()[0]
    assert [path.read_text() for path in finished.glob("edited/tables/growth-*.csv")] == ["truth,"]
    assert tables(finished) == tables(unbroken)


def test_a_full_disk_loses_only_the_piece_being_written(unbroken, tmp_path, monkeypatch):
    write, written = Path.write_bytes, []

    def fill_up(path, content):
        written.extend([path] if "fits" in path.parts else [])
        if len(written) == 3:
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*\.parquet"):
        patch.setattr(Path, "write_bytes", fill_up)
        run_here(tmp_path, small_study())
    assert not list(tmp_path.rglob("*.partial"))
    kept = pieces(tmp_path / "results" / "small")
    run = run_here(tmp_path, small_study())
    assert len(kept) == 2
    assert run.survey.fits == 36 - fits_in(kept)
    assert tables(run.folder) == tables(unbroken)


def test_overlapping_pieces_count_each_replicate_once(unbroken, finished, tmp_path):
    run = plan_run(tmp_path, small_study())
    cell = run.plan.cells["growth"][0]
    extra = tasks.fit(tasks.Task(finished / "store", 7, cell, range(4, 9)))
    store.write_piece(finished / "store" / cell.folder, extra.replicates, 0, extra.content)
    pd.testing.assert_frame_equal(*(bs.load_study(folder).replicates("growth") for folder in (finished, unbroken)))


def test_a_slow_task_returns_what_it_has(tmp_path):
    cell = plan_run(tmp_path, small_study()).plan.cells["growth"][0]
    assert tasks.fit(tasks.Task(tmp_path, 7, cell, range(2, 6), patience=0)).replicates == range(2, 3)


def test_failed_fits_are_counted_kept_and_retried_only_on_request(tmp_path):
    study = small_study("fragile")
    run = run_here(tmp_path, study)
    first_two = [pd.read_parquet(path).groupby("replicate")["time"] for path in run.folder.glob("store/data/*/*")]
    expected = sum(int((times.nth(0).to_numpy() > times.nth(1).to_numpy()).sum()) for times in first_two)
    status = read_status(run.plan, run.folder)
    assert 0 < status.failed == expected < 12
    assert set(status.failures["message"]) == {"ArithmeticError: out of order (parts.py, line 19)"}
    table = bs.load_study(run.folder).tables["growth"].query("model == 'mine' and metric == 'estimate_distance'")
    assert table[["planned", "completed", "failed"]].sum().tolist() == [12, 12 - expected, expected]
    assert plan_run(tmp_path, study).survey.fits == 0
    assert missing_models(plan_run(tmp_path, study, retry_failed=True)) == {"mine"}


def test_running_out_of_memory_is_not_stored_as_a_result(tmp_path):
    (tmp_path / "parts.py").write_text(PARTS.replace('ArithmeticError("out of order")', "MemoryError"))
    with pytest.raises(MemoryError):
        run_here(tmp_path, small_study("fragile"))
    assert all("failed0" in path.name for path in pieces(tmp_path / "results" / "small"))


def test_pandas_reads_the_store_as_it_is(unbroken):
    stored = pd.concat(map(pd.read_parquet, pieces(unbroken)))
    loaded = bs.load_study(unbroken).replicates("growth")
    assert sorted(stored["value"].dropna()) == sorted(loaded["value"].dropna())
    assert set(loaded["n"]) == {10, 30}


def test_a_later_format_is_refused(finished):
    (finished / "store" / "plan.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="has format 2"):
        bs.load_study(finished)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8))), st.integers(0, 15), st.integers(0, 15))
def test_gaps_are_exactly_the_replicates_not_held(held, start, length):
    stored = [store.Piece(Path(), range(first, first + size), 0, "") for first, size in sorted(held)]
    wanted = range(start, start + length)
    found = [replicate for gap in store.gaps(wanted, stored) for replicate in gap]
    assert found == [k for k in wanted if not any(k in piece.replicates for piece in stored)]


def test_a_folder_of_the_users_own_is_not_taken_over(tmp_path):
    (tmp_path / "work").mkdir()
    with pytest.raises(InputError, match="would replace its work/"):
        lock(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["work"]


def test_loaded_tables_keep_labels_as_they_were_written(tmp_path):
    labels = {"group": ["007", "12"], "quantity": ["=a", "-b"]}
    (tmp_path / "a.csv").write_bytes(as_csv(pd.DataFrame(labels | {"estimate": [-1.5, None]})))
    table = read_table(tmp_path / "a.csv")
    assert table[list(labels)].to_dict("list") == labels
    assert table["estimate"].fillna(0).tolist() == [-1.5, 0]
