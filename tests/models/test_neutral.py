"""The Dirichlet, beta and gamma processes: exact moments, and paths that have them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import bnpsim as bs
from bnpsim.models.random_measures import product_integral
from tests.models.checks import ENTRIES, EVENTS, SMALL, TIMES, UNIT, assert_mean, assert_moments, bundled

PROCESSES = [bs.DirichletProcess, bs.BetaProcess, bs.GammaProcess]
PROBES = [0.2, 0.5, 0.75, 1, 1.5, 2, 3]


def test_dirichlet_reference_moments():
    model, times = bs.DirichletProcess(2, stats.expon()), [0.5, 0.75, 1, 1.5, 2, 3]
    mean = [0.776633, 0.743092, 0.466970, 0.417555, 0.0781463, 0.0287484]
    sd = [0.138834, 0.145643, 0.166303, 0.168335, 0.116607, 0.0737983]
    assert model.survival_mean(SMALL, times) == pytest.approx(mean, rel=5e-6)
    assert model.survival_variance(SMALL, times) ** 0.5 == pytest.approx(sd, rel=5e-6)


@pytest.mark.parametrize("c", [lambda t: 1 + t, lambda t: 1 + float(t)], ids=["arrays", "scalars"])
def test_beta_process_reference_moments(c):
    model, times = bs.BetaProcess(c, UNIT), [0.5, 1, 1.5, 2, 3]
    mean, sd = [0.795214, 0.499037, 0.383081, 0.199157, 0.0732659], [0.134855, 0.156524, 0.150874, 0.114579, 0.05969]
    assert model.survival_mean(SMALL, times) == pytest.approx(mean, rel=5e-6)
    assert model.survival_variance(SMALL, times) ** 0.5 == pytest.approx(sd, rel=5e-6)


@pytest.mark.parametrize(
    ("n0", "expected"),
    [
        (4, [0.9805881779, 0.8420411569, 0.6716341219, 0.5131291929, 0.4646031305, 0.2900539357, 0.1798772201]),
        (8, [0.9708822668, 0.8269846143, 0.6579316085, 0.5067773191, 0.4404358672, 0.2965923958, 0.1764555591]),
        (16, [0.9611763557, 0.8127737345, 0.6445556431, 0.5002318191, 0.4191118424, 0.3001194847, 0.1728211284]),
    ],
)
def test_susarla_van_ryzin_on_the_kaplan_meier_example(n0, expected):
    model = bs.DirichletProcess(n0, stats.expon(scale=1 / 0.12))
    estimate = model.survival_mean(bs.datasets.load("kaplan_meier"), [0.5, 2, 4, 6, 8, 10, 15])
    assert estimate == pytest.approx(expected, abs=1e-10)


def test_susarla_van_ryzin_on_the_leukaemia_trial():
    treated = bundled("leukaemia").query("treatment == '6-MP'")
    data, model = bs.SurvivalData(treated.weeks, treated.relapsed), bs.DirichletProcess(5, stats.expon(scale=10))
    expected = [0.9243328192, 0.7373386002, 0.6618857569, 0.5301432134, 0.3705653188, 0.2061276419]
    assert model.survival_mean(data, [5, 8, 12, 18, 24, 40]) == pytest.approx(expected, abs=1e-10)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), min_size=1, max_size=12), st.floats(0.01, 500))
def test_the_mean_is_the_product_over_censorings(rows, n0):
    time, event = np.array(rows).T
    guess, asked = bs.truths.Weibull(1.4, 5), np.arange(0, 12, 0.5)

    def ahead(t):
        return n0 * guess.survival(t) + (time > t).sum()

    factors = {u: 1 + ((time == u) & (event == 0)).sum() / ahead(u) for u in set(time)}
    expected = [ahead(t) / (n0 + len(time)) * np.prod([f for u, f in factors.items() if u <= t]) for t in asked]
    assert bs.DirichletProcess(n0, guess).survival_mean(bs.SurvivalData(time, event), asked) == pytest.approx(expected)


def test_the_dirichlet_process_is_a_beta_process():
    guess = stats.lognorm(0.8)
    beta, dirichlet = bs.BetaProcess(lambda t: 3 * guess.sf(t), guess), bs.DirichletProcess(3, guess)
    assert beta.survival_mean(SMALL, PROBES) == pytest.approx(dirichlet.survival_mean(SMALL, PROBES))
    assert beta.survival_variance(SMALL, PROBES) == pytest.approx(dirichlet.survival_variance(SMALL, PROBES))


def test_a_concentration_may_jump():
    model = bs.BetaProcess(lambda t: np.where(t < 0.3, 0.2, 7.0), UNIT)
    expected = np.exp(-0.3 * 0.2 / 1.2 - 0.7 * 7 / 8)
    assert model.survival_mean(bs.SurvivalData([1], [0]), [1]) == pytest.approx(expected, rel=1e-10)


def test_gamma_process_mean_by_quadrature():
    def tie(b):
        return integrate.quad(lambda v: np.exp(-b * v) * (1 - np.exp(-v)) ** 2 / v, 0, np.inf)[0]

    c, data = 1.7, bs.SurvivalData([1, 1, 2], [1, 1, 0])
    expected = (1 + 1 / (c + 3)) ** -c * tie(c + 2) / tie(c + 1) * (1 + 1 / (c + 1)) ** (-c / 2)
    assert bs.GammaProcess(c, UNIT).survival_mean(data, [1.5]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "model",
    [
        bs.DirichletProcess(2, UNIT),
        bs.DirichletProcess(0.2, bs.truths.Weibull(1.7, 2)),
        bs.DirichletProcess(300, stats.gamma(2)),
        bs.BetaProcess(lambda t: 1 + t, UNIT),
        bs.BetaProcess(0.3, UNIT),
        bs.GammaProcess(2, UNIT),
        bs.GammaProcess(0.05, UNIT),
        bs.GammaProcess(400, UNIT),
    ],
)
@pytest.mark.parametrize(
    "data", [None, SMALL, bs.SurvivalData(TIMES, EVENTS, ENTRIES)], ids=["prior", "plain", "entry"]
)
def test_paths_have_the_exact_moments(model, data):
    draws = model.sample_prior(30_000, seed=1) if data is None else model.fit(data, 30_000, 1, seed=1)
    assert_moments(draws.survival(PROBES), model.survival_mean(data, PROBES), model.survival_variance(data, PROBES))


@pytest.mark.parametrize("process", PROCESSES)
def test_large_samples_and_large_tie_groups(process):
    rng = np.random.default_rng(2)
    time = np.concatenate([rng.exponential(size=1500), np.full(2000, 0.75)])
    data, model = bs.SurvivalData(time, (rng.random(len(time)) < 0.8) | (time == 0.75)), process(3, UNIT)
    draws = model.fit(data, seed=2).survival(PROBES)
    assert_moments(draws, model.survival_mean(data, PROBES), model.survival_variance(data, PROBES))


@pytest.mark.parametrize("c", [0.02, 1.3, 60])
def test_prior_increments_have_their_laws(c):
    times = np.array([0, 0.7, 1.1, 2.9])
    gamma = np.diff(bs.GammaProcess(c, UNIT).sample_prior(5000, seed=3).values("cumulative_hazard", times)[0])
    assert stats.kstest(gamma[:, 0], stats.gamma(0.7 * c, scale=1 / c).cdf).pvalue > 0.001
    if c > 1:  # Later increments of a sparser process are lost to rounding.
        assert stats.kstest(gamma[:, 2], stats.gamma(1.8 * c, scale=1 / c).cdf).pvalue > 0.001
        paths = bs.DirichletProcess(c, UNIT).sample_prior(5000, seed=3).values("cumulative_hazard", times)[0]
        ratios, mass = np.exp(-np.diff(paths)), c * np.exp(-times)
        assert stats.kstest(ratios[:, 1], stats.beta(mass[2], mass[1] - mass[2]).cdf).pvalue > 0.001
        assert abs(stats.spearmanr(ratios[:, 0], ratios[:, 1]).statistic) < 4 / np.sqrt(5000)


@pytest.mark.parametrize("model", [bs.DirichletProcess(2, UNIT), bs.BetaProcess(np.cosh, UNIT), bs.GammaProcess(50)])
def test_a_path_is_the_same_to_the_last_bit_wherever_it_is_read(model):
    posterior, times = model.fit(SMALL, 50, seed=4), np.geomspace(1e-6, 12, 300)
    sparse = [posterior.values("cumulative_hazard", [time])[..., 0] for time in times[::23]]
    dense = posterior.values("cumulative_hazard", times)
    np.testing.assert_array_equal(np.stack(sparse, -1), dense[..., ::23])
    assert (np.diff(dense) >= 0).all()


@pytest.mark.parametrize("process", PROCESSES)
def test_far_past_the_data_nobody_is_left(process):
    survival = process(2, UNIT).fit(SMALL, 20, seed=5).values("survival", [900, 1e12, 1e300])
    assert (survival < 1e-100).all()


def test_the_integrated_hazard_has_hjorts_mean():
    c, data = 1.6, bs.SurvivalData([1, 1, 2], [1, 1, 0])
    expected = np.cumsum([0.5 * c / (c + 3), (0.5 * c + 2) / (c + 3), c / (c + 1) + 1])
    assert_mean(bs.BetaProcess(c, UNIT).fit(data, 5000, seed=6).integrated_hazard([0.5, 1, 3]), expected)


@pytest.mark.parametrize("process", PROCESSES)
def test_survival_is_the_product_integral_of_the_integrated_hazard(process):
    posterior, grid = process(3, UNIT).fit(SMALL, 5, 1, seed=7), np.linspace(0, 1.9, 200_001)
    integrated = posterior.values("integrated_hazard", grid)[0]
    assert (integrated <= posterior.values("cumulative_hazard", grid)[0] + 1e-15).all()
    products = [product_integral(grid, np.diff(path, prepend=0), [0.8, 1.9]) for path in integrated]
    np.testing.assert_allclose(products, posterior.values("survival", [0.8, 1.9])[0], rtol=1e-4)


def test_finite_support_against_importance_sampling():
    points, masses, n0 = [1, 2.5, 4, 7], np.array([0.1, 0.4, 0.3, 0.2]), 2.5
    data = bs.SurvivalData([1, 2.5, 2.5, 3, 4], [1, 1, 0, 0, 1])
    theta = np.random.default_rng(8).dirichlet(n0 * masses + [1, 1, 1, 0], 400_000)
    survival = 1 - np.cumsum(theta, axis=1)
    model, weights = bs.DirichletProcess(n0, stats.rv_discrete(values=(points, masses))), survival[:, 1] ** 2
    mean = model.survival_mean(data, points)
    assert_mean((weights[:, None] * (survival - mean))[None], 0)
    assert_moments(model.fit(data, 5000, seed=8).survival(points), mean, model.survival_variance(data, points))
    with pytest.raises(bs.InputError, match=r"not on the support.*2"):
        model.fit(bs.SurvivalData([1, 2]))


def test_the_discrete_beta_process_has_independent_beta_hazards():
    model, data = bs.BetaProcess(lambda t: 1 + t, stats.geom(0.3)), bs.SurvivalData([1, 2, 2, 3], [1, 1, 0, 0])
    c, at_risk, deaths = np.array([2, 3, 4, 5]), np.array([4, 3, 1, 0]), np.array([1, 1, 0, 0])
    law = stats.beta(0.3 * c + deaths, 0.7 * c + at_risk - deaths)
    hazards = np.diff(model.fit(data, 5000, seed=9).integrated_hazard([0.5, 1, 2, 3, 4.5]))
    assert_moments(hazards, law.mean(), law.var())


@pytest.mark.parametrize("process", PROCESSES)
@pytest.mark.parametrize(
    ("data", "time", "expected"),
    [
        (bs.SurvivalData([0, 1, 2, 3], [1, 1, 0, 1]), 0, 0.75),
        (bs.SurvivalData([0.1 + 0.2, 0.3, 1, 2], [1, 0, 1, 0]), 0.5, 0.75),
        (bs.SurvivalData([2, 3, 4, 5], [1, 1, 0, 1], [0, 0, 2, 2]), 2, 0.5),
        (bs.SurvivalData([902, 903, 904, 905], [1, 1, 0, 1], [900, 900, 902, 902]), 902, 0.5),
        (bs.SurvivalData([1, 1, 1, 2, 2, 3], [1, 1, 1, 1, 1, 0]), 1, 0.5),
    ],
    ids=["event at 0", "rounding", "entry", "late entry", "ties"],
)
def test_defaults_are_close_to_kaplan_meier_on_awkward_data(process, data, time, expected):
    # A gamma process keeps about half a subject more at risk than Kaplan-Meier does.
    assert process().fit(data, seed=10).survival([time]).mean() == pytest.approx(
        expected, abs=0.09 if process is bs.GammaProcess else 0.02
    )


def test_without_events_the_prior_is_tilted_by_exposure():
    posterior = bs.GammaProcess(1.5, UNIT).fit(bs.SurvivalData([2, 3, 5], [0, 0, 0]), seed=11)
    law = stats.gamma(1.5 * 2, scale=1 / (1.5 + 3))
    assert_moments(posterior.cumulative_hazard([2]), law.mean(), law.var())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bs.DirichletProcess(0), "n0 must be positive"),
        (lambda: bs.DirichletProcess(1e12), "n0 must lie between"),
        (lambda: bs.DirichletProcess(1, stats.norm()), "non-negative"),
        (lambda: bs.DirichletProcess(1, stats.expon), "frozen"),
        (lambda: bs.GammaProcess(1, stats.geom(0.5)), "continuous"),
        (lambda: bs.BetaProcess(lambda t: 1 - t).fit(SMALL), r"c must be positive at every time"),
        (lambda: bs.DirichletProcess(1, stats.uniform(0, 1.7)).fit(SMALL), r"no chance of living this long.*6"),
        (lambda: bs.BetaProcess(1, UNIT).sample_prior().cumulative_hazard([1e9]), "the limit is"),
        (lambda: bs.DirichletProcess().fit(SMALL).hazard([1]), "no hazard rate"),
    ],
)
def test_refusals_name_their_cause(make, message):
    with pytest.raises(bs.InputError, match=message):
        make()
