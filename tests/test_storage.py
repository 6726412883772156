import json
from pathlib import Path

import arviz_stats
import h5netcdf
import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import bnpsim as bs

DATA = bs.SurvivalData([0.4, 0.9, 0.9, 1.7, 2.5, 3.1], [1, 1, 0, 1, 0, 1])
ENTERING = bs.SurvivalData(DATA.time, DATA.event, entry=[0, 0, 0.2, 0.5, 1, 1])
LEARNED = bs.MixtureHazard(bs.kernels.Rectangular(0.7), bs.GeneralizedGamma(0.3, 1.3, bs.GammaPrior(2, 1)))
NEW_TIMES = [0.123, 0.9, 2.2, 11.0]


def same(first, second, **subject):
    return first.survival(NEW_TIMES, **subject).equals(second.survival(NEW_TIMES, **subject))


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (bs.MixtureHazard(), ENTERING),
        (LEARNED, DATA),
        (LEARNED, None),
        (bs.DirichletProcess(2, stats.weibull_min(1.5, scale=2)), DATA),
        (bs.BetaProcess(guess=bs.truths.PiecewiseConstant([1], [0.5, 2])), ENTERING),
        (bs.GammaProcess(), None),
        (bs.DirichletMixture(), DATA),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_reopened_posterior_gives_the_same_curves_at_new_times(tmp_path, model, data):
    posterior = model.sample_prior(20, seed=1) if data is None else model.fit(data, 250, seed=1)
    reopened = bs.load(posterior.save(tmp_path / "é.nc"))
    assert same(posterior, reopened)
    assert (reopened.convergence, reopened.notes) == (posterior.convergence, posterior.notes)


def test_a_formula_is_reopened_with_its_categories(tmp_path):
    posterior = bs.ProportionalHazards().fit(bs.datasets.load("leukaemia", covariates="treatment"), 250, seed=1)
    reopened = bs.load(posterior.save(tmp_path / "a.nc"))
    assert same(posterior, reopened, covariates={"treatment": "control"})
    assert reopened.coefficients.equals(posterior.coefficients)


def test_a_python_function_must_be_given_again_and_be_the_same(tmp_path):
    model = bs.BetaProcess(c=lambda t: 1 + t)
    posterior = model.fit(DATA, 50, 2, seed=1)
    with pytest.warns(UserWarning, match=r"not the Python code in model\.c"):
        path = posterior.save(tmp_path / "a.nc")
    with pytest.raises(bs.InputError, match="model=your_model"):
        bs.load(path)
    assert same(posterior, bs.load(path, model))
    with pytest.raises(bs.InputError, match="code is not the same"):
        bs.load(path, bs.BetaProcess(c=lambda t: 5 + t))
    with pytest.raises(bs.InputError, match="another model"):
        bs.load(path, bs.BetaProcess(c=2))


def test_files_are_not_overwritten_and_bad_ones_are_named(tmp_path):
    posterior, path = bs.DirichletProcess().fit(DATA, 10, 1, seed=1), tmp_path / "a.nc"
    path.write_text("mine")
    with pytest.raises(bs.InputError, match="overwrite=True"):
        posterior.save(path)
    assert path.read_text() == "mine"
    with pytest.raises(bs.InputError, match="not a netCDF file"):
        bs.load(path)
    with h5netcdf.File(posterior.save(path, overwrite=True), "a") as file:
        about = json.loads(file["bnpsim"].attrs["about"])
        file["bnpsim"].attrs["about"] = json.dumps(about | {"model": {"type": "python", "file": "x.py", "name": "x"}})
    with pytest.raises(bs.InputError, match="may not name code"):
        bs.load(path)
    with h5netcdf.File(path, "a") as file:
        file["bnpsim"].attrs["format"] = 2
    with pytest.raises(bs.InputError, match="format 2"):
        bs.load(path)


def test_arviz_reads_the_file_and_leave_one_out_matches_a_refit(tmp_path):
    data = bs.SurvivalData(np.linspace(0.2, 2, 20))
    posterior = LEARNED.fit(data, 500, seed=1)
    with xr.open_datatree(posterior.save(tmp_path / "a.nc"), engine="h5netcdf") as tree:
        assert set(arviz_stats.rhat(tree).data_vars) == {"survival", "hazard", "mass"}
        assert arviz_stats.loo(tree).elpd == pytest.approx(posterior.loo().elpd)
    density = LEARNED.fit(data[np.arange(20) != 7], 500, seed=2).summary([data.time[7]], ["density"]).iloc[0]
    error = density["sd"] / density["mean"] / np.sqrt(density["ess"])
    assert float(posterior.loo().elpd_i[7]) == pytest.approx(np.log(density["mean"]), abs=4 * np.sqrt(2) * error)
    in_sample = special.logsumexp(posterior.log_likelihood().values, axis=(0, 1), b=1 / 2000).sum()
    assert posterior.loo().elpd < in_sample


FORMAT_1 = Path(__file__).parent / "stored" / "format1"


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.nc")), ids=lambda path: path.stem)
def test_a_file_of_format_1_still_gives_the_curves_that_it_gave_when_saved(path):
    """Most of a draw is replayed from its key, so any change to the order of the random numbers would show here."""
    saved = json.loads((FORMAT_1 / "cumulative_hazards.json").read_text())[path.stem]
    subject = {"x": 1} if path.stem == "regression" else None
    np.testing.assert_allclose(bs.load(path).cumulative_hazard([0.15, 0.9, 2, 7], subject)[0], saved, rtol=1e-9)
