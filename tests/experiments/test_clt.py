import math

import numpy as np
import pytest
from scipy import integrate, stats

import bnpsim as bs
from bnpsim import theory
from tests.experiments.small_runs import SmallRun

RISING = {"rising": {"type": "weibull", "shape": 2, "scale": 1}}
STEP_KERNELS = [
    {"type": "dykstra_laud"},
    {"type": "rectangular", "tau": 0.6},
    {"type": "ornstein_uhlenbeck", "kappa": 0.8},
]


def mixture(kernel, **measure):
    return {"type": "mixture_hazard", "kernel": kernel, "measure": {"sigma": 0.3, "gamma": 1.7, "mass": 1.5} | measure}


def run(folder, model, **settings):
    experiment = {"type": "clt", "truths": ["rising"], "models": ["m"], "n": [0, 30], "draws": 2000} | settings
    return SmallRun(folder, experiment, truths=RISING, models={"m": model})


def assert_standard(table):
    assert len(table)
    ideal = table["metric"].map({"mean_z": 0, "variance_ratio": 1})
    assert not (abs(table["estimate"] - ideal) > 4 * table["mcse"]).any()


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    return run(tmp_path_factory.mktemp("clt"), mixture(STEP_KERNELS), horizons=[2, 20, 500])


@pytest.fixture(scope="module")
def smooth(tmp_path_factory):
    model = mixture({"type": "exponential", "scale": 2.5})
    return run(tmp_path_factory.mktemp("clt"), model, horizons=[10, 1e6, 1e12])


def test_the_table_has_its_keys_and_metrics(steps):
    table = steps.tables[""]
    keys = ["truth", "model", "n", "functional", "horizon", "standardized_by", "metric"]
    assert list(table) == [*keys, "estimate", "mcse", "planned", "completed", "failed", "unconverged"]
    assert set(table["standardized_by"]) == {"limit", "exact"}
    assert len(table.drop_duplicates(keys)) == len(table) == 3 * 2 * 3 * 3 * 2 * 5
    assert np.isfinite(table[["estimate", "mcse"]]).all(axis=None)


def test_the_prior_has_its_exact_moments_at_a_finite_horizon(steps, smooth):
    assert_standard(steps.find(n=0, standardized_by="exact", horizon=20))
    assert_standard(smooth.find(n=0, standardized_by="exact", functional="cumulative_hazard"))


def test_prior_and_posterior_share_the_limit_but_not_the_start(steps, smooth):
    assert_standard(steps.find(metric="variance_ratio", standardized_by="limit", horizon=500))
    assert_standard(smooth.find(standardized_by="limit", horizon=1e12))
    early = steps.find(n=30, metric="mean_z", standardized_by="exact", horizon=2, functional="cumulative_hazard")
    assert (early["estimate"] > 10 * early["mcse"]).all()


def test_exponents_stand_beside_theory(steps):
    rows = steps.find("moments", n=0, horizon=500, functional="cumulative_hazard")
    for metric, limits in {"trend_exponent": [2, 1, 1], "variance_exponent": [3, 1, 1]}.items():
        found = rows[rows["metric"] == metric]
        assert list(found["limit"]) == pytest.approx(limits)
        assert (abs(found["estimate"] - found["exact"]) < 4 * found["mcse"]).all()


def test_the_printed_centres_are_far_out(steps, smooth):
    for result, horizon, count in ((steps, 500, 4), (smooth, 1e12, 2)):
        printed = result.find("printed", metric="mean_z", horizon=horizon)
        assert len(printed) == count and (abs(printed["estimate"]) > 50 * printed["mcse"]).all()


def test_no_limit_is_claimed_for_the_exponential_kernels_quadratic_functionals(smooth):
    assert set(smooth.find(standardized_by="limit")["functional"]) == {"cumulative_hazard"}
    place = {"n": 0, "functional": "path_second_moment", "horizon": 1e12}
    assert (
        smooth.one(metric="ks_distance", **place).estimate > 3 * smooth.one(metric="ks_noise_floor", **place).estimate
    )


