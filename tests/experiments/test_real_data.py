import pandas as pd
import pytest

import bnpsim as bs
from bnpsim.experiments.contract import Catalogue, Streams
from bnpsim.experiments.real_data import design, figures, generate, replicate, summary

MODELS = {
    "weak": {"weak": {"type": "dirichlet_process", "n0": 1e-3}},
    "strong": {"strong": {"type": "dirichlet_process", "n0": 50, "guess": {"type": "exponential", "scale": 2}}},
    "cox": {"cox": {"type": "proportional_hazards"}},
}


def run(settings, catalogue, failing=()):
    """The rows that the pipeline would give the later stages."""
    streams, frames = Streams(seed=1, replicate=0), []
    for cell in design.plan(settings, catalogue):
        keys = {**cell.keys, "replicate": 0}
        if cell.keys["model"] in failing:
            frames.append(pd.DataFrame([{**keys, "status": "failed", "metric": None, "value": float("nan")}]))
        else:
            outcome = replicate.run(cell.fit, generate.simulate(cell.data, streams), streams)
            frames.append(pd.DataFrame(outcome.rows).assign(**keys, status="ok"))
    return pd.concat(frames, ignore_index=True)


def test_bundled_data_give_tables_and_figures():
    catalogue = Catalogue({}, MODELS)
    settings = design.Settings(dataset="leukaemia", group="treatment", models=["weak", "strong"], draws=250)
    rows = run(settings, catalogue)
    tables = summary.summarize(settings, catalogue, rows)
    assert tables["counts"].to_numpy().tolist() == [["6-MP", 21, 9, 12], ["control", 21, 21, 0]]
    assert tables["priors"]["prior"].str.contains("guess=exponential").all()
    means = tables[""].query("metric == 'restricted_mean' and group == '6-MP'").set_index("model")
    assert means.loc["weak", "kaplan_meier"] == pytest.approx(17.909243697479)  # R's survival package
    assert abs(means.loc["weak", "estimate"] - 17.9092) < 4 * means.loc["weak", "mcse"]
    assert means.loc["strong", "upper"] < means.loc["weak", "lower"]
    plots = figures.draw(settings, catalogue, tables, rows)
    assert list(plots) == ["fit_strong", "fit_weak", "sensitivity"]
    assert "Gehan (1965)" in plots["fit_weak"].caption


@pytest.mark.parametrize("failing", [["weak"], ["weak", "strong"]])
def test_a_failed_model_stays_in_the_table(failing):
    catalogue, settings = (
        Catalogue({}, MODELS),
        design.Settings(dataset="strikes", models=["weak", "strong"], draws=100),
    )
    rows = run(settings, catalogue, failing)
    tables = summary.summarize(settings, catalogue, rows)
    assert sorted(tables[""].query("failed == 1")["model"]) == sorted(failing)
    assert len(figures.draw(settings, catalogue, tables, rows[rows["metric"] == "curves"])) == 2 - len(failing)


def test_a_files_content_keys_the_results(tmp_path):
    text = "t;x\n1,5;0\n2;1\n3;0\n4;1\n5;1\n"
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(text)
    catalogue = Catalogue({}, MODELS, folder=tmp_path)
    first, second = (
        design.Settings(file=name, time="t", covariates="x", models=["cox"], draws=250) for name in ("a.csv", "b.csv")
    )
    pd.testing.assert_frame_equal(run(first, catalogue), run(second, catalogue))
    (before,) = design.plan(first, catalogue)
    (tmp_path / "a.csv").write_text(text.replace("5;1", "6;1"))
    assert design.plan(first, catalogue)[0].data != before.data
    with pytest.raises(bs.InputError, match="has changed"):
        generate.simulate(before.data, Streams(1, 0))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either dataset"),
        ({"dataset": "lung"}, "choose from"),
        ({"file": "none.csv", "time": "t"}, "file: cannot read"),
        ({"dataset": "strikes", "group": "union"}, "no column 'union'"),
        ({"dataset": "strikes", "covariates": "production"}, "weak: .*cannot use covariates"),
    ],
)
def test_mistakes_are_refused_when_planning(given, message):
    with pytest.raises(bs.InputError, match=message):
        design.plan(design.Settings(models=["weak"], **given), Catalogue({}, MODELS))


def test_groups_with_equal_data_get_independent_draws(tmp_path):
    (tmp_path / "a.csv").write_text("t,arm\n" + "".join(f"{time},{arm}\n" for arm in "ab" for time in range(1, 9)))
    catalogue = Catalogue({}, MODELS, folder=tmp_path)
    settings = design.Settings(file="a.csv", time="t", group="arm", models=["weak"], draws=250)
    table = summary.summarize(settings, catalogue, run(settings, catalogue))[""]
    first, second, difference = table[table["metric"].str.startswith("restricted_mean")].sort_values("sd")["sd"][:3]
    assert difference == pytest.approx((first**2 + second**2) ** 0.5, rel=4 / 2000**0.5)
