import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bnpsim as bs
from bnpsim.cli import app
from bnpsim.fitting import command
from bnpsim.mcmc import Convergence

LEUKAEMIA = [str(bs.datasets.describe("leukaemia").file), "--time", "weeks", "--event", "relapsed"]
QUICK = ["--model", "dirichlet_process", "--draws", "50"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_figure(monkeypatch):
    """Drawing is most of a small fit's time."""
    monkeypatch.setattr(command, "draw_fit", lambda *arguments: None)
    monkeypatch.setattr(command, "figure_files", lambda figure: {})


def fit(*arguments, status=0):
    result = CliRunner().invoke(app, ["fit", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def test_the_default_fit_of_two_groups(tmp_path):
    printed = fit(*LEUKAEMIA, "--group", "treatment", "--at", "8,16", "--draws", "250")
    assert "42 rows, 30 events, 12 censored" in printed
    assert "POOR FIT" not in printed
    folder = tmp_path / "leukaemia-fit"
    table = pd.read_csv(folder / "summary.csv")
    assert list(table) == ["group", "quantity", "time", "mean", "sd", "lower", "upper", "ess", "r_hat"]
    means = table.groupby(["group", "quantity"])["mean"].agg(list)
    # Kaplan-Meier and its standard errors, from R's survival package.
    assert (np.abs(np.subtract(means["6-MP", "survival"], [0.8067, 0.6275])) < [0.0869, 0.1141]).all()
    assert abs(means["control", "restricted_mean"][0] - 8.667) < 1.377
    difference = np.subtract(means["control", "survival"], means["6-MP", "survival"])
    assert np.allclose(means["control - 6-MP", "survival_difference"], difference)
    assert np.allclose(
        bs.load(folder / "posterior-6-MP.nc").survival([8, 16]).mean(("chain", "draw")), means["6-MP", "survival"]
    )
    assert (folder / "figure.png").read_bytes().startswith(b"\x89PNG")
    curves = pd.read_csv(folder / "figure.csv").query("curve == 'at_risk' and group == '6-MP'")
    assert curves["estimate"].tolist() == [21, 21, 15, 11, 8, 5, 4, 1]


def test_covariates_give_hazard_ratios_and_each_kind_of_subject(no_figure):
    printed = fit(*LEUKAEMIA, "--covariates", "treatment", "--draws", "250", "--out", "out")
    assert "reference levels: treatment = 6-MP" in printed
    table = pd.read_csv("out/estimates.csv")
    # R's Efron estimate is 1.572, with standard error 0.412.
    assert abs(np.log(table.query("quantity == 'hazard_ratio[treatment[control]]'")["estimate"].item()) - 1.572) < 0.21
    assert "treatment=control - treatment=6-MP" in set(table["group"])


def test_the_command_and_python_give_the_same_draws(no_figure):
    fit(*LEUKAEMIA, *QUICK, "--set", "n0=3", "--set", "guess.scale=9", "--at", "5,9", "--seed", "7", "--out", "out")
    model = bs.DirichletProcess(3, bs.truths.Exponential(9))
    expected = model.fit(bs.datasets.load("leukaemia"), 50, seed=7).summary([5, 9])
    pd.testing.assert_frame_equal(pd.read_csv("out/summary.csv").iloc[:4], expected, check_dtype=False)


def test_delayed_entry_conditions_on_a_start(tmp_path, no_figure):
    (tmp_path / "a.csv").write_text("in,out,e\n100,102,1\n100,103,1\n102,104,0\n102,105,1\n")
    flags = ["a.csv", "--time", "out", "--event", "e", "--entry", "in", "--model", "beta_process", "--set", "c=1e-6"]
    for extra, start, expected in (([], 100, 1 / 3), (["--start", "102"], 102, 2 / 3)):
        assert f"alive at {start}" in fit(*flags, "--at", "103", *extra)
        row = pd.read_csv("a-fit/estimates.csv").iloc[0]
        assert row["kaplan_meier"] == pytest.approx(expected)
        assert abs(row["estimate"] - expected) < 4 * row["mcse"]


def test_a_median_past_the_data_is_not_printed_as_a_number(tmp_path, no_figure):
    (tmp_path / "a.csv").write_text("t,e\n1,1\n" + "2,0\n" * 50)
    (line,) = [line for line in fit("a.csv", "--time", "t", "--event", "e", *QUICK).splitlines() if "Median" in line]
    assert line.split() == ["Median", "*", "not", "reached", "not", "reached"]


def test_a_prior_that_misfits_is_reported(no_figure):
    assert "POOR FIT" in fit(*LEUKAEMIA, *QUICK, "--set", "n0=1e4", "--set", "guess.scale=1")


def test_a_thin_early_risk_set_is_no_misfit(no_figure):
    entry = np.append(np.zeros(10), np.full(600, 0.15))
    time = 0.15 + np.random.default_rng(1).exponential(size=610)
    pd.DataFrame({"entry": entry, "t": time}).to_csv("a.csv", index=False)
    assert "POOR FIT" not in fit("a.csv", "--time", "t", "--entry", "entry", "--draws", "250")


def test_coarse_times_get_a_model_that_jumps_or_else_a_warning(no_figure):
    pd.DataFrame({"t": np.repeat([1, 2, 3], 100)}).to_csv("a.csv", index=False)
    assert "Many events share a time" in fit("a.csv", "--time", "t", "--kernel", "dykstra_laud", "--draws", "250")
    assert "the model is the beta process" in fit("a.csv", "--time", "t", "--at", "1", "--out", "out")
    row = pd.read_csv("out/estimates.csv").iloc[0]
    assert abs(row["estimate"] - 2 / 3) < 4 * row["mcse"]


def test_chosen_subjects_share_one_kaplan_meier(tmp_path):
    subjects = ["--covariates", "production", "--subject", "production=-0.05", "--subject", "production=0.05"]
    fit(str(bs.datasets.describe("strikes").file), "--time", "days", *subjects, "--draws", "250", "--out", "out")
    groups = pd.read_csv("out/figure.csv").groupby("curve")["group"].agg(set)
    assert groups["survival"] == {"production=-0.05", "production=0.05"}
    assert groups["kaplan_meier"] == groups["at_risk"] == {"all rows"}


def test_unconverged_chains_are_in_the_text_and_the_status(monkeypatch, no_figure):
    real = bs.DirichletProcess._fit
    stuck = Convergence(20.0, 1.3, "survival", 64)
    monkeypatch.setattr(bs.DirichletProcess, "_fit", lambda *given: replace(real(*given), convergence=stuck))
    assert "DO NOT RELY" in fit(*LEUKAEMIA, *QUICK, status=3)


def test_nothing_is_overwritten(tmp_path, no_figure):
    fit(*LEUKAEMIA, *QUICK, "--out", "out")
    first = (tmp_path / "out/summary.csv").read_bytes()
    (tmp_path / "out/notes.txt").write_text("mine")
    assert "earlier-1" in fit(*LEUKAEMIA, *QUICK, "--out", "out", "--seed", "2")
    assert (tmp_path / "out/earlier-1/summary.csv").read_bytes() == first != (tmp_path / "out/summary.csv").read_bytes()
    assert (tmp_path / "out/notes.txt").exists()
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(bs.InputError, match="not from an earlier fit"):
        fit(*LEUKAEMIA, *QUICK, "--out", ".")
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_labels_stay_text(tmp_path):
    labels = ["=1+1", "$\\frac$", "../up", "_x\x1b[31m", "从"]
    pd.DataFrame({"t": range(1, 11), "g": labels * 2}).to_csv("a.csv", index=False)
    assert "\x1b" not in fit("a.csv", "--time", "t", "--group", "g", *QUICK)
    assert "'=1+1" in set(pd.read_csv("a-fit/summary.csv")["group"])
    assert len(list((tmp_path / "a-fit").glob("posterior-*.nc"))) == 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "cox"], "unknown type 'cox'"),
        (["--kernel", "box"], "choose from .*rectangular"),
        (["--set", "kernel.tau=2"], "unknown key 'tau'"),
        (["--set", "sigma"], "name=value"),
        (["--at", "1;2"], "--at takes numbers"),
        (["--at", "-1"], "non-negative"),
        (["--level", "95"], "such as 0.95"),
        (["--start", "50"], "follow-up ends"),
        (["--start", "5", "--at", "2"], "conditional on being alive at 5"),
        (["--covariates", "treatment", "--model", "dirichlet_process"], "cannot use covariates"),
        (["--covariates", "treatment", "--subject", "treatment=x"], "no level 'x'"),
        (["--subject", "a=1"], "needs --covariates"),
        (["--model", "beta_process", "--loo"], "needs a density"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, flags, message):
    with pytest.raises(bs.InputError, match=message):
        fit(*LEUKAEMIA, *flags)
    assert not list(tmp_path.iterdir())


def test_the_command_is_light_to_import():
    check = "import sys, bnpsim.cli.fit; sys.exit(bool({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], cwd=bs.__path__[0] + "/..").returncode == 0
