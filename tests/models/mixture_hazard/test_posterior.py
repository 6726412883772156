"""The split sampler against exact moments."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special

import bnpsim as bs
from bnpsim.models.mixture_hazard import exact, helpers, large_atoms, leap_plan, tuning
from bnpsim.models.mixture_hazard.sampler import Sampler
from bnpsim.models.mixture_hazard.terrain import Terrain
from tests.models.mixture_hazard.oracle import (
    AT,
    BOUND,
    CASES,
    DELAYED,
    EVENT,
    PLAIN,
    TIME,
    assert_exact,
    assert_matches_reference,
    errors_in_standard_errors,
    label,
    load,
    use_split_sampler,
    worst_error,
)

KERNELS = [
    bs.kernels.DykstraLaud(),
    bs.kernels.Rectangular(0.45),
    bs.kernels.OrnsteinUhlenbeck(1.7),
    bs.kernels.Exponential(0.6),
]


@dataclass(frozen=True)
class Gaussian(bs.kernels.SmoothKernel):
    width: float = 0.4

    support = (-1.0, 4.0)

    def value(self, t, x):
        return np.exp(-(((t - x) / self.width) ** 2) / 2) / (self.width * np.sqrt(2 * np.pi))

    def integral(self, t, x):
        return special.ndtr((t - x) / self.width) - special.ndtr(-x / self.width)


@pytest.fixture(autouse=True)
def split_sampler_only(monkeypatch):
    use_split_sampler(monkeypatch)


def set_effort(monkeypatch, **counts):
    usual = tuning.effort_for
    monkeypatch.setattr(tuning, "effort_for", lambda *given: usual(*given)._replace(**counts))


@pytest.mark.parametrize("case", [case for case in CASES if len(case["time"]) == 12], ids=label)
def test_the_oracle_matches_the_reference(case):
    model, data = load(case)
    assert exact.log_marginal_likelihood(model, data) == pytest.approx(case["log_marginal_likelihood"], abs=1e-7)
    for name, rows in exact.moments(model, data, case["at"][1:2]).groupby("quantity"):
        assert rows["mean"].item() == pytest.approx(case[f"{name}_mean"][1], rel=1e-6)
        assert rows["sd"].item() == pytest.approx(case[f"{name}_sd"][1], rel=1e-6)


@pytest.mark.parametrize("gamma", [1.3, 1e-4, 1e-8])
def test_the_oracle_resolves_the_layer_that_a_small_gamma_makes(gamma):
    """With sigma = 0, two events at time 2 have blocks whose weights are integrals of powers of gamma + 2 (2 - x)."""
    model = bs.MixtureHazard(KERNELS[0], bs.GeneralizedGamma(0.0, gamma, 0.7))
    alone, together = 0.7 * np.log1p(4 / gamma) / 2, 0.7 * (1 / gamma - 1 / (gamma + 4)) / 2
    exponent = 0.7 * ((gamma + 4) * np.log1p(4 / gamma) - 4) / 2
    found = exact.log_marginal_likelihood(model, bs.SurvivalData([2, 2]))
    assert found == pytest.approx(np.log(alone**2 + together) - exponent, abs=1e-6)


@pytest.mark.parametrize("case", CASES, ids=label)
def test_the_sampler_matches_the_reference(case):
    assert_matches_reference(case)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
@pytest.mark.parametrize(
    ("measure", "data"),
    [
        (bs.GeneralizedGamma(0.9, 1.4, 0.7), PLAIN),
        (bs.GeneralizedGamma(0.0, lambda x: 0.4 + x / (1 + x) + 2 * (x > 0.7), 1.6), PLAIN),
        (bs.GeneralizedGamma(0.6, lambda x: 0.5 + np.log1p(x), 0.8), DELAYED),
        (bs.GeneralizedGamma(0.2, 0.7, bs.GammaPrior(2.5, 1.5)), DELAYED),
        (bs.GeneralizedGamma(0.3, 0.2, 0.05), PLAIN),
    ],
    ids=["sigma 0.9", "gamma(x) with a jump", "delayed entry", "learned mass", "tiny mass"],
)
def test_the_sampler_matches_the_oracle(kernel, measure, data):
    assert_exact(bs.MixtureHazard(kernel, measure), data)


@pytest.mark.parametrize("data", [PLAIN, DELAYED[1:3], bs.SurvivalData([2, 3, 5], [0, 0, 0]), bs.SurvivalData([1.5])])
def test_the_default_model_matches_the_oracle(data):
    assert_exact(bs.MixtureHazard(), data, at=data.time.max() * np.array([0.5, 0.9]))


def test_a_users_kernel_matches_the_oracle():
    assert_exact(bs.MixtureHazard(Gaussian(), bs.GeneralizedGamma(0.3, 1.3, 1.5)), DELAYED)


@pytest.mark.parametrize("start", [500, 1000])
def test_a_decay_that_would_overflow_matches_the_oracle(start):
    data = bs.SurvivalData(np.add(TIME, start), EVENT, entry=np.full(10, start - 0.5))
    model = bs.MixtureHazard(bs.kernels.OrnsteinUhlenbeck(1.7), bs.GeneralizedGamma(0.3, 1.3, 0.02))
    at = np.add(AT, start)
    table = exact.moments(model, data, at).query("quantity == 'hazard'")
    draws = model.fit(data, draws=5000, seed=11).values("hazard", at)
    assert errors_in_standard_errors(draws, table["mean"].to_numpy(), table["sd"].to_numpy()).max() < BOUND


def test_atoms_too_far_apart_to_feel_each_other_match_the_oracle(monkeypatch):
    """One's hazard has decayed to less than the rounding of the next one's. Later moves would hide a sweep's fault."""
    set_effort(monkeypatch, large_moves=100, tail_moves=0, regroup_chance=0.1)
    data = bs.SurvivalData([1, 1.1, 1.3, 31, 31.2, 31.3, 61, 61.1, 61.4])
    model = bs.MixtureHazard(bs.kernels.OrnsteinUhlenbeck(1.7), bs.GeneralizedGamma(0.3, 1.3, 0.01))
    assert_exact(model, data, at=[1.2, 31.25, 61.2])


