"""The Dirichlet mixture against a sum over every partition of the subjects."""

import math

import numpy as np
import pytest
from scipy import stats

import bnpsim as bs
from bnpsim.models.dirichlet_mixture import chains
from bnpsim.models.dirichlet_mixture.condense import condense
from bnpsim.models.dirichlet_mixture.kernel import locate, mixtures, tabulate
from bnpsim.models.dirichlet_mixture.sweep import binomial
from bnpsim.numerics.jit import compiled
from bnpsim.numerics.streams import new_keys
from tests.models.checks import assert_mean

REFERENCE, REFERENCE_FACTOR = bs.DirichletMixture(1, 2, 3, 1.5, 2), stats.invgamma(3, scale=2)


def partitions(model, factor, time, event):
    """The marginal likelihood, split by the number of clusters, by a recursion over subsets."""
    logs, step = np.linspace(-14, 6, 40_001, retstep=True)
    tau = np.exp(logs)
    rows = [factor.pdf(t / tau) / tau if seen else factor.sf(t / tau) for t, seen in zip(time, event, strict=True)]
    products = [stats.gamma(model.mu0, scale=model.tau0).pdf(tau) * tau * step]
    for row in rows:
        products += [product * row for product in products]
    cluster = [model.n0 * math.gamma(subset.bit_count() or 1) * part.sum() for subset, part in enumerate(products)]
    total = np.zeros((len(cluster), len(time) + 1))
    total[0, 0] = 1
    for subset in range(1, len(cluster)):
        for block in range(1, subset + 1):
            if block & subset == block and block & subset & -subset:
                total[subset, 1:] += cluster[block] * total[subset ^ block, :-1]
    return total[-1] / np.prod(model.n0 + np.arange(len(time)))


def exact(model, factor, time, event, extra_time, extra_event):
    """A posterior moment is the likelihood with more subjects, over the likelihood without them."""
    longer = partitions(model, factor, [*time, *extra_time], [*event, *extra_event])
    return longer.sum() / partitions(model, factor, time, event).sum()


def test_the_oracle_gives_the_reference_values():
    model, factor, time, event = REFERENCE, REFERENCE_FACTOR, [1, 3, 2], [1, 1, 0]
    assert exact(model, factor, [], [], [2], [1]) == pytest.approx(0.207360, abs=1e-6)
    assert exact(model, factor, [], [], [2], [0]) == pytest.approx(0.475200, abs=1e-6)
    one_cluster = bs.DirichletMixture(1e-9, 2, 3, 1.5, 2)
    assert exact(one_cluster, factor, [1, 3], [1, 1], [2], [1]) == pytest.approx(0.271181, abs=1e-6)
    law = partitions(model, factor, time, event) / partitions(model, factor, time, event).sum()
    assert (law[1], law @ np.arange(4)) == pytest.approx((0.257987, 1.94273), abs=5e-6)
    assert exact(model, factor, time, event, [2], [0]) == pytest.approx(0.519242, abs=1e-6)


def test_the_sampler_gives_the_reference_values():
    prior = REFERENCE.sample_prior(40_000, seed=1)
    assert_mean(np.concatenate([prior.density([2]), prior.survival([2])], -1), [0.207360, 0.475200])
    single = bs.DirichletMixture(1e-9, 2, 3, 1.5, 2).fit(bs.SurvivalData([1, 3]), 5000, seed=1)
    assert_mean(single.density([2]), 0.271181, independent=False)
    posterior = REFERENCE.fit(bs.SurvivalData([1, 3, 2], [1, 1, 0]), 10_000, seed=1)
    draws = np.stack([posterior.clusters == 1, posterior.clusters, posterior.survival([2])[..., 0]], -1)
    assert_mean(draws, [0.257987, 1.94273, 0.519242], independent=False)


@pytest.mark.parametrize(
    ("model", "factor"),
    [
        (bs.DirichletMixture(2.3, 5, 6, 0.9, 1.6), stats.invgamma(6, scale=5)),
        (bs.DirichletMixture(0.6, tau0=2, mu0=0.9, factor=stats.lognorm(0.45)), stats.lognorm(0.45)),
        (bs.DirichletMixture(1.4, tau0=1, mu0=2, factor=stats.uniform(0.3, 1.5)), stats.uniform(0.3, 1.5)),
    ],
    ids=["inverse gamma", "log-normal", "uniform"],
)
def test_the_posterior_matches_the_sum_over_partitions(model, factor):
    time, event = [0.3, 0.5, 0.9, 0.9, 1.6, 4], [1, 0, 1, 1, 0, 1]
    posterior = model.fit(bs.SurvivalData(time, event), 10_000, seed=2)
    law = partitions(model, factor, time, event)
    survival, density = posterior.values("survival", [1.2]), posterior.values("density", [0.6])
    draws = np.concatenate([posterior.clusters.values[..., None], survival, survival**2, density], -1)
    extras = [([1.2], [0]), ([1.2, 1.2], [0, 0]), ([0.6], [1])]
    expected = [law @ np.arange(7) / law.sum(), *(exact(model, factor, time, event, *extra) for extra in extras)]
    assert_mean(draws, expected, independent=False)


