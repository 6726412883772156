"""The Dirichlet process's representations, its conjugate update and its urn."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import bnpsim as bs
from bnpsim.models.random_measures import bayesian_bootstrap, partition_probability, product_integral
from tests.models.checks import SMALL, UNIT, assert_mean, assert_moments

MODEL, PROBES = bs.DirichletProcess(2.6, UNIT), np.array([0.3, 1, 2.2])
OBSERVED = bs.SurvivalData([0.4, 1, 1, 2.5])


def repeat(draw, times=2000):
    rng = np.random.default_rng(1)
    return np.array([[draw(rng) for _ in range(times)]])


@pytest.mark.parametrize("representation", [MODEL.stick_breaking, MODEL.ordered_jumps])
def test_both_representations_give_beta_probabilities(representation):
    survival = repeat(lambda rng: representation(rng).survival(PROBES))
    assert_moments(survival, np.exp(-PROBES), np.exp(-PROBES) * -np.expm1(-PROBES) / 3.6)
    assert stats.kstest(survival[0, :, 1], stats.beta(2.6 / np.e, 2.6 - 2.6 / np.e).cdf).pvalue > 0.001
    assert representation(1).weights.sum() == pytest.approx(1, abs=1e-15)


def test_the_first_weights_have_their_laws():
    assert stats.kstest(repeat(lambda rng: MODEL.stick_breaking(rng).weights[0])[0], "beta", (1, 2.6)).pvalue > 0.001
    mean_largest = integrate.quad(lambda x: np.exp(-x - 2.6 * special.exp1(x)), 0, np.inf)[0]
    assert_mean(repeat(lambda rng: MODEL.ordered_jumps(rng).weights[:1]), mean_largest)
    assert (np.diff(MODEL.ordered_jumps(1).weights) < 0).all()


@pytest.mark.parametrize("n0", [1e-9, 5000])
def test_extreme_precisions_still_give_distributions(n0):
    for atoms in (bs.DirichletProcess(n0).ordered_jumps(2), bs.DirichletProcess(n0).stick_breaking(2)):
        assert atoms.weights.sum() == pytest.approx(1)
        assert (atoms.weights.max() > 0.999) if n0 < 1 else (atoms.weights.max() < 0.01)


def test_the_two_cumulative_hazards_of_explicit_atoms():
    atoms = MODEL.stick_breaking(3)
    assert product_integral(*atoms.hazard_jumps(), PROBES) == pytest.approx(atoms.survival(PROBES))
    assert (atoms.integrated_hazard(PROBES) < atoms.cumulative_hazard(PROBES)).all()
    assert_mean(repeat(lambda rng: MODEL.stick_breaking(rng).integrated_hazard(PROBES[:2])), PROBES[:2])


def test_the_conjugate_update_and_its_split_agree_with_the_general_posterior():
    update = MODEL.conjugate_update(OBSERVED)
    mean, variance = update.survival_mean(PROBES), update.survival_variance(PROBES)
    assert update.precision == 6.6
    assert mean == pytest.approx(MODEL.survival_mean(OBSERVED, PROBES))
    assert variance == pytest.approx(MODEL.survival_variance(OBSERVED, PROBES))
    assert_moments(repeat(lambda rng: update.split(rng).atoms.survival(PROBES)), mean, variance)
    assert_mean(repeat(lambda rng: update.urn(5, rng)[-1] > PROBES), mean)
    with pytest.raises(bs.InputError, match="censor"):
        MODEL.conjugate_update(SMALL)


def test_the_posterior_becomes_the_bayesian_bootstrap():
    mean = np.array([1, 0.25, 0.25])
    assert_moments(bs.DirichletProcess(1e-12).fit(OBSERVED, seed=4).survival(PROBES), mean, mean * (1 - mean) / 5)
    bootstrap = repeat(lambda rng: bayesian_bootstrap(OBSERVED.time, rng).survival(PROBES))
    assert_moments(bootstrap, mean, mean * (1 - mean) / 5)


def test_the_urn_ties_as_the_law_says():
    urns, law = repeat(lambda rng: MODEL.urn(5, rng), 5000)[0], MODEL.distinct_count_law(5)
    stirling = np.array([0, 24, 50, 35, 10, 1])
    assert law == pytest.approx(stirling * 2.6 ** np.arange(6) / special.poch(2.6, 5))
    assert_mean([[len(set(urn)) == np.arange(6) for urn in urns]], law)
    assert_mean([urns[:, :1] == urns[:, 1:]], 1 / 3.6)
    pattern = (urns[:, 0] == urns[:, 2]) & (urns[:, 0] != urns[:, 1])
    assert_mean(pattern[None, :, None], partition_probability(2.6, [2, 1]))
