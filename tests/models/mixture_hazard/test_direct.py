"""Independent draws against exact moments, the exact marginal likelihood and the Markov chain."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import bnpsim as bs
from bnpsim.models.mixture_hazard import direct
from bnpsim.models.mixture_hazard.cluster_law import ClusterLaw, draw_atoms
from bnpsim.numerics.streams import new_keys
from tests.models.mixture_hazard.oracle import (
    BOUND,
    CASES,
    DELAYED,
    EVENT,
    OPEN_KERNELS,
    PLAIN,
    TIME,
    assert_alike,
    assert_exact,
    assert_matches_reference,
    case_with_total_weight,
    each_open_kernel,
    label,
    use_split_sampler,
    worst_error,
)


def plan_of(model, data):
    return direct.plan_direct_draws(model.with_defaults(data)._terrain(data))


def bathtub(n, seed):
    """Far from what either kernel can follow, so the posterior lies far out in the rows of the table."""
    rng = np.random.default_rng(seed)
    time = np.where(rng.random(n) < 0.5, rng.exponential(0.01, n), 5 + rng.exponential(0.1, n))
    return bs.SurvivalData(time, rng.random(n) < 0.9)


@pytest.mark.parametrize(
    "case", [case for case in CASES if case["kernel"]["type"] in ("dykstra_laud", "ornstein_uhlenbeck")], ids=label
)
def test_draws_match_the_reference(case):
    assert assert_matches_reference(case, draws=15_000).convergence is None


@each_open_kernel
@pytest.mark.parametrize(
    ("measure", "data"),
    [
        (bs.GeneralizedGamma(0.9, 1.4, 0.7), PLAIN),
        (bs.GeneralizedGamma(0.6, lambda x: 0.5 + np.log1p(x), 0.8), DELAYED),
        (bs.GeneralizedGamma(0.3, 0.2, 0.05), PLAIN),
        (bs.GeneralizedGamma(0.0, 30.0, 40.0), PLAIN),
        (bs.GeneralizedGamma(0.2, 0.003, 1.6), bs.SurvivalData([0.4, 0.9, 1.3, 2.2, 2.2, 2.2])),
    ],
    ids=["sigma 0.9", "gamma(x) and delayed entry", "tiny mass", "great mass", "ties at the last time"],
)
def test_draws_match_the_oracle(kernel, measure, data):
    assert assert_exact(bs.MixtureHazard(kernel, measure), data, [0.15, 0.9, 2.0], draws=15_000).convergence is None


@pytest.mark.parametrize("data", [PLAIN, DELAYED[1:3], bs.SurvivalData([1.5])])
def test_the_default_model_matches_the_oracle(data):
    assert assert_exact(bs.MixtureHazard(), data, data.time.max() * np.array([0.5, 0.9])).convergence is None


def test_atoms_too_far_apart_to_feel_each_other_match_the_oracle():
    data = bs.SurvivalData([1, 1.1, 1.3, 601, 601.2, 601.3], entry=[0, 0, 0, 600, 600, 600])
    model = bs.MixtureHazard(OPEN_KERNELS[1], bs.GeneralizedGamma(0.3, 1.3, 0.01))
    assert assert_exact(model, data, [1.2, 601.25]).convergence is None


def test_the_comparison_catches_a_slightly_wrong_model():
    right, wrong = (bs.MixtureHazard(OPEN_KERNELS[0], bs.GeneralizedGamma(sigma, 1.3)) for sigma in (0.3, 0.33))
    assert worst_error(wrong.fit(PLAIN, draws=15_000, seed=11), right, PLAIN) > BOUND


@pytest.mark.parametrize("seed", range(12))
def test_the_table_sums_to_the_marginal_likelihood(seed):
    model, data, log_total = case_with_total_weight(seed)
    law, table = plan_of(model, data)
    assert table.log_totals[-1] + law.log_r[law.event_edges].sum() == pytest.approx(log_total, abs=1e-5)


@each_open_kernel
def test_rows_that_span_more_than_a_float_are_summed_to_rounding(kernel, monkeypatch):
    monkeypatch.setattr(direct, "MAX_EVENTS", 3000)
    table, spans = plan_of(bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3)), bathtub(3200, 3)).table, []
    weights, log_totals = (np.split(values, table.starts[1:-1]) for values in (table.weights, table.log_totals))
    for event in range(1, len(table.rises), 300):
        waiting = np.arange(len(table.rises) - event + 1)
        before = log_totals[event - 1] - waiting * table.rises[event]
        followers = waiting[:-1, None] - waiting[:-1]
        terms = np.where(followers >= 0, np.log(weights[event][np.abs(followers)]) + before[:-1], -np.inf)
        expected = np.logaddexp(special.logsumexp(terms, axis=1), np.log(waiting[1:]) + before[1:])
        np.testing.assert_allclose(log_totals[event], expected, rtol=0, atol=1e-10)
        spans.append(np.ptp(before))
    assert max(spans) > 1500


@pytest.mark.parametrize("size", [1, 4])
def test_an_atom_follows_its_law_within_long_pieces(size):
    """Most pieces are too short for a fault inside them to show in a posterior."""
    sigma, decay, count = 0.3, 0.6, 50_000
    edges, log_b = np.array([0.1, 1.0, 1.4, 3.0, 3.5]), np.array([2.0, 2.3, 1.5, 1.4, -0.5])
    tables = edges, log_b, np.exp(sigma * log_b), decay * edges - log_b
    law = ClusterLaw(sigma, 1.7, *tables, np.array([3, 4, 4, 4]))
    atoms, leaders = np.empty((2, count)), np.zeros(count, np.int32)
    draw_atoms(law, new_keys(np.random.default_rng(5), 1), leaders, leaders + size, np.arange(count), atoms)
    x = np.linspace(0.1, 3.0, 20_001)
    below = integrate.cumulative_trapezoid(
        np.exp((sigma - size) * np.interp(x, edges, log_b) + size * decay * x), initial=0
    )
    assert stats.kstest(np.interp(atoms[0], x, below / below[-1]), "uniform").pvalue > 1e-3
    scaled = atoms[1] * np.exp(np.interp(atoms[0], edges, log_b))
    assert stats.kstest(scaled, stats.gamma(size - sigma).cdf).pvalue > 1e-3


@each_open_kernel
@pytest.mark.parametrize("sample", ["smooth", "bathtub"])
def test_draws_agree_with_the_chain_in_a_large_sample(kernel, sample, monkeypatch):
    time = np.random.default_rng(8).weibull(1.8, 1500).round(2) + 0.01
    data = bs.SurvivalData(time.clip(max=1.7), time < 1.7) if sample == "smooth" else bathtub(1500, 3)
    model, at = (
        bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3, 1.4)),
        np.quantile(data.time, [0.1, 0.4, 0.7, 0.95]),
    )
    monkeypatch.setattr(direct, "MAX_EVENTS", 1500)
    independent = model.fit(data, draws=2000, seed=2)
    use_split_sampler(monkeypatch)
    chain = model.fit(data, draws=2000, seed=2)
    assert independent.convergence is None and chain.convergence.converged
    assert_alike(independent, chain, at)


def test_each_draw_has_its_atoms_in_order_and_no_memory_of_the_last():
    posterior = bs.MixtureHazard(OPEN_KERNELS[1], bs.GeneralizedGamma(0.3, 1.3)).fit(
        PLAIN, draws=5000, chains=2, seed=3
    )
    starts, locations = posterior.arrays["starts"], posterior.arrays["locations"]
    assert set(np.flatnonzero(np.diff(locations) <= 0) + 1) <= set(starts)
    assert locations[starts[:-1]].max() < min(TIME) and np.diff(starts).max() <= sum(EVENT)
    hazard = posterior.values("hazard", [0.9]).ravel()
    for lag in (1, 2, direct._DRAWS_AT_ONCE):
        assert abs(np.corrcoef(hazard[lag:], hazard[:-lag])[0, 1]) < BOUND / np.sqrt(len(hazard) - lag)


@pytest.mark.parametrize(
    ("kernel", "measure", "data"),
    [
        (OPEN_KERNELS[0], bs.GeneralizedGamma(0.3, lambda x: 1.3 + 40 * x), PLAIN),
        (OPEN_KERNELS[0], bs.GeneralizedGamma(0.3, lambda x: 3.3 - 2 * (x > 0.7)), PLAIN),
        (OPEN_KERNELS[0], bs.GeneralizedGamma(0.3, 1.3), bs.SurvivalData(np.linspace(1, 2, 1100))),
        (
            OPEN_KERNELS[0],
            bs.GeneralizedGamma(0.3, 1.3),
            bs.SurvivalData(1 + np.arange(2e5), np.arange(2e5) % 220 == 0),
        ),
    ],
    ids=["r falls", "gamma jumps", "many events", "many rows"],
)
def test_what_the_table_cannot_serve_is_left_to_a_chain(kernel, measure, data):
    assert plan_of(bs.MixtureHazard(kernel, measure), data) is None
