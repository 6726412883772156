"""Proportional hazards against reference values, quadrature and Cox's fit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import bnpsim as bs
from bnpsim.models.neutral.jumps import weighted_jumps
from bnpsim.models.neutral.ties import log_tie_integrals
from bnpsim.models.partial_likelihood import fit_cox, limit_log_likelihood
from bnpsim.numerics.streams import new_keys
from tests.models.checks import (
    COVARIATE,
    ENTRIES,
    EVENTS,
    TIMES,
    UNIT,
    assert_mean,
    assert_moments,
    bundled,
    simulate_regression,
)

DIRICHLET, GAMMA = bs.DirichletProcess(2, UNIT), bs.GammaProcess(2, UNIT)
DEFAULTS = [bs.ProportionalHazards(), bs.ProportionalHazards(bs.DirichletProcess())]
WITH_ENTRY = bs.SurvivalData(TIMES, EVENTS, ENTRIES, COVARIATE)


def log_likelihood(baseline, data, beta):
    return bs.ProportionalHazards(baseline, center=False).log_marginal_likelihood(data, beta)


def with_one_more(data, time, covariate):
    """The likelihood gains a factor S(time | covariate) from one more subject who is censored then."""
    entry = None if data.entry is None else [*data.entry, 0]
    return bs.SurvivalData([*data.time, time], [*data.event, False], entry, [*data.covariate_matrix, [covariate]])


def tie_integral(weights, b, dirichlet):
    first, deaths = np.zeros(1, int), np.array([len(weights)])
    return log_tie_integrals(np.array(weights, float), first, deaths, np.array([b], float), dirichlet)[0]


@pytest.mark.parametrize(
    ("entry", "beta", "expected"),
    [(None, 0.5, (-7.978411, -7.592246)), (ENTRIES, 0.5, (-6.512772, -6.256947)), (ENTRIES, 0, (-7.131013, -6.855544))],
)
def test_reference_likelihoods(entry, beta, expected):
    data = bs.SurvivalData(TIMES, EVENTS, entry, COVARIATE)
    assert [log_likelihood(prior, data, beta) for prior in (DIRICHLET, GAMMA)] == pytest.approx(expected, abs=1e-6)


def test_reference_baseline_mean():
    longer = with_one_more(WITH_ENTRY, 1.5, 0)
    ratio = log_likelihood(DIRICHLET, longer, 0.5) - log_likelihood(DIRICHLET, WITH_ENTRY, 0.5)
    assert np.exp(ratio) == pytest.approx(0.344411, abs=1e-6)


def test_the_surveys_joint_survival_density_and_limit():
    def data(event):
        return bs.SurvivalData([0.3, 0.8, 1.5], [event] * 3, covariates=np.log([[2], [0.5], [1.5]]))

    assert np.exp(log_likelihood(DIRICHLET, data(False), 1)) == pytest.approx(0.0942732, abs=1e-7)
    assert np.exp(log_likelihood(DIRICHLET, data(True), 1)) == pytest.approx(0.0173609, abs=1e-7)
    assert np.exp(limit_log_likelihood(data(True), 1)) == pytest.approx(0.321912, abs=1e-6)
    assert np.isnan(limit_log_likelihood(data(True), 1, printed=True))
    tiny = np.diff(log_likelihood(bs.DirichletProcess(1e-12, UNIT), data(True), [[1], [-2]]))
    assert tiny == pytest.approx(limit_log_likelihood(data(True), -2) - limit_log_likelihood(data(True), 1))


@pytest.mark.parametrize(
    ("weights", "b", "expected"),
    [
        ([0.5, 1, 2], 3, (-3.525495, -3.858474)),
        ([0.5, 1, 2], 0.01, (4.584356, 1.241614)),
        (np.linspace(0.5, 2, 200), 300, (-318.013520, -318.247141)),
    ],
)
def test_reference_tie_integrals(weights, b, expected):
    assert [tie_integral(weights, b, dirichlet) for dirichlet in (True, False)] == pytest.approx(expected, abs=1e-6)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 2000) | st.integers(1, 6), st.floats(-25, 14), st.floats(-30, 30))
def test_tie_integrals_match_closed_forms(deaths, log_b, log_a):
    b, a = np.exp(log_b), np.exp(log_a)
    beta_function = special.gammaln(deaths) - np.log(b + np.arange(deaths)).sum()
    assert tie_integral(np.ones(deaths), b, True) == pytest.approx(beta_function, abs=1e-9)
    assert tie_integral([a], b, False) == pytest.approx(np.log(np.log1p(a / b)), abs=1e-9)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(-6, 6), min_size=2, max_size=30), st.floats(-3, 12), st.booleans())
def test_tie_integrals_match_a_fine_grid(log_weights, log_b, dirichlet):
    log_v, step = np.linspace(-60, 10, 7001, retstep=True)
    v, weights = np.exp(log_v), np.exp(log_weights)
    terms = np.log(-np.expm1(-np.outer(weights, v))).sum(axis=0) - np.exp(log_b) * v
    expected = special.logsumexp(terms + dirichlet * (log_v - np.log(-np.expm1(-v)))) + np.log(step)
    assert tie_integral(weights, np.exp(log_b), dirichlet) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("dirichlet", [True, False])
@pytest.mark.parametrize(
    ("weights", "b"),
    [([0.5, 1, 2], 3), ([0.5, 1, 2], 30), ([0.01], 2.5), ([40], 1e-3), (np.linspace(0.1, 9, 300), 0.2)],
)
def test_jumps_have_their_laplace_transform(weights, b, dirichlet):
    keys, rows = new_keys(np.random.default_rng(1), 20_000), np.tile(np.array(weights, float), (20_000, 1))
    group = np.zeros(1, int), np.array([len(weights)]), np.full((1, 1), float(b))
    jumps, rates = weighted_jumps(keys, rows, *group, np.ones(1, int), dirichlet, False), b * np.array([0.1, 1])
    expected = np.exp([tie_integral(weights, b + a, dirichlet) - tie_integral(weights, b, dirichlet) for a in rates])
    assert_mean(np.exp(-jumps * rates)[None], expected)


def test_reference_jump_transforms():
    ratios = [np.exp(tie_integral([0.5, 1, 2], 4, kind) - tie_integral([0.5, 1, 2], 3, kind)) for kind in (True, False)]
    assert ratios == pytest.approx([0.508107, 0.541371], abs=1e-6)


def test_the_dirichlet_likelihood_with_large_risk_sets():
    data = simulate_regression(300, [0.7], seed=2)
    order = np.argsort(data.time)
    time, event, a = data.time[order], data.event[order], np.exp(0.6 * data.covariate_matrix[order, 0])
    risk, c = np.cumsum(a[::-1])[::-1], 2 * np.exp(-np.append(0, time))
    cells = special.gammaln([c[1:] + risk, c[:-1]]).sum() - special.gammaln([c[:-1] + risk, c[1:]]).sum()
    events = np.log(c[1:] * (special.digamma(c[1:] + risk) - special.digamma(c[1:] + np.append(risk[1:], 0))))
    assert log_likelihood(DIRICHLET, data, 0.6) == pytest.approx(cells + events[event].sum(), abs=1e-8)


@pytest.mark.parametrize("baseline", [DIRICHLET, GAMMA, bs.DirichletProcess(0.3, UNIT), bs.GammaProcess(0.01, UNIT)])
@pytest.mark.parametrize("data", [WITH_ENTRY, simulate_regression(60, [1.0], 3, round_to=0.1)], ids=["entry", "ties"])
def test_coefficients_and_curves_against_quadrature(baseline, data):
    posterior = bs.ProportionalHazards(baseline, False, coefficient_sd=1.5).fit(data, 4000, seed=3)
    grid = np.linspace(-9, 9, 721)[:, None]

    def weights(data):
        return np.exp(log_likelihood(baseline, data, grid) - grid[:, 0] ** 2 / 4.5)

    density = weights(data) / weights(data).sum()
    assert_moments(posterior.coefficients, density @ grid, density @ (grid - density @ grid) ** 2, independent=False)
    times = [0.75, 1.5, 2.55]
    once = [with_one_more(data, time, 0.4) for time in times]
    twice = [with_one_more(longer, time, 0.4) for longer, time in zip(once, times, strict=True)]
    for power, extended in ((1, once), (2, twice)):
        expected = [weights(longer).sum() / weights(data).sum() for longer in extended]
        assert_mean(posterior.survival(times, [0.4]) ** power, expected, independent=False)


@pytest.mark.parametrize("model", DEFAULTS)
def test_real_data_agree_with_efron(model):
    trial, strikes = bundled("leukaemia"), bundled("strikes")
    for data, coefficient, error in [
        (bs.SurvivalData(trial.weeks, trial.relapsed, covariates=trial[["treatment"]] == "6-MP"), -1.572125, 0.412397),
        (bs.SurvivalData(strikes.days, covariates=strikes.iloc[:, 1:]), 9.237643, 3.228681),
    ]:
        posterior = model.fit(data, seed=4)
        assert posterior.coefficients.mean() == pytest.approx(coefficient, abs=error / 2)
        assert posterior.coefficients.std() == pytest.approx(error, rel=0.15)
        assert not posterior.notes


def test_the_default_baseline_leaves_a_strong_effect_alone_and_a_firm_one_says_so():
    data = simulate_regression(400, [3.0], seed=5)
    cox, posterior = fit_cox(data), bs.ProportionalHazards().fit(data, 250, seed=5)
    assert posterior.coefficients.mean() == pytest.approx(cox.coefficients[0], abs=cox.standard_errors[0] / 2)
    assert "from Cox's estimate" in bs.ProportionalHazards(bs.DirichletProcess(100)).fit(data, 250, seed=5).notes[0]


@pytest.mark.parametrize("model", DEFAULTS)
def test_large_tie_groups_do_not_bias_the_coefficient(model):
    data = simulate_regression(5000, [0.7], seed=6, round_to=0.7)
    assert np.unique(data.time[data.event], return_counts=True)[1].max() > 2000
    coefficients = model.fit(data, 250, seed=6).coefficients.values
    assert coefficients.mean() == pytest.approx(0.7, abs=3 * coefficients.std())
    assert fit_cox(data, "breslow").coefficients[0] < 0.5


@pytest.mark.parametrize("model", DEFAULTS)
def test_shifts_units_and_row_order_change_nothing(model):
    data, scale = simulate_regression(40, [0.7, -0.3], seed=7, round_to=0.5), np.array([1e-6, 1e5])
    frame = pd.DataFrame((data.covariate_matrix + 5) * scale, columns=["ph.ecog", "lambda"])
    first = model.fit(data, 250, seed=7)
    second = model.fit(bs.SurvivalData(data.time, data.event, covariates=frame)[::-1], 250, seed=7)
    np.testing.assert_allclose(second.coefficients.values * scale, first.coefficients.values, atol=1e-5)
    subject = {"ph.ecog": 6e-6, "lambda": 4e5}
    np.testing.assert_allclose(second.survival([1], subject), first.survival([1], [1, -1]), atol=1e-4)


@pytest.mark.parametrize("model", DEFAULTS)
def test_separation_and_collinearity_are_reported(model):
    separated = bs.SurvivalData(np.arange(1, 7), covariates=pd.DataFrame({"x": [1, 1, 1, 0, 0, 0]}))
    posterior = model.fit(separated, seed=8)
    assert posterior.converged
    assert "prior drives the coefficient of x" in posterior.notes[0]
    data = simulate_regression(100, [0.5, 0.2], seed=8)
    repeated = bs.SurvivalData(data.time, data.event, covariates=data.covariate_matrix[:, [0, 1, 1]])
    assert [note.split(":")[0][-2:] for note in model.fit(repeated, seed=8).notes] == ["x2", "x3"]


def test_many_covariates_for_few_events_converge():
    assert bs.ProportionalHazards().fit(simulate_regression(80, np.full(20, 0.3), seed=9), seed=9).converged


def test_the_prior_scales_the_baseline():
    prior = bs.ProportionalHazards(GAMMA, coefficient_sd=[0.5, 2]).sample_prior(5000, seed=10)
    assert_moments(prior.coefficients, 0, [0.25, 4])
    assert_mean(prior.cumulative_hazard([1.5], [1, 0]), 1.5 * np.exp(0.125))


def test_the_summary_has_hazard_ratios():
    posterior = bs.ProportionalHazards().fit(WITH_ENTRY, seed=11)
    table = posterior.coefficient_summary().set_index(["quantity", "covariate"])
    assert table.lower["hazard_ratio", "x1"] == pytest.approx(np.exp(table.lower["coefficient", "x1"]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bs.ProportionalHazards(bs.BetaProcess()), "baseline must be"),
        (lambda: bs.ProportionalHazards().fit(bs.SurvivalData(TIMES)), "need covariates"),
        (lambda: bs.ProportionalHazards().fit(bs.SurvivalData([1, 2], covariates=[[3], [3]])), "x1 is the same"),
        (lambda: bs.ProportionalHazards(coefficient_sd=[1, 2]).fit(WITH_ENTRY), "2 values, for 1"),
        (lambda: log_likelihood(GAMMA, WITH_ENTRY, [1, 2]), "each of the 1 covariates"),
        (lambda: limit_log_likelihood(WITH_ENTRY, 1), "uncensored"),
    ],
)
def test_refusals_name_their_cause(make, message):
    with pytest.raises(bs.InputError, match=message):
        make()


def test_new_data_meet_the_coefficients_of_their_own_covariates():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["age", "dose"])
    table = table.assign(time=np.arange(1.0, 21), site=list("abcd") * 5)
    data = bs.SurvivalData(table["time"], covariates=table[["age", "dose"]])
    posterior = bs.ProportionalHazards().fit(data, draws=250, seed=1)
    for columns in (table[["dose", "age"]], table[["age", "dose"]].to_numpy()):
        assert posterior.log_likelihood(bs.SurvivalData(data.time, covariates=columns)).equals(
            posterior.log_likelihood()
        )
    with pytest.raises(bs.InputError, match="age, dose"):
        posterior.log_likelihood(bs.SurvivalData(data.time, covariates=table[["age"]]))

    # These rows have another mean and spread of age, and lack the reference site.
    whole, part = (bs.read_data(rows, "time", covariates="scale(age) + C(site)") for rows in (table, table[1:4]))
    posterior = bs.ProportionalHazards().fit(whole, draws=250, seed=1)
    np.testing.assert_allclose(posterior.log_likelihood(part), posterior.log_likelihood()[..., 1:4])