def test_a_weight_that_all_but_overflows_is_not_passed_between_atoms():
    """The events lie 709 decay lengths apart, and exp(710) overflows. A jump is at most about Gamma(2, 0.1)."""
    model = bs.MixtureHazard(bs.kernels.OrnsteinUhlenbeck(1), bs.GeneralizedGamma(0.0, 0.1, 0.003))
    posterior = model.fit(bs.SurvivalData([1, 1.5, 710, 710.5]), draws=10_000, seed=0)
    assert posterior.arrays["jumps"].max() < 300


@pytest.mark.parametrize("kernel", [bs.kernels.Rectangular(0.02), bs.kernels.OrnsteinUhlenbeck(40)], ids=str)
def test_cells_follow_the_exposure_through_brief_spells_at_risk(kernel):
    rng = np.random.default_rng(2)
    entry = rng.uniform(0, 100, 25)
    data = bs.SurvivalData(entry + rng.exponential(0.05, 25), rng.random(25) < 0.5, entry=entry)
    cells = bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 0.02))._terrain(data).cells
    x = rng.uniform(0, data.time.max(), 100_000)
    rate = 0.02 + (kernel.integral(data.time, x[:, None]) - kernel.integral(entry, x[:, None])).sum(axis=1)
    np.testing.assert_allclose(cells.rate[np.searchsorted(cells.edges, x) - 1], rate, rtol=0.031)


@pytest.mark.parametrize(
    "moves", [{"comb_moves": 400, "comb_rounds": 0}, {"comb_moves": 0, "comb_rounds": 30}], ids=str
)
def test_comb_moves_keep_the_posterior(moves, monkeypatch):
    """With a short window, many large atoms and mostly comb moves, a fault in them would show."""
    set_effort(monkeypatch, large_moves=8, **moves)
    crowded = bs.SurvivalData([*TIME, *[2.5] * 60], [*EVENT, *[0] * 60])
    assert_exact(bs.MixtureHazard(bs.kernels.Rectangular(0.2), bs.GeneralizedGamma(0.3, 1.3, 2.0)), crowded)


