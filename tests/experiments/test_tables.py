import numpy as np
import pandas as pd
import pytest

from bnpsim.experiments import tables


def rows_of(*entries):
    return pd.DataFrame(entries, columns=["model", "replicate", "status", "metric", "value"])


def test_failed_and_unconverged_fits_stay_in_sight():
    rows = rows_of(
        ("a", 0, "ok", "x", 1.0),
        ("a", 0, "ok", "y", np.nan),
        ("a", 1, "unconverged", "x", 3.0),
        ("a", 1, "unconverged", "y", 5.0),
        ("a", 2, "failed", None, np.nan),
        ("b", 0, "failed", None, np.nan),
    )
    table = tables.mean_table(rows, ["model"], ["x", "y"])
    assert table.fillna(-1).to_numpy().tolist() == [
        ["a", "x", 2, 1, 3, 2, 1, 1],
        ["a", "y", 5, -1, 3, 1, 1, 1],
        ["b", "x", -1, -1, 1, 0, 1, 0],
    ]


def test_monte_carlo_errors_match_the_spread_of_repeated_studies():
    rng, studies, replicates = np.random.default_rng(1), 1000, 100
    estimate, se = rng.normal(1.3, 0.5, studies * replicates), rng.uniform(0.3, 0.7, studies * replicates)
    fits = pd.DataFrame({"estimate": estimate, "se": se, "lower": estimate - se, "upper": estimate + se})
    fits = fits.assign(true_value=1.0, study=np.repeat(np.arange(studies), replicates))
    measures = tables.performance(fits, ["study"]).groupby("metric")
    exact = {
        "bias": 0.3,
        "coverage": np.mean(np.abs(estimate - 1) <= se),
        "empirical_se": 0.5,
        "model_se": np.sqrt(0.25 + 0.4**2 / 12),
        "rmse": np.hypot(0.3, 0.5),
        "width": 1.0,
    }
    assert measures["estimate"].mean().to_dict() == pytest.approx(exact, abs=0.006)
    np.testing.assert_allclose(measures["mcse"].mean(), measures["estimate"].std(), rtol=4 / np.sqrt(2 * studies))


def test_differences_are_paired_by_replicate():
    fits = pd.DataFrame({"model": list("aaabb"), "replicate": [0, 1, 2, 2, 1], "loss": [99.0, 11, 23, 20, 10]})
    (row,) = tables.paired_differences(fits, ["model"], ["loss"], ["b"]).itertuples()
    assert (row.model, row.versus, row.estimate, row.mcse, row.completed) == ("a", "b", 2, 1, 2)
