import numpy as np
import pytest
from scipy import stats

import bnpsim as bs
from bnpsim.claims import evaluate
from bnpsim.experiments.spot_checks import dirichlet, random_measure
from bnpsim.experiments.spot_checks.design import CHECKS
from tests.experiments.small_runs import SmallRun

MISPRINTED = {
    *("support_lemma", "prior_mean_hazard", "rectangular_reach", "level_shift", "discrete_part", "discrete_hazard"),
    *("censored_likelihood", "censored_cell", "mixture_density", "cox_comparison"),
}


def verdicts(result):
    claims = evaluate({"e": ("spot_checks", result.tables)}, result.plan.catalogue)
    return dict(zip(claims["id"], claims["verdict"], strict=True))


def test_each_check_decides_its_claim(tmp_path):
    result = SmallRun(tmp_path, {"type": "spot_checks"})
    assert verdicts(result) == {check: "corrected" if check in MISPRINTED else "confirmed" for check in CHECKS}
    assert result.figures() == {"agreement", "short_time", "kaplan_meier_limit", "cox_comparison"}
    assert result.one(check="joint_survivor").stated_low == pytest.approx(0.0942732, rel=1e-6)
    assert result.one(check="mixture_density").stated_low == pytest.approx(1 - 0.475200, rel=1e-6)


def test_a_wrong_constant_fails_and_so_does_a_check_that_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(dirichlet, "N0", 2.5)
    monkeypatch.setattr(random_measure, "K1", 1.1 * random_measure.K1)
    monkeypatch.setattr(dirichlet, "discrete_part", lambda draws, rng: 1 / 0)
    checks = ["ties", "rectangular_reach", "discrete_part"]
    assert verdicts(SmallRun(tmp_path, {"type": "spot_checks", "checks": checks})) == dict.fromkeys(checks, "failed")


def test_an_unknown_check_is_refused(tmp_path):
    with pytest.raises(bs.InputError, match="checks: 'tie' is not among"):
        SmallRun(tmp_path, {"type": "spot_checks", "checks": ["tie"]})


@pytest.mark.parametrize("length", [0.7, 1e-20])
def test_short_sets_have_the_exact_law_of_their_mass(length):
    """sigma = 1/2 gives the inverse Gaussian law, and no other sigma a closed form."""
    masses = np.exp(random_measure.log_masses(np.full(5000, length), 0.5, np.random.default_rng(1)))
    shape, mean = 2 * length**2, length / np.sqrt(random_measure.GAMMA)
    assert stats.kstest(masses / shape, stats.invgauss(mean / shape).cdf).pvalue > 1e-3