@pytest.mark.parametrize(("mass", "censored"), [(0.3, 60), (2.5, 8)])
def test_hops_keep_the_posterior(mass, censored, monkeypatch):
    """Also from the starts that go with them. The lesser mass leaves one comb, and the greater gives it rivals."""
    set_effort(monkeypatch, large_moves=8, comb_moves=0, comb_rounds=0, comb_hops=150)
    monkeypatch.setattr(tuning, "_HOPS_ABOVE", 0)
    monkeypatch.setattr(tuning, "_EVENTS_UNDER_PIN", 0)
    time = [0.1, 0.21, 0.3, 0.5, 0.5, 0.62, 0.8, 0.93, 1.1, 1.25]
    crowded = bs.SurvivalData([*time, *[1.6] * censored], [*[1] * 10, *[0] * censored])
    model = bs.MixtureHazard(bs.kernels.Rectangular(0.2), bs.GeneralizedGamma(0.2, 1.3, mass))
    assert_exact(model, crowded, at=[0.05, 0.4, 0.7, 1.0])


def test_leaps_keep_the_posterior(monkeypatch):
    set_effort(monkeypatch, large_moves=8, comb_moves=0, comb_rounds=0, comb_leaps=200)
    monkeypatch.setattr(tuning, "LEAPS_ABOVE", 0)
    monkeypatch.setattr(leap_plan, "_STIFF", 0.1)
    time = [0.05, 0.1, 0.35, 0.5, 0.5, 0.62, 0.8, 0.93, 1.1, 1.15]
    crowded = bs.SurvivalData([*time, *[1.6] * 30], [*[1] * 10, *[0] * 30])
    model = bs.MixtureHazard(bs.kernels.Rectangular(0.3), bs.GeneralizedGamma(0.2, 1.3, 2.5))
    assert leap_plan.plan_leaps(model._terrain(crowded)).teeth == 3
    assert_exact(model, crowded, at=[0.05, 0.4, 0.7, 1.0])


@pytest.mark.parametrize("kernel", [KERNELS[0], KERNELS[2]], ids=lambda kernel: type(kernel).__name__)
@pytest.mark.parametrize(
    "moves", [{"sweeps": 30, "tail_moves": 0}, {"sweeps": 0, "tail_moves": 400}], ids=["sweeps", "tail"]
)
def test_sweeps_and_tail_moves_keep_the_posterior(kernel, moves, monkeypatch):
    """The tail is the last three atoms, so that atoms enter and leave it."""
    set_effort(monkeypatch, large_moves=16, **moves)
    plan = tuning.Tuner._sweeps
    monkeypatch.setattr(
        tuning.Tuner, "_sweeps", lambda *given: plan(*given)._replace(tail=plan(*given).tail._replace(pool=3))
    )
    crowded = bs.SurvivalData([*TIME, *[2.5] * 30], [*EVENT, *[0] * 30])
    assert_exact(bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3, 4.0)), crowded)


@pytest.mark.parametrize("helping", ["ONE_FIXED", "TWO_FIXED", "ONE_MOVING", "TWO_MOVING"])
@pytest.mark.parametrize("kernel", KERNELS[2:], ids=lambda kernel: type(kernel).__name__)
def test_each_kind_of_helper_keeps_the_posterior(kernel, helping, monkeypatch):
    shares = {
        (kind, getattr(helpers, helping)): 10 for kind in (large_atoms.BIRTH, large_atoms.SHIFT, large_atoms.RESIZE)
    }
    recipes = tuning._interleave(shares | {(large_atoms.BIRTH, helpers.ALONE): 1})
    monkeypatch.setattr(tuning, "_interleave", lambda _: recipes)
    set_effort(monkeypatch, large_moves=250, sweeps=0, tail_moves=0)
    crowded = bs.SurvivalData([*TIME, *[2.5] * 30], [*EVENT, *[0] * 30])
    assert_exact(bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3, 4.0)), crowded)


