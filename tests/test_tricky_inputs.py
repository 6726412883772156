"""Inputs that trip survival software, each followed through to the fitted number."""

import numpy as np
import pandas as pd
import pytest

import bnpsim as bs

STEP_MODELS = [bs.DirichletProcess(), bs.BetaProcess(), bs.GammaProcess()]
MODELS = [*STEP_MODELS, bs.MixtureHazard()]


def limit(data, time):
    """The exact posterior mean of survival under a vanishing Dirichlet prior, which is Kaplan-Meier."""
    return pytest.approx(bs.DirichletProcess(n0=1e-9).survival_mean(data, [time])[0], abs=1e-6)


def fit(model, data):
    return model.fit(data, draws=250, seed=1)


def agree(first, second):
    """Two summaries' means, within four Monte Carlo standard errors."""
    error = np.sqrt(first["sd"] ** 2 / first["ess"] + second["sd"] ** 2 / second["ess"])
    return bool((np.abs(first["mean"] - second["mean"]) <= 4 * error).all())


@pytest.mark.parametrize(("event", "censored"), [(2, 1), (2.0, 1.0), ("Dead", "alive"), (-1, 0)])
def test_other_event_codes_are_never_guessed(event, censored):
    codes = [event, censored, event, censored]
    with pytest.raises(bs.InputError, match=r"has the codes .+, .+event_value"):
        bs.SurvivalData([1, 2, 3, 4], codes)
    assert limit(bs.SurvivalData([1, 2, 3, 4], codes, event_value=event), 4) == 0.375


@pytest.mark.parametrize(
    ("yes", "no"), [("TRUE", "FALSE"), ("True", "false"), ("yes", "no"), ("1.0", "0.0"), ("Y", "n")]
)
def test_every_spelling_of_true_and_false(tmp_path, yes, no):
    path = tmp_path / "a.csv"
    path.write_text(f"t,e\n1,{yes}\n2,{no}\n3,{yes}\n4,{no}\n")
    for data in (bs.read_data(path, "t", "e"), bs.SurvivalData([1, 2, 3, 4], [yes, no, yes, no])):
        assert str(data) == "4 rows, 2 events, 2 censored"
        assert limit(data, 4) == 0.375
    for blank in (None, "", " ", np.nan):
        with pytest.raises(bs.InputError, match="blank: row 3"):
            bs.SurvivalData([1, 2, 3, 4], [yes, no, blank, no])


def test_an_event_at_time_zero():
    data = bs.SurvivalData([0, 1, 2, 3], [1, 1, 0, 1])
    assert limit(data, 0) == 0.75
    summary = fit(bs.DirichletProcess(n0=1e-6), data).summary([0], ["survival"]).iloc[0]
    assert abs(summary["mean"] - 0.75) < 4 * summary["sd"] / np.sqrt(1000)
    for kernel in (bs.kernels.DykstraLaud(), bs.kernels.OrnsteinUhlenbeck()):
        with pytest.raises(bs.InputError, match="row 1 "):
            bs.MixtureHazard(kernel).fit(data)


@pytest.mark.parametrize(("bad", "word"), [(-1, "negative"), (np.nan, "missing"), (np.inf, "infinite")])
def test_impossible_times(bad, word):
    with pytest.raises(bs.InputError, match=f"{word}.*row 2 "):
        bs.SurvivalData([1, bad, 3])


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize(("time", "event"), [([2, 3, 5], [0, 0, 0]), ([2, 3, 5], None), ([2], [1]), ([2, 2, 2], None)])
def test_degenerate_samples_are_valid(model, time, event):
    survival = fit(model, bs.SurvivalData(time, event)).values("survival", [0, 1, 2, 6])
    assert (survival[..., 0] == 1).all()
    assert (np.diff(survival) <= 0).all()
    assert 0 <= survival[..., -1].mean() < 1


def test_with_no_events_the_prior_is_tilted_by_exposure():
    # Gamma increments of rate c + (number at risk) have E exp(-dH) = (1 + 1 / rate)^(-c dt).
    model = bs.GammaProcess(c=1.7, guess=bs.truths.Exponential(1))
    summary = fit(model, bs.SurvivalData([2, 3, 5], [0, 0, 0])).summary([3], ["survival"]).iloc[0]
    expected = (1 + 1 / 4.7) ** (-1.7 * 2) * (1 + 1 / 3.7) ** -1.7
    assert abs(summary["mean"] - expected) < 4 * summary["sd"] / np.sqrt(1000)