def test_figures(steps, smooth):
    expected = {"variance_ratio", "variance", "qq", "prior_and_posterior", "mean_path", "printed"}
    assert steps.figures() == smooth.figures() == expected


def test_the_prior_alone_at_one_horizon(tmp_path):
    result = run(tmp_path, mixture(STEP_KERNELS[1]), n=[0], horizons=[5], draws=100)
    assert result.figures() == {"variance_ratio", "variance", "qq", "prior_and_posterior"}


def test_a_run_that_fails_keeps_its_row(tmp_path, monkeypatch):
    monkeypatch.setattr(bs.MixtureHazard, "fit", lambda *arguments: 1 / 0)
    result = run(tmp_path, mixture(STEP_KERNELS[0]), horizons=[5], draws=100)
    row = result.one(n=30)
    assert (row.planned, row.completed, row.failed) == (1, 0, 1) and math.isnan(row.estimate)


@pytest.mark.parametrize(
    ("model", "horizon", "reason"),
    [
        ({"type": "dirichlet_process"}, 10, "models: m must be a mixture_hazard"),
        (mixture(STEP_KERNELS[0], mass={"shape": 2, "rate": 1}), 10, "models: m needs a measure with fixed numbers"),
        (mixture(STEP_KERNELS[0], mass=2), 1e6, "horizons: 1e.06 passes the limit of 500000"),
        (mixture({"type": "exponential", "scale": 0.1}), 1e15, "horizons: 1e.15 passes the limit of 1e.14"),
    ],
)
def test_what_the_theorems_do_not_cover_is_refused(tmp_path, model, horizon, reason):
    with pytest.raises(bs.InputError, match=reason):
        run(tmp_path, model, horizons=[horizon])


@pytest.mark.parametrize("sigma", [0.0, 0.3])
def test_exponential_kernel_paths_match_brute_force_jumps(sigma):
    """The package pools a cell's small jumps. Here each jump above a tiny floor is drawn, and the rest is its mean."""
    rng, gamma, paths, floor, furthest, horizon = np.random.default_rng(4), 1.3, 10_000, 1e-3, 3e3, 30.0
    model = bs.MixtureHazard(bs.kernels.Exponential(1.0), bs.GeneralizedGamma(sigma, gamma))
    # Proposals are uniform in sqrt(x), and have the intensity v^(-1.3) in size, which bounds the true one.
    envelope = max(1, (0.3 / gamma) ** (0.3 - sigma))
    counts = rng.poisson(envelope * math.sqrt(furthest / math.pi) * floor**-0.3 / 0.3 / math.gamma(1 - sigma), paths)
    x, jumps = furthest * rng.random(counts.sum()) ** 2, floor * rng.random(counts.sum()) ** (-1 / 0.3)
    kept = rng.random(len(x)) < np.exp(-1 / x - gamma * jumps) * jumps ** (0.3 - sigma) / envelope
    owner, x, jumps = np.repeat(np.arange(paths), counts)[kept], x[kept], jumps[kept]
    drawn_share = stats.gamma.sf(floor * gamma, 1 - sigma) * model.measure.moment(1)

    prior = model.sample_prior(paths, seed=5)
    for quantity, weight, time in (("cumulative_hazard", "integral", horizon), ("hazard", "value", 3.0)):
        function = getattr(model.kernel, weight)
        near = integrate.quad(
            lambda x, f=function, t=time: f(t, x) * model.kernel.base_density(x), 0, furthest, points=[1, 10, 100]
        )[0]
        total = theory.cumulant(model, 1, time) if weight == "integral" else theory.mean_hazard(model, time)[0]
        brute = np.bincount(owner, jumps * function(time, x), paths) + total - drawn_share * near
        assert stats.ks_2samp(brute, prior.values(quantity, [time]).ravel()).pvalue > 1e-3