@pytest.mark.parametrize(("bar", "mass"), [(2.0, 4.0), (4.0, 0.7)])
def test_moves_of_the_upper_tier_keep_the_posterior(bar, mass, monkeypatch):
    """Under the lesser mass the tier is often empty, while atoms that were set aside explain the events."""
    set_effort(monkeypatch, large_moves=16, upper_moves=300, regroup_chance=0.05)
    usual = tuning.raise_threshold
    monkeypatch.setattr(tuning, "raise_threshold", lambda target, moves, _, aside: usual(target, moves, bar, aside))
    crowded = bs.SurvivalData([*TIME, *[2.5] * 30], [*EVENT, *[0] * 30])
    assert_exact(bs.MixtureHazard(KERNELS[3], bs.GeneralizedGamma(0.3, 1.3, mass)), crowded)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
def test_an_urn_with_clusters_of_several_keeps_the_posterior(kernel, monkeypatch):
    """The threshold is high, and only single events join or leave."""
    set_effort(monkeypatch, urn_moves=400, crossings=0, regroup_chance=0.0)
    usual = Terrain.choose_threshold
    monkeypatch.setattr(Terrain, "choose_threshold", lambda self, _, __, *rest: usual(self, 2.5, 2.5, *rest))
    crowded = bs.SurvivalData([*TIME, *[2.5] * 30], [*EVENT, *[0] * 30])
    assert_exact(bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3, 1.5)), crowded)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
def test_crossing_the_threshold_keeps_the_posterior(kernel, monkeypatch):
    set_effort(monkeypatch, large_moves=16, crossings=60, regroup_chance=0.0, sweeps=0, tail_moves=0)
    assert_exact(bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3, 2.0)), PLAIN)


@pytest.mark.parametrize("kernel", KERNELS[2:], ids=lambda kernel: type(kernel).__name__)
def test_pooling_slight_clusters_keeps_the_posterior(kernel, monkeypatch):
    monkeypatch.setattr("bnpsim.models.mixture_hazard.sampler._POOL_ABOVE", 0)
    assert_exact(bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.8, 1.4, 2.0)), PLAIN)


@pytest.mark.parametrize("kernel", KERNELS[2:], ids=lambda kernel: type(kernel).__name__)
def test_a_large_samples_urn_is_full_when_warm_up_ends(kernel):
    """Against a long run of the exact moves. An urn that is not seeded is a quarter short."""
    rng = np.random.default_rng(6)
    time = rng.weibull(1.6, 60_000) if isinstance(kernel, bs.kernels.StepKernel) else rng.pareto(2.2, 60_000)
    data = bs.SurvivalData(time.clip(max=4), time < 4)
    sampler = Sampler(bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.6, 1.3))._terrain(data), 6, rng, lambda *_: None)
    for state in sampler._states:
        counts = state.clusters["count"][: state.tally["clusters"][0]]
        np.testing.assert_array_equal(np.bincount(state.owner[state.owner >= 0], minlength=len(counts)), counts)
    early = np.array([state.tally["members"][0] for state in sampler._states])
    sampler._effort = sampler._effort._replace(urn_moves=int(30 * early.mean()))
    late = sampler.draw(20, 1)["urn_size"].reshape(6, -1)[:, -1]
    assert abs(early.mean() - late.mean()) < BOUND * np.sqrt((early.var(ddof=1) + late.var(ddof=1)) / 6)


