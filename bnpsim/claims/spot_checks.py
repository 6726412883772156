"""Claims that a `spot_checks` experiment decides, one for each check."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from bnpsim.claims import rules
from bnpsim.claims.base import SLIDES, SURVEY, Claim, Result
from bnpsim.claims.rules import Comparison


def _interval(row: Any) -> rules.Interval:
    if row.metric == "share":
        return rules.binomial(row.estimate, int(row.draws))
    if row.metric == "mean":
        return rules.skewed(row.estimate, row.mcse, row.skewness, row.draws)
    return rules.known(row.estimate)


def _compare(check: str, result: Result) -> Iterator[Comparison]:
    table = result.tables[""]
    for row in table[table["check"] == check].itertuples():
        if row.failed:
            yield rules.missing(check)
        elif not math.isnan(row.stated_low):
            what = row.case if math.isnan(row.x) else f"{row.case}, at {row.x:.3g}"
            printed = None if math.isnan(row.printed_low) else (row.printed_low, row.printed_high)
            stated = row.stated_low, row.stated_high
            yield Comparison(what, _interval(row), stated, printed, strict=row.stated_low < row.stated_high)


_OF_THE_SLIDES = {
    "short_time": (
        "Proposition 1(b)",
        "For sigma > 0, mu(0, t] / t^r grows without bound as t falls to 0 once r > 1/sigma; at sigma = 0 it does not",
    ),
    "support_lemma": (
        "Lemma 1",
        "The random measure is uniformly near a continuous G0 with positive probability, but not near one that jumps",
    ),
    "uniform_balls": (
        "uniform balls of the true hazard rate",
        "Under each kernel, a uniform ball around a mixture hazard has positive prior probability",
    ),
    "prior_mean_hazard": (
        "applications, exponential kernel",
        "The exponential kernel's prior mean hazard is K1 / (2 sqrt(1 + t)), so h(0) is finite",
    ),
    "rectangular_reach": (
        "applications",
        "With the rectangular kernel, the posterior measure is the prior's from tau past the largest observation",
    ),
    "level_shift": (
        "concluding remarks",
        "With the Dykstra-Laud kernel, the data shift the hazard's level at all later times",
    ),
}
_OF_THE_SURVEY = {
    "ties": ("(2.9)", "A Dirichlet process generates ties, with P(t2 = t1) = 1 / (n0 + 1), and new values follow P0"),
    "dirichlet_moments": ("(2.10) and (2.11)", "Phi(B) has mean M(B) and variance M(B) (1 - M(B)) / (a + 1)"),
    "representations": ("(2.15) to (2.18)", "Ferguson's ordered jumps and stick-breaking give the same process"),
    "discrete_part": ("before (2.14)", "The normalized discrete part has Phi_d({a_j}) ~ Beta(a M_j, a_d - a M_j)"),
    "posterior_split": (
        "section 2.2.2",
        "The posterior puts a Beta(n, n0) mass on the observations, and the rest is not revised",
    ),
    "two_cumulative_hazards": (
        "(2.20) to (2.27)",
        "-log S is at least the integrated hazard, whose product integral is S",
    ),
    "discrete_hazard": ("(2.29)", "The mean hazard at a_j is 1 - M((a_j, inf)) / M([a_j, inf))"),
    "dirichlet_as_beta": (
        "(2.30) to (2.33)",
        "The Dirichlet process is the beta process with c(t) = n0 S0(t), before and after the data",
    ),
    "censored_likelihood": ("(3.7) and (3.16)", "A subject censored at a_j has the likelihood Sigma_(j+1)"),
    "censored_cell": ("after (3.17)", "A censoring time inside a cell revises that cell's increment"),
    "susarla_van_ryzin": ("(3.20)", "The Susarla-Van Ryzin estimator is the posterior mean of S under censoring"),
    "kaplan_meier_limit": (
        "section 1 and (3.20)",
        "Susarla-Van Ryzin smooths Kaplan-Meier: it tends to it as n0 falls or n grows, and is defined everywhere",
    ),
    "spurious_dependence": ("section 4.1", "Constant hazards that differ between subjects give a falling hazard"),
    "mixture_density": ("(4.22)", "The prior predictive density has the numerator (theta0 tau0)^(-mu0) t^(mu0 - 1)"),
    "joint_survivor": ("(5.6)", "The joint survivor function under proportional hazards is (5.6), with A_(n+1) = 0"),
    "noninformative_limit": (
        "(5.9)",
        "As n0 falls to 0, the likelihood needs only ranks: it is the product over i < n of psi(A_i) - psi(A_(i+1))",
    ),
    "cox_comparison": (
        "after (5.9)",
        "In large samples the limit (5.9) is close to Cox's likelihood for a centred covariate; a shift moves it",
    ),
}
_RULE = (
    "Each stated value lies within its estimate's Monte Carlo limits, and each stated inequality holds beyond them. "
    "A printed value is rejected if it lies outside them."
)

CLAIMS = tuple(
    Claim(check, statement, f"{paper}, {place}", "spot_checks", _RULE, partial(_compare, check))
    for paper, statements in ((SLIDES, _OF_THE_SLIDES), (SURVEY, _OF_THE_SURVEY))
    for check, (place, statement) in statements.items()
)
