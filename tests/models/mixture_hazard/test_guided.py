"""The guided chain against exact moments, exact marginal likelihoods and the other two samplers."""

import numpy as np
import pytest
from scipy import stats

import bnpsim as bs
from bnpsim.models.mixture_hazard import direct, guide_plan, guided
from bnpsim.models.mixture_hazard.clusterings import tabulate_weights, weigh
from bnpsim.models.mixture_hazard.guide_grid import Coarseness
from bnpsim.models.mixture_hazard.guide_walk import propose
from bnpsim.numerics.streams import new_keys
from tests.models.mixture_hazard.oracle import (
    BOUND,
    CASES,
    DELAYED,
    OPEN_KERNELS,
    PLAIN,
    assert_alike,
    assert_exact,
    assert_matches_reference,
    case_with_total_weight,
    each_open_kernel,
    label,
    use_split_sampler,
    worst_error,
)


@pytest.fixture(autouse=True)
def no_direct_draws(monkeypatch):
    monkeypatch.setattr(direct, "MAX_EVENTS", 0)


def is_guided(posterior):
    return posterior.convergence is not None and posterior.convergence.worst == "the importance ratio"


def weibull_sample(n, seed=8):
    rng = np.random.default_rng(seed)
    lifetime, censoring = rng.weibull(1.8, n), rng.exponential(4, n)
    return bs.SurvivalData(np.minimum(lifetime, censoring), lifetime <= censoring)


def assert_ratios_average(log_total, terrain, guide, count):
    """Posterior weight over density averages the total weight only if the density is right, and nowhere 0."""
    stream = new_keys(np.random.default_rng(6), 1)
    clusterings, log_densities = propose(guide, terrain.last_locations, stream, count)
    log_weights = weigh(tabulate_weights(terrain), clusterings, terrain.measure.gamma_at(clusterings.locations))
    ratios = np.exp(log_weights - log_densities - log_total)
    assert abs(ratios.mean() - 1) < BOUND * stats.sem(ratios) < 0.05


def exact_log_total(terrain, monkeypatch):
    monkeypatch.setattr(direct, "MAX_EVENTS", 3000)
    law, table = direct.plan_direct_draws(terrain)
    return table.log_totals[-1] + law.log_r[law.event_edges].sum()


@pytest.mark.parametrize(
    "case", [case for case in CASES if case["kernel"]["type"] in ("dykstra_laud", "ornstein_uhlenbeck")], ids=label
)
def test_draws_match_the_reference(case):
    assert is_guided(assert_matches_reference(case, draws=8000))


@each_open_kernel
@pytest.mark.parametrize(
    ("measure", "data"),
    [
        (bs.GeneralizedGamma(0.9, 1.4, 0.7), PLAIN),
        (bs.GeneralizedGamma(0.6, lambda x: 0.5 + np.log1p(x), 0.8), DELAYED),
        (bs.GeneralizedGamma(0.0, lambda x: 0.4 + 9 * x + 2 * (x > 0.7), 1.6), PLAIN),
        (bs.GeneralizedGamma(0.3, 0.2, 0.05), PLAIN),
        (bs.GeneralizedGamma(0.2, 0.003, 1.6), bs.SurvivalData([0.4, 0.9, 1.3, 2.2, 2.2, 2.2])),
        (bs.GeneralizedGamma(0.3, 1.3), bs.SurvivalData([1.5])),
    ],
    ids=["sigma 0.9", "delayed entry", "gamma(x) climbs and jumps", "tiny mass", "ties at the last time", "one event"],
)
def test_draws_match_the_oracle(kernel, measure, data):
    assert is_guided(assert_exact(bs.MixtureHazard(kernel, measure), data, [0.15, 0.9, 2.0], draws=10_000))


@pytest.mark.parametrize("data", [PLAIN, DELAYED[1:3]])
def test_the_default_model_matches_the_oracle(data):
    assert is_guided(assert_exact(bs.MixtureHazard(), data, data.time.max() * np.array([0.5, 0.9])))


@each_open_kernel
def test_the_ratios_correct_a_guide_to_another_posterior(kernel, monkeypatch):
    model, other = (bs.MixtureHazard(kernel, bs.GeneralizedGamma(sigma, 1.3)) for sigma in (0.3, 0.4))
    monkeypatch.setattr(guided, "Planner", lambda _: guide_plan.Planner(other._terrain(PLAIN)))
    assert is_guided(assert_exact(model, PLAIN, [0.15, 0.9, 2.0], draws=10_000))
    monkeypatch.setattr(guided, "_hold_in_turn", lambda mean_draws, _: np.flatnonzero(mean_draws))
    assert worst_error(model.fit(PLAIN, draws=10_000, seed=11), model, PLAIN, [0.15, 0.9, 2.0]) > BOUND


@pytest.mark.parametrize("seed", range(6))
def test_proposals_add_up_to_the_marginal_likelihood(seed):
    model, data, log_total = case_with_total_weight(seed)
    terrain = model._terrain(data)
    assert_ratios_average(log_total, terrain, next(guide_plan.Planner(terrain).guides()), 50_000)


@each_open_kernel
@pytest.mark.parametrize("sigma", [0.0, 0.4])
@pytest.mark.parametrize("crude", [False, True], ids=["usual", "crude"])
def test_proposals_add_up_to_the_exact_table_in_a_large_sample(kernel, sigma, crude, monkeypatch):
    """A crude guide has long blocks, wide cells and many slight sizes, so a fault in their densities shows."""
    if crude:
        monkeypatch.setattr(guide_plan, "_FINE", [Coarseness(nodes=0.3, events=0.15, clusters=0.1)])
        monkeypatch.setattr(guide_plan, "_SLIGHT_SHARE", 0.5)
    terrain = bs.MixtureHazard(kernel, bs.GeneralizedGamma(sigma, 1.3, 0.8))._terrain(weibull_sample(2500))
    guide = next(guide_plan.Planner(terrain).guides())
    assert guide.stages["slight"].max() > 1 and (guide.blocks["last"] - guide.blocks["first"]).max() > crude
    assert_ratios_average(exact_log_total(terrain, monkeypatch), terrain, guide, 40_000)


