import numpy as np
import pandas as pd
import pytest

from bnpsim.documents import write_json
from bnpsim.errors import InputError
from bnpsim.study.comparison import compare_runs
from bnpsim.study.reference import keep_reference


def fake_run(folder, seed, edit=lambda table: table, verdict="confirmed"):
    """Means of 20 replicates in 500 cells."""
    values = np.random.default_rng(seed).normal(size=(500, 20))
    estimates = {"estimate": values.mean(axis=1), "mcse": values.std(axis=1, ddof=1) / np.sqrt(20)}
    table = pd.DataFrame({"n": range(500), "epsilon": np.nan, "metric": "bias", **estimates, "completed": 20})
    write_json(folder / "provenance.json", {})
    (folder / "tables").mkdir()
    edit(table.assign(failed=0)).to_csv(folder / "tables" / "growth.csv", index=False)
    pd.DataFrame({"claim": ["A limit"], "verdict": [verdict]}).to_csv(folder / "tables" / "claims.csv", index=False)
    return folder


@pytest.fixture
def reference(tmp_path):
    keep_reference(fake_run(tmp_path / "old", 0), tmp_path / "reference", [])
    return tmp_path / "reference"


@pytest.mark.parametrize("seed", range(5))
def test_runs_that_differ_only_by_chance_agree(tmp_path, reference, seed):
    found = compare_runs(fake_run(tmp_path / "new", seed), reference)
    assert (found.compared, found.unjudged, found.differences) == (500, 0, [])


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda table: table.assign(estimate=table["estimate"] + 3 * (table["n"] == 7)), "mcse"),
        (lambda table: table[table["n"] != 7], "the run lacks this row"),
        (lambda table: table.assign(failed=2 * (table["n"] == 7)), "2 fits failed"),
        (lambda table: table.assign(estimate=table["estimate"].mask(table["n"] == 7)), "nan"),
    ],
)
def test_a_real_difference_is_named(tmp_path, reference, edit, words):
    [difference] = compare_runs(fake_run(tmp_path / "new", 1, edit), reference).differences
    assert difference.startswith("growth.csv: n=7, metric=bias: ")
    assert words in difference


def test_a_row_that_had_no_estimate_may_be_absent(tmp_path):
    old = fake_run(tmp_path / "old", 0, lambda table: table.assign(estimate=table["estimate"].mask(table["n"] == 7)))
    keep_reference(old, tmp_path / "reference", [])
    new = fake_run(tmp_path / "new", 1, lambda table: table[table["n"] != 7])
    assert compare_runs(new, tmp_path / "reference").differences == []


def test_a_changed_verdict_is_a_difference(tmp_path, reference):
    found = compare_runs(fake_run(tmp_path / "new", 0, verdict="failed"), reference)
    assert found.differences == ["claims.csv: A limit: failed, not confirmed"]


@pytest.mark.parametrize("name", ["tables", "figures"])
def test_a_folder_of_other_tables_or_figures_is_not_overwritten(tmp_path, name):
    (tmp_path / "mine" / name).mkdir(parents=True)
    with pytest.raises(InputError, match="other files"):
        keep_reference(fake_run(tmp_path / "new", 0), tmp_path / "mine", [])


def test_a_spot_checks_own_sample_size_does_not_hide_its_row(tmp_path):
    def with_draws(draws):
        return lambda table: pd.concat(
            [pd.DataFrame({"draws": draws, "skewness": 1 / draws}, table.index), table], axis=1
        )

    keep_reference(fake_run(tmp_path / "old", 0, with_draws(17_000)), tmp_path / "reference", [])
    found = compare_runs(fake_run(tmp_path / "new", 1, with_draws(18_000)), tmp_path / "reference")
    assert (found.compared, found.differences) == (500, [])


@pytest.mark.parametrize(("metric", "differs"), [("effective_draws", False), ("variance", True)])
def test_the_length_that_a_chain_needed_is_no_difference(metric, differs, tmp_path):
    def at(value):
        return lambda table: table.assign(metric=metric, estimate=value, mcse=50.0)

    keep_reference(fake_run(tmp_path / "old", 0, at(1800.0)), tmp_path / "reference", [])
    found = compare_runs(fake_run(tmp_path / "new", 1, at(700.0)), tmp_path / "reference")
    assert bool(found.differences) == differs