def test_a_second_round_keeps_the_later_draws_of_the_first(monkeypatch):
    monkeypatch.setattr("bnpsim.models.mixture_hazard.sampler._POOL_ABOVE", 0)
    terrain = bs.MixtureHazard(KERNELS[2], bs.GeneralizedGamma(0.8, 1.4, bs.GammaPrior(4, 2)))._terrain(PLAIN)
    twice, once = (Sampler(terrain, 1, np.random.default_rng(4), lambda *_: None) for _ in range(2))
    twice.draw(40, 1)
    thinned, every = twice.draw(40, 3), once.draw(130, 1)
    picks = np.arange(12, 130, 3)
    for name in ("mass", "urn_size", "pooled"):
        np.testing.assert_array_equal(thinned[name], every[name][picks])
    for name in ("locations", "jumps"):
        by_draw = np.split(every[name], every["starts"][1:-1])
        np.testing.assert_array_equal(thinned[name], np.concatenate([by_draw[pick] for pick in picks]))
    np.testing.assert_array_equal(np.diff(thinned["starts"]), np.diff(every["starts"])[picks])


def test_the_comparison_catches_a_slightly_wrong_model():
    right, wrong = (bs.MixtureHazard(KERNELS[0], bs.GeneralizedGamma(sigma, 1.3)) for sigma in (0.3, 0.35))
    assert worst_error(wrong.fit(PLAIN, draws=5000, seed=11), right, PLAIN) > BOUND


@pytest.mark.parametrize("kernel", [KERNELS[3], Gaussian()], ids=lambda kernel: type(kernel).__name__)
def test_the_compressed_likelihood_is_the_direct_one(kernel):
    times = np.sort(np.random.default_rng(3).weibull(0.8, 5000).clip(max=3))
    terrain = bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3))._terrain(bs.SurvivalData(times))
    sampler = Sampler(terrain, 1, np.random.default_rng(4), lambda *_: None)
    sampler.draw(20, 1)
    state, likelihood = sampler._states[0], sampler._likelihoods[0]
    atoms = state.atoms[: state.tally["atoms"][0]]
    x = terrain.to_x(atoms["location"])[:, None]
    direct = np.log(atoms["jump"] @ kernel.value(times[state.owner < 0], x)).sum()
    nodes = terrain._nodes(terrain._panels).times
    assert likelihood.weights @ np.log(atoms["jump"] @ kernel.value(nodes, x)) == pytest.approx(direct, abs=2e-3)
    np.testing.assert_allclose(atoms["exposure"], kernel.integral(times, x).sum(axis=1), rtol=1e-5)


@dataclass(frozen=True)
class Triangle(Gaussian):
    def value(self, t, x):
        return np.maximum(1 - np.abs(t - x), 0)


@dataclass(frozen=True)
class Careless(Gaussian):
    def integral(self, t, x):
        return 1.1 * super().integral(t, x)


@pytest.mark.parametrize(("kernel", "reason"), [(Triangle(), "not smooth"), (Careless(), "is not the integral")])
def test_a_kernel_that_cannot_be_treated_is_refused(kernel, reason):
    with pytest.raises(bs.InputError, match=reason):
        bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3)).fit(PLAIN)


@pytest.mark.parametrize("kernel", [KERNELS[0], KERNELS[2]])
def test_an_event_at_zero_is_refused_where_it_has_no_likelihood(kernel):
    with pytest.raises(bs.InputError, match="row 2"):
        bs.MixtureHazard(kernel).fit(bs.SurvivalData([1, 0, 2]))


def test_a_fit_says_when_the_prior_sets_the_early_hazard():
    assert "Nobody is at risk before time 0.1" in bs.MixtureHazard(KERNELS[1]).fit(DELAYED[1:3], seed=1).notes[0]


def test_a_fit_that_hits_the_cap_says_so(monkeypatch):
    set_effort(monkeypatch, regroup_chance=0.0, large_moves=0, sweeps=0, tail_moves=0, crossings=0)
    monkeypatch.setattr("bnpsim.models.mixture_hazard.model.MAX_THINNING", 2)
    with pytest.warns(bs.ConvergenceWarning):
        posterior = load(CASES[2])[0].fit(load(CASES[2])[1], draws=250, seed=1)
    assert not posterior.converged