def test_ties_are_exact_and_row_order_does_not_matter():
    data = bs.SurvivalData([1, 1, 1, 2, 2, 3], [1, 1, 1, 1, 1, 0], covariates={"x": [1, 1, 0, 1, 0, 0]})
    assert limit(bs.SurvivalData(data.time, data.event), 2) == 1 / 6
    model, shuffled = bs.ProportionalHazards(), data[[4, 2, 5, 0, 3, 1]]
    assert model.log_marginal_likelihood(data, [0.7]) == pytest.approx(model.log_marginal_likelihood(shuffled, [0.7]))
    assert np.allclose(fit(model, data).coefficients, fit(model, shuffled).coefficients)


@pytest.mark.parametrize("pair", [(0.1 + 0.2, 0.3), (0.3, 0.1 + 0.2), (2001.4 - 2001.1, 0.3)])
def test_times_equal_up_to_rounding_are_a_tie(pair):
    assert limit(bs.SurvivalData([*pair, 1, 2], [1, 0, 1, 0]), 0.5) == 0.75


def test_delayed_entry():
    data = bs.SurvivalData([2, 3, 4, 5], [1, 1, 0, 1], entry=[0, 0, 2, 2])
    assert limit(data, 2) == 0.5
    assert not data.notes
    with pytest.raises(bs.InputError, match="after entry: rows 2, 3 "):
        bs.SurvivalData([2, 0.1 + 0.2, 1], entry=[0, 0.3, 2])
    assert "Nobody is at risk over (2, 3]" in bs.SurvivalData([2, 5], entry=[0, 3]).notes[0]
    with pytest.raises(bs.InputError, match="cannot use entry"):
        bs.DirichletMixture().fit(data)


def test_separation_is_finite_and_reported():
    posterior = fit(bs.ProportionalHazards(), bs.SurvivalData(range(1, 7), covariates={"x": [1, 1, 1, 0, 0, 0]}))
    assert 0 < posterior.coefficients.mean() < 50
    assert "prior drives the coefficient of x" in " ".join(posterior.notes)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_default_priors_are_free_of_the_time_unit(model):
    time, at = np.array([3, 5, 8, 13, 21.0]), np.array([4, 10, 25.0])
    summaries = [
        fit(model, bs.SurvivalData(time * unit)).summary(at * unit, ["survival"]) for unit in (1, 1e-6, 86400, 8.64e13)
    ]
    assert all(agree(summaries[0], other) for other in summaries[1:])


@pytest.mark.parametrize("copies", [1, 100])
def test_the_restricted_mean_has_the_spread_of_a_mean(copies):
    posterior = fit(bs.DirichletProcess(n0=1e-6), bs.SurvivalData([1, 2, 3, 4] * copies))
    # The Bayesian bootstrap's variance of a mean is the sample's variance over n + 1.
    assert float(posterior.restricted_mean(4).std()) == pytest.approx(
        np.sqrt(1.25 / (4 * copies + 1)), rel=4 / np.sqrt(2000)
    )


@pytest.mark.parametrize("baseline", [bs.DirichletProcess(n0=0.001), bs.GammaProcess()], ids=repr)
def test_a_covariates_origin_and_unit_do_not_matter(baseline):
    rng = np.random.default_rng(3)
    x = rng.standard_normal(80)
    time, model = rng.exponential(np.exp(-0.7 * x)), bs.ProportionalHazards(baseline)
    plain = fit(model, bs.SurvivalData(time, covariates=x)).coefficient_summary().iloc[:1]
    moved = fit(model, bs.SurvivalData(time, covariates=1000 * (x + 5))).coefficient_summary().iloc[:1]
    assert agree(plain, moved.assign(mean=1000 * moved["mean"], sd=1000 * moved["sd"]))
    assert plain["lower"].item() > 0


def test_missing_covariates_and_awkward_names():
    table = pd.DataFrame({"time": [1, 2, 3, 4], "ph.ecog": [0, None, 1, 2], "lambda": [5, 6, 8, 7], "unused": None})
    with pytest.raises(bs.InputError, match=r"ph.ecog is missing: row 2 .*drop_incomplete"):
        bs.read_data(table, covariates="ph.ecog + lambda")
    with pytest.raises(bs.InputError, match=r"ph.ecog is missing: row 2 "):
        bs.SurvivalData(table["time"], covariates=table[["ph.ecog"]])
    data = bs.read_data(table, covariates="ph.ecog + lambda", drop_incomplete=True)
    assert data.covariates.to_dict("list") == {"ph.ecog": [0, 1, 2], "lambda": [5, 8, 7]}
    assert "Dropped 1 row" in data.notes[0]
