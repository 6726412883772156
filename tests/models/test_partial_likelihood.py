"""Cox's fit against R's survival 3.5-3, and against its definition."""

import numpy as np
import pytest
from scipy import optimize

import bnpsim as bs
from bnpsim.models.partial_likelihood import cox_log_likelihood, fit_cox
from tests.models.checks import bundled, simulate_regression


@pytest.mark.parametrize(
    ("ties", "expected"),
    [("efron", (-1.57212515, 0.41239672, -85.00842458)), ("breslow", (-1.50919141, 0.40956441, -86.37962207))],
)
def test_the_leukaemia_trial(ties, expected):
    trial = bundled("leukaemia")
    fit = fit_cox(bs.SurvivalData(trial.weeks, trial.relapsed, covariates=trial[["treatment"]] == "6-MP"), ties)
    assert (*fit.coefficients, *fit.standard_errors, fit.log_likelihood) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_delayed_entry_against_the_definition(ties):
    base = simulate_regression(50, [0.8, -0.4], seed=1, round_to=0.25)
    entry = np.floor(base.time * np.random.default_rng(1).random(50) * 4) / 4
    data = bs.SurvivalData(base.time, base.event, entry, base.covariate_matrix)

    def definition(beta):
        weights, total = np.exp(data.covariate_matrix @ beta), 0
        for time in set(data.time[data.event]):
            dying, at_risk = weights[(data.time == time) & data.event], weights[(entry < time) & (time <= data.time)]
            removed = np.arange(len(dying)) * dying.mean() * (ties == "efron")
            total += np.log(dying / (at_risk.sum() - removed)).sum()
        return total

    fit = fit_cox(data, ties)
    assert cox_log_likelihood(data, [0.3, 1], ties) == pytest.approx(definition([0.3, 1]))
    assert fit.coefficients == pytest.approx(optimize.minimize(lambda beta: -definition(beta), [0, 0]).x, abs=1e-4)
    step = 1e-3 * np.array([1, 0.5])
    curvature = 2 * fit.log_likelihood - definition(fit.coefficients + step) - definition(fit.coefficients - step)
    assert step @ np.linalg.solve(fit.covariance, step) == pytest.approx(curvature, rel=1e-4)


@pytest.mark.parametrize(
    "data",
    [
        bs.SurvivalData(np.arange(1, 7), covariates=[[1], [1], [1], [0], [0], [0]]),
        bs.SurvivalData(np.arange(1, 300), covariates=np.arange(1, 300)[:, None]),
        bs.SurvivalData([1, 2, 3], [0, 0, 0], covariates=[[1], [2], [0]]),
        bs.SurvivalData([1, 2, 3], covariates=[[1, 2], [2, 4], [0, 0]]),
    ],
    ids=["separated", "ordered", "no events", "collinear"],
)
def test_a_likelihood_without_a_maximum_is_flagged(data):
    assert not fit_cox(data).converged
