import numpy as np
import pytest
from scipy import integrate, optimize, stats

import bnpsim as bs
from bnpsim.estimators import kaplan_meier, weibull_fit

# The 6-MP arm of Gehan (1965). Expected values are those of R's survival 3.5-3.
REMISSIONS = bs.SurvivalData(
    [6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35], [1] * 9 + [0] * 12
)


def test_kaplan_meier_matches_r():
    curve, times = kaplan_meier(REMISSIONS), [4, 8, 12, 16, 22]
    np.testing.assert_array_equal(curve.at_risk(times), [21, 16, 12, 11, 7])
    np.testing.assert_allclose(curve.survival(times), [1, 0.806722689, 0.752941176, 0.627450980, 0.537815126])
    np.testing.assert_allclose(curve.standard_error(times), [0, 0.086935285, 0.096349653, 0.114053865, 0.128233752])
    assert curve.restricted_mean(23) == pytest.approx((17.909243697, 1.553189978))


def test_kaplan_meier_interval_matches_scipy():
    censored = stats.CensoredData.right_censored(REMISSIONS.time, ~REMISSIONS.event)
    reference, times = stats.ecdf(censored).sf.confidence_interval(0.9, method="log-log"), [8, 16, 30]
    limits = kaplan_meier(REMISSIONS).interval(times, 0.9)
    np.testing.assert_allclose(limits, [reference.low.evaluate(times), reference.high.evaluate(times)])


def test_a_subject_is_not_at_risk_at_its_entry_time():
    curve = kaplan_meier(bs.SurvivalData([2, 3, 4, 5], [1, 1, 0, 1], entry=[0, 0, 2, 2]))
    np.testing.assert_allclose(curve.survival([1.9, 2, 3, 5]), [1, 0.5, 1 / 3, 0])
    assert curve.standard_error(5) == 0


def test_no_events():
    data = bs.SurvivalData([2, 3], [0, 0])
    assert kaplan_meier(data).restricted_mean(4) == (4, 0)
    with pytest.raises(bs.InputError, match="at least one event"):
        weibull_fit(data)


def test_weibull_refuses_a_likelihood_with_no_maximum():
    with pytest.raises(bs.InputError, match="no maximum"):
        weibull_fit(bs.SurvivalData([2, 2, 2]))


@pytest.mark.parametrize("delayed", [False, True])
def test_weibull_matches_a_numerical_fit(delayed):
    time, event = REMISSIONS.time, REMISSIONS.event
    entry = np.arange(len(time)) % 5.0 * delayed
    fit = weibull_fit(bs.SurvivalData(time, event, entry))

    def distribution(logs):
        return stats.weibull_min(np.exp(logs[0]), scale=np.exp(logs[1]))

    def loss(logs):
        law = distribution(logs)
        return -(np.where(event, law.logpdf(time), law.logsf(time)) - law.logsf(entry)).sum()

    def functionals(logs):
        law = distribution(logs)
        return np.array([law.sf(12), integrate.fixed_quad(law.sf, 0, 23, n=400)[0]])

    best = optimize.minimize(loss, [0, 3], method="Nelder-Mead", options={"xatol": 1e-8}).x
    steps = 1e-4 * np.eye(2)
    hessian = [
        [loss(best + a + b) - loss(best + a - b) - loss(best - a + b) + loss(best - a - b) for a in steps]
        for b in steps
    ]
    gradient = np.array([functionals(best + step) - functionals(best - step) for step in steps])
    errors = np.sqrt(np.diag(gradient.T @ np.linalg.inv(hessian) @ gradient))
    area, area_error = fit.restricted_mean(23)
    np.testing.assert_allclose([fit.shape, fit.scale], np.exp(best), rtol=1e-6)
    np.testing.assert_allclose([fit.survival(12), area], functionals(best), rtol=1e-6)
    np.testing.assert_allclose([fit.standard_error(12), area_error], errors, rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-6, 8.64e13])
def test_weibull_is_free_of_the_unit(unit):
    plain, scaled = (weibull_fit(bs.SurvivalData(REMISSIONS.time * k, REMISSIONS.event)) for k in (1, unit))
    assert scaled.standard_error(12 * unit) == pytest.approx(plain.standard_error(12))