def awkward_times(shape):
    rng = np.random.default_rng(4)
    usual = rng.weibull(1.4, 900)
    return {
        "tied": np.ceil(usual * 40),
        "tied at the end": np.ceil(usual * 8).clip(max=9),
        "two modes": np.append(rng.gamma(8, 0.06, 400), rng.gamma(8, 0.4, 500)),
        "a sharp rise": np.append(usual[:200], 1 + usual[200:] / 10),
        "a sharp fall": np.append(usual[:500] / 100, usual[500:]),
    }[shape]


@pytest.mark.parametrize("shape", ["tied", "tied at the end", "two modes", "a sharp rise", "a sharp fall"])
@pytest.mark.parametrize("kernel", [bs.kernels.WeibullClock(), OPEN_KERNELS[0]], ids=["default", "Dykstra-Laud"])
def test_the_band_holds_an_awkward_posterior(kernel, shape, monkeypatch):
    data = bs.SurvivalData(awkward_times(shape))
    terrain = bs.MixtureHazard(kernel).with_defaults(data)._terrain(data)
    *_, finest = guide_plan.Planner(terrain).guides()
    assert_ratios_average(exact_log_total(terrain, monkeypatch), terrain, finest, 10_000)


@pytest.mark.parametrize("side", [0, 1], ids=["below", "above"])
def test_a_band_that_cuts_into_the_posterior_is_refused(side, monkeypatch):
    usual = guide_plan._likely_range

    def narrowed(rough, spans, padding, fine):
        bounds = list(usual(rough, spans, 1, fine))
        middle = slice(len(fine.blocks) // 2, len(fine.blocks) // 2 + 100)
        bounds[side][middle] = (0.7 * bounds[side] + 0.3 * bounds[1 - side])[middle]
        return bounds

    monkeypatch.setattr(guide_plan, "_likely_range", narrowed)
    terrain = bs.MixtureHazard(OPEN_KERNELS[1], bs.GeneralizedGamma(0.3, 1.3))._terrain(weibull_sample(5000))
    assert next(guide_plan.Planner(terrain).guides(), None) is None


@each_open_kernel
def test_draws_agree_with_the_split_sampler_in_a_large_sample(kernel, monkeypatch):
    data, model = weibull_sample(20_000), bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.2, 1.3, 1.4))
    posterior = model.fit(data, seed=2)
    use_split_sampler(monkeypatch)
    other = model.fit(data, seed=2)
    assert is_guided(posterior) and not is_guided(other)
    assert_alike(posterior, other, np.quantile(data.time, [0.02, 0.4, 0.7, 0.99]))


@pytest.mark.parametrize(("draws", "chains"), [(1, 1), (7, 3), (3000, 2)])
def test_any_number_of_draws_has_its_atoms_in_order(draws, chains):
    data = weibull_sample(3000)
    posterior = bs.MixtureHazard(OPEN_KERNELS[1], bs.GeneralizedGamma(0.3, 1.3)).fit(data, draws, chains, seed=3)
    starts, locations = posterior.arrays["starts"], posterior.arrays["locations"]
    assert is_guided(posterior) and posterior.hazard([0.5]).shape == (chains, draws, 1)
    assert set(np.flatnonzero(np.diff(locations) <= 0) + 1) <= set(starts)
    assert locations[starts[:-1]].max() < data.time[data.event].min()


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(guide_plan, "_MOST_WORK", 0), (guided, "_LEAST_OVERLAP", 1.1)],
    ids=["too costly", "too far off"],
)
def test_the_split_sampler_takes_over_from_a_guide_that_fails(module, name, value, monkeypatch):
    monkeypatch.setattr(module, name, value)
    assert not is_guided(
        assert_exact(bs.MixtureHazard(OPEN_KERNELS[1], bs.GeneralizedGamma(0.3, 1.3)), PLAIN, draws=1000)
    )


@pytest.mark.parametrize(
    ("kernel", "measure", "data"),
    [
        (bs.kernels.Rectangular(0.45), bs.GeneralizedGamma(0.3, 1.3), PLAIN),
        (OPEN_KERNELS[0], bs.GeneralizedGamma(0.3, 1.3, bs.GammaPrior(2, 1)), PLAIN),
        (OPEN_KERNELS[0], bs.GeneralizedGamma(0.3, 1.3), bs.SurvivalData([2, 3], [0, 0])),
    ],
    ids=["a window that closes", "learned mass", "no events"],
)
def test_other_models_take_the_split_sampler(kernel, measure, data, monkeypatch):
    monkeypatch.setattr(direct, "MAX_EVENTS", 1000)
    assert "urn_size" in bs.MixtureHazard(kernel, measure).fit(data, seed=1).arrays


def test_holding_turns_proposals_into_their_target():
    """From Exp(1) to Gamma(3, rate 1.5), with ratios on both sides of one draw."""
    rng = np.random.default_rng(5)
    proposals = rng.standard_exponential(200_000)
    ratios = stats.gamma.pdf(proposals, 3, scale=1 / 1.5) / stats.expon.pdf(proposals)
    counts = np.bincount(guided._hold_in_turn(0.7 * ratios, rng), minlength=len(proposals))
    for power, moment in enumerate([1, 2, 16 / 3]):
        terms = counts * proposals**power / 0.7
        assert abs(terms.mean() - moment) < BOUND * stats.sem(terms)
