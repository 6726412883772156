"""How measurements become a verdict.

Every comparison has the same false-alarm rate, one in a million. By Bonferroni's inequality a right
implementation then fails any of 1,000 comparisons, more than the default study makes, in under 1 study in 1,000.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import betaincinv, ndtri, stdtrit

FALSE_ALARM = 1e-6
Z = float(-ndtri(FALSE_ALARM / 2))

Range = tuple[float, float]


class Interval(NamedTuple):
    """An estimate, with limits that miss what it estimates with probability `FALSE_ALARM`."""

    estimate: float
    low: float
    high: float


def normal(estimate: float, mcse: float) -> Interval:
    return Interval(estimate, estimate - Z * mcse, estimate + Z * mcse)


def skewed(estimate: float, mcse: float, skewness: float, draws: float) -> Interval:
    """For a mean of skewed draws: wider by the Cornish-Fisher term of the studentized mean."""
    margin = (Z + abs(skewness) * (2 * Z**2 + 1) / (6 * math.sqrt(draws))) * mcse
    return Interval(estimate, estimate - margin, estimate + margin)


def student(estimate: float, mcse: float, replicates: int) -> Interval:
    margin = -float(stdtrit(replicates - 1, FALSE_ALARM / 2)) * mcse
    return Interval(estimate, estimate - margin, estimate + margin)


def log_normal(estimate: float, mcse: float) -> Interval:
    """For a variance, whose logarithm is closer to normal than it is."""
    factor = math.exp(Z * mcse / estimate) if estimate > 0 else math.nan
    return Interval(estimate, estimate / factor, estimate * factor)


def binomial(share: float, trials: int) -> Interval:
    """Clopper and Pearson's exact limits."""
    hits = round(share * trials)
    low = betaincinv(hits, trials - hits + 1, FALSE_ALARM / 2) if hits else 0.0
    high = betaincinv(hits + 1, trials - hits, 1 - FALSE_ALARM / 2) if hits < trials else 1.0
    return Interval(share, float(low), float(high))


def kolmogorov(distance: float, draws: float) -> Interval:
    """For a KS distance, by the Dvoretzky-Kiefer-Wolfowitz inequality."""
    margin = math.sqrt(math.log(2 / FALSE_ALARM) / (2 * draws))
    return Interval(distance, max(0.0, distance - margin), distance + margin)


def known(value: float) -> Interval:
    """A number with no Monte Carlo error."""
    return Interval(value, value, value)


@dataclass(frozen=True)
class Comparison:
    """It holds if the interval meets the stated range or, if `strict`, lies wholly within it. NaN never holds."""

    what: str
    measured: Interval
    stated: Range
    printed: Range | None = None
    strict: bool = False

    @property
    def holds(self) -> bool:
        _, low, high = self.measured
        if self.strict:
            return self.stated[0] <= low and high <= self.stated[1]
        return self.stated[0] <= high and low <= self.stated[1]

    @property
    def rejects_printed(self) -> bool:
        _, low, high = self.measured
        return self.printed is not None and (high < self.printed[0] or self.printed[1] < low)

    def distance(self, target: Range) -> float:
        """From the estimate to a range, in half widths of the interval."""
        estimate, low, high = self.measured
        gap = max(target[0] - estimate, estimate - target[1], 0.0)
        return 2 * gap / (high - low) if high > low else math.inf if gap else 0.0

    def __str__(self) -> str:
        estimate, low, high = self.measured
        error = f" (limits {_in_words((low, high))})" if low < high else ""
        printed = f", printed {_in_words(self.printed)}" if self.printed else ""
        return f"{self.what}: {estimate:.4g}{error}, stated {_in_words(self.stated)}{printed}"


def exactly(value: float) -> Range:
    return value, value


def within(margin: float, of: float = 0.0) -> Range:
    return of - margin, of + margin


def missing(what: str) -> Comparison:
    """What a cell that failed leaves in place of its comparisons."""
    return Comparison(f"{what}: no estimate, since its fits failed", known(math.nan), exactly(math.nan))


def verdict(comparisons: Sequence[Comparison]) -> str:
    if not all(comparison.holds for comparison in comparisons):
        return "failed"
    return "corrected" if any(comparison.rejects_printed for comparison in comparisons) else "confirmed"


def evidence(comparisons: Sequence[Comparison]) -> str:
    """The count, the comparison that is furthest from what is stated, and the one that most refutes the print."""
    broken = [comparison for comparison in comparisons if not comparison.holds]
    worst = max(broken or comparisons, key=lambda comparison: comparison.distance(comparison.stated))
    sentences = [f"{len(comparisons) - len(broken)} of {len(comparisons)} comparisons hold"]
    sentences.append(worst.what if math.isnan(worst.stated[0]) else str(worst))
    refuting = [comparison for comparison in comparisons if comparison.rejects_printed]
    if refuting and worst not in refuting:
        sentences.append(str(max(refuting, key=lambda comparison: comparison.distance(comparison.printed or (0, 0)))))
    elif not refuting and any(comparison.printed for comparison in comparisons):
        sentences.append("These settings do not tell the printed form from the corrected one")
    return ". ".join(sentences) + "."


def _in_words(span: Range) -> str:
    low, high = span
    if f"{low:.4g}" == f"{high:.4g}":
        return f"{low:.4g}"
    if math.isinf(high):
        return "above 0" if 0 < low < 1e-99 else f"at least {low:.4g}"
    return f"at most {high:.4g}" if math.isinf(low) else f"{low:.4g} to {high:.4g}"