def test_the_moves_leave_the_prior_alone():
    """With a likelihood that is flat, hundreds of moves between redraws would expose a wrong Jacobian."""
    kernel, n0, mu0 = tabulate(bs.truths.LogNormal(1, 0.5)), 1.7, 2.4
    rng = np.random.default_rng(3)
    sampler = chains.Chains(kernel, np.full(200, -30.0), np.zeros(200, bool), n0, mu0, 4, rng, lambda *_: None)
    sampler.moves = 300
    sampler.run(300, 1)
    states, clusters = sampler.run(1500, 1)
    weights, tau = states[:, :, 0], np.exp(states[:, :, 1])
    draws = np.stack([clusters, (weights**2).sum(-1), (weights * tau).sum(-1), (weights * tau**2).sum(-1)], -1)
    assert_mean(draws, [(n0 / (n0 + np.arange(200))).sum(), 1 / (1 + n0), mu0, mu0 * (mu0 + 1)], independent=False)


@compiled
def binomials(stream, trials, chance):
    return np.array([binomial(stream, trials, chance) for _ in range(20_000)])


@pytest.mark.parametrize(("trials", "chance"), [(7, 0.3), (60, 0.9), (100, 0.45), (50_000, 0.73), (50_000, 2e-5)])
def test_binomial_variates(trials, chance):
    counts, law = binomials(new_keys(np.random.default_rng(4), 1), trials, chance), stats.binom(trials, chance)
    cuts = law.ppf([0.01, 0.2, 0.5, 0.8, 0.99])
    assert_mean(counts[None, :, None] <= cuts, law.cdf(cuts))


def test_condensing_keeps_the_likelihood():
    rng = np.random.default_rng(5)
    x, event = np.log(rng.exponential(size=20_000)), rng.random(20_000) < 0.7
    kernel, weights, locations = (
        tabulate(bs.truths.InverseGamma(8, 8)),
        np.full((1, 30), 1 / 30),
        np.linspace(-11, 2, 30),
    )
    few = condense(x, event, kernel.spread)
    assert len(few.x) < 300
    assert (few.count.sum(), few.count[few.event].sum()) == (20_000, event.sum())
    errors = []
    for shift in rng.normal(0, 0.05, (5, 1, 30)):
        full = np.log(mixtures(kernel, locate(kernel, x, event), weights, locations + shift)).sum()
        errors.append(full - np.log(mixtures(kernel, locate(kernel, *few[:2]), weights, locations + shift)) @ few.count)
    assert np.std(errors) < 0.01


def test_a_rough_factor_is_condensed_less():
    rng = np.random.default_rng(6)
    x, event = np.log(rng.uniform(0.5, 1.5, 600) * rng.choice([1, 2], 600)), np.ones(600, bool)
    sizes = [
        len(chains.Chains(tabulate(factor), x, event, 1.0, 1.0, 2, rng, lambda *_: None).observations.x)
        for factor in (bs.truths.LogNormal(1, 0.3), bs.truths.base.as_truth("factor", stats.uniform(0.5, 1)))
    ]
    assert sizes[0] < 60 < 300 < sizes[1]


def test_a_large_sample_converges_to_its_density():
    rng, truth = np.random.default_rng(7), bs.truths.ScaleMixture(bs.truths.InverseGamma(9, 9), [1, 3], [0.6, 0.4])
    lifetime, censoring, times = truth.sample(10_000, rng), rng.exponential(6, 10_000), np.array([0.8, 1.5, 3, 5])
    posterior = bs.DirichletMixture(nu0=9).fit(
        bs.SurvivalData(np.minimum(lifetime, censoring), lifetime <= censoring), seed=7
    )
    assert posterior.converged
    density = posterior.values("density", times)
    np.testing.assert_array_less(np.abs(density.mean((0, 1)) - truth.density(times)), 4 * density.std((0, 1)))


def test_the_default_factor_is_narrow_enough_for_concentrated_lifetimes():
    truth = bs.truths.Weibull(12, 80)
    data, times = bs.SurvivalData(truth.sample(400, np.random.default_rng(8))), truth.quantile([0.1, 0.5, 0.9])
    observed = (data.time[:, None] > times).mean(axis=0)
    assert bs.DirichletMixture().fit(data, seed=8).values("survival", times).mean((0, 1)) == pytest.approx(
        observed, abs=0.025
    )


def test_narrow_peaks_far_apart_are_followed_by_default_and_a_wide_factor_says_that_it_cannot():
    data, times = bs.SurvivalData(np.random.default_rng(9).lognormal([0, 4], 0.1, (500, 2)).ravel()), [0.9, 60]
    default, wide = (bs.DirichletMixture(nu0=nu0).fit(data, seed=9) for nu0 in (None, 5))
    np.testing.assert_allclose(
        default.values("survival", times).mean((0, 1)), (data.time[:, None] > times).mean(axis=0), atol=0.02
    )
    assert not default.notes and "too wide" in wide.notes[0]


def test_the_hazard_falls_like_nu0_over_t_far_out():
    prior, times = REFERENCE.sample_prior(20, seed=9), np.array([1e6, 1e11, 1e40])
    np.testing.assert_allclose(prior.values("hazard", times) * times, 3, rtol=1e-4)
    np.testing.assert_allclose(np.diff(prior.values("cumulative_hazard", times)) / np.diff(np.log(times)), 3, rtol=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bs.DirichletMixture(nu0=3, factor=stats.expon()), "cannot go with factor"),
        (lambda: bs.DirichletMixture(mu0=-1), "mu0 must be positive"),
        (lambda: bs.DirichletMixture().fit(bs.SurvivalData([1, 0, 2])), r"event at time 0.*2"),
        (lambda: bs.DirichletMixture(1e5).sample_prior(), "lower n0"),
        (lambda: bs.DirichletMixture().sample_prior().clusters, "no subjects"),
    ],
)
def test_refusals_name_their_cause(make, message):
    with pytest.raises(bs.InputError, match=message):
        make()
