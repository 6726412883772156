import math

import numpy as np
import pytest
from scipy import stats

from bnpsim.claims import CLAIMS, rules
from bnpsim.claims.rules import Comparison, exactly


def judge(estimate, stated, printed=None, strict=False):
    return rules.verdict([Comparison("x", rules.normal(estimate, 0.01), stated, printed, strict)])


def test_verdicts():
    assert judge(1.04, exactly(1)) == "confirmed"
    assert judge(1.06, exactly(1)) == "failed"
    assert judge(1.0, exactly(1), printed=exactly(1.1)) == "corrected"
    assert judge(1.0, exactly(1), printed=exactly(1.02)) == "confirmed"
    assert judge(1.1, exactly(1), printed=exactly(2)) == "failed"
    assert judge(math.nan, (-math.inf, math.inf)) == "failed"


def test_an_inequality_must_hold_beyond_monte_carlo_error():
    assert judge(0.9, (-math.inf, 1), strict=True) == "confirmed"
    assert judge(0.99, (-math.inf, 1), strict=True) == "failed"


def test_evidence_names_the_broken_comparison():
    good, bad = (Comparison(what, rules.normal(value, 0.1), exactly(0)) for what, value in (("a", 0.1), ("b", 2)))
    assert rules.evidence([good, bad]) == "1 of 2 comparisons hold. b: 2 (limits 1.511 to 2.489), stated 0."
    assert "fits failed" in rules.evidence([good, rules.missing("c")])


@pytest.mark.parametrize("chance", [0.001, 0.3])
def test_a_share_keeps_its_false_alarm_rate(chance):
    hits = np.arange(2001)
    limits = np.array([rules.binomial(count / 2000, 2000) for count in hits])
    missed = (chance < limits[:, 1]) | (limits[:, 2] < chance)
    assert rules.FALSE_ALARM / 20 < stats.binom.pmf(hits[missed], 2000, chance).sum() <= rules.FALSE_ALARM


def test_a_variance_of_normal_draws_keeps_about_its_false_alarm_rate():
    _, low, high = rules.log_normal(1.0, math.sqrt(2 / 2000))
    missed = stats.chi2.cdf(2000 / high, 2000) + stats.chi2.sf(2000 / low, 2000)
    assert missed == pytest.approx(rules.FALSE_ALARM, rel=0.3)


def test_claims_are_distinct_and_have_a_source_and_a_rule():
    assert len({claim.id for claim in CLAIMS}) == len({claim.statement for claim in CLAIMS}) == len(CLAIMS) >= 20
    assert all(claim.source and claim.rule for claim in CLAIMS)
