import re

import pytest

from bnpsim.errors import InputError
from bnpsim.study.combinations import expand
from bnpsim.study.run import plan_file, prepare
from tests.study.studies import ROOT

GOOD = """\
name: example
seed: 1
truths:
  rising: {type: weibull, shape: 2, scale: 1}
models:
  dl: {type: mixture_hazard, kernel: {type: dykstra_laud}, measure: {sigma: 0.3, gamma: 2}}
experiments:
  growth: {type: consistency, truths: [rising], models: [dl], n: [30, 1000], replicates: 10}
  limit: {type: clt, truths: [rising], models: [dl], n: [0], horizons: [10, 100], draws: 500}
"""


def plan_text(folder, text):
    (folder / "study.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return plan_file(folder / "study.yaml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed: 1", "sead: 1", "sead: unknown key; did you mean seed?"),
        ("seed: 1", "seed: 1\nseed: 2", 'line 3: found duplicate key "seed"'),
        ("seed: 1", "seed: true", "seed: should be a valid integer, not true"),
        ("seed: 1", "seed: 1.5", "seed: should be a valid integer"),
        ("seed: 1", "seed: !!python/name:os.getcwd", "line 2"),
        ("name: example", "name: ../elsewhere", "name: '../elsewhere' names a folder"),
        ("seed: 1", "seed:\N{NO-BREAK SPACE}1", "line 2: a no-break space"),
        ("  rising:", "\trising:", "line 4: YAML is indented with spaces"),
        ("  rising:", "  =1+1:", "truths: '=1+1' must begin with a letter"),
        ("shape: 2", "shape: -2", "truths.rising: shape must be positive"),
        ("shape: 2", "shape: .nan", "truths.rising.shape: must be a finite number"),
        ("type: weibull", "type: weibul", "truths.rising: unknown type 'weibul'"),
        ("sigma: 0.3", "sigma: [0.3, 1]", "models.dl: measure: sigma"),
        ("sigma: 0.3", "sigma: [0.3, 0.3]", "models.dl: a list repeats a value"),
        ("sigma: 0.3", "sigma: []", "models.dl: measure.sigma: the list is empty"),
        ("dykstra_laud}", "dykstra_laud, tau: 1}", "models.dl: kernel: unknown key 'tau'"),
        ("type: consistency", "type: consistancy", "experiments.growth: type: unknown type 'consistancy'; did you"),
        ("models: [dl], n: [30", "models: [ou], n: [30", "experiments.growth: models: 'ou' is not defined"),
        ("[30, 1000]", "[30, 30]", "experiments.growth: n: "),
        ("[30, 1000]", "[30, yes]", "experiments.growth: n.1: should be a valid integer"),
        ("[30, 1000]", "[30, 1e9]", "1,000,000"),
        ("replicates: 10", "replicates: 0", "experiments.growth: replicates: "),
        ("[10, 100]", "[10, 1e40]", "experiments.limit: horizons"),
        ("  limit:", "  growth-slopes:", "experiments.growth-slopes: its files could overwrite those of growth"),
        ("  limit:", "  claims:", "experiments.claims: its files could overwrite"),
        ("seed: 1", "seed: 1\nexecution: {job_cores: 0}", "execution.job_cores: "),
    ],
)
def test_a_mistake_is_refused_with_its_key_and_reason(tmp_path, old, new, message):
    assert old in GOOD
    with pytest.raises(InputError, match=re.escape(message)):
        plan_text(tmp_path, GOOD.replace(old, new, 1))


def test_too_many_fits_are_refused_with_the_number(tmp_path):
    sizes = str(list(range(10, 50)))
    with pytest.raises(InputError, match="2,400,000 fits pass the limit of 2,000,000"):
        plan_text(tmp_path, GOOD.replace("[30, 1000], replicates: 10", f"{sizes}, replicates: 20000"))


def test_aliases_cannot_make_a_study_huge(tmp_path):
    levels = "".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 10)}]\n" for i in range(10))
    with pytest.raises(InputError, match="at most 100,000 values"):
        plan_text(tmp_path, f"a0: &a0 [1]\n{levels}")


@pytest.mark.parametrize(
    "text",
    [
        GOOD.replace("1000", "1e3").replace("shape: 2", "shape: 2.0").replace("replicates: 10", "replicates: 010"),
        GOOD.replace("\n", "  \r\n\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace("sigma: 0.3, gamma: 2", "gamma: 2, sigma: [0.3]").replace("[30, 1000]", "[1000, 30]"),
    ],
)
def test_another_spelling_is_the_same_study(tmp_path, text):
    assert plan_text(tmp_path, text).cells == plan_text(tmp_path, GOOD).cells


def test_lists_mean_every_combination():
    kernels = [{"type": "dykstra_laud"}, {"type": "rectangular", "tau": [1, 2]}]
    found = expand("m", {"type": "mixture_hazard", "kernel": kernels, "measure": {"sigma": [0, 0.3], "gamma": 2}})
    assert len(found) == 6
    assert found["m(rectangular, tau=2, sigma=0.3)"] == {
        "type": "mixture_hazard",
        "kernel": {"type": "rectangular", "tau": 2},
        "measure": {"sigma": 0.3, "gamma": 2},
    }


def test_a_list_that_is_one_value_stays_whole():
    spec = {"type": "beta_process", "guess": {"type": "piecewise_constant", "breaks": [1], "levels": [1, 2]}}
    assert expand("m", spec) == {"m": spec}


@pytest.mark.parametrize("file", ["config/config.yaml", "config/paper.yaml", "bnpsim/cli/study.yaml"])
def test_a_bundled_study_plans_into_jobs_that_hold_each_fit_once(tmp_path, file):
    run = prepare(plan_file(ROOT / file), tmp_path, None)
    fits = [(cell, k) for job in run.jobs if job.rule == "fit" for cell, *span in job.work for k in range(*span)]
    assert len(fits) == len(set(fits)) == run.planned_fits
    cells = {cell.folder: cell for cell in run.plan.all_cells()}
    data = [span for job in run.jobs if job.rule == "generate_data" for span in job.work]
    assert sum(cells[cell].subjects * (stop - start) for cell, start, stop in data) <= 20_000_000
    assert not any(tmp_path.iterdir())


def test_the_terms_of_a_clock_are_one_value():
    kernel = {"type": "weibull_clock", "shapes": [0.5, 3], "scales": [1, 2]}
    assert expand("m", {"kernel": kernel}) == {"m": {"kernel": kernel}}
    varied = expand("m", {"kernel": kernel | {"shapes": [[0.5, 3], [0.7, 2]]}})
    assert [spec["kernel"]["shapes"] for spec in varied.values()] == [[0.5, 3], [0.7, 2]]


def test_two_helper_files_of_one_name_are_refused(tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "utils.py").write_text(f"NAME = {folder!r}")
        (tmp_path / folder / "parts.py").write_text("import utils\ndef hazard(t):\n    return t")
    truths = "".join(f"  {name}: {{type: python, file: {name}/parts.py, name: hazard}}\n" for name in "ab")
    with pytest.raises(InputError, match=r"a/utils\.py and b/utils\.py"):
        plan_text(tmp_path, GOOD.replace("truths:\n", f"truths:\n{truths}"))
