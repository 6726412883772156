"""Statistics of one functional's draws, each with the Monte Carlo error that its influence function gives."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import kolmogi, ndtr

from bnpsim.arrays import Floats
from bnpsim.numerics.diagnostics import ess_and_r_hat

Estimate = tuple[float, float]  # a value and its Monte Carlo standard error


@dataclass(frozen=True)
class Sample:
    """Draws as (chain, draw)."""

    values: Floats
    independent: bool

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean())

    @cached_property
    def variance(self) -> float:
        return float(self.values.var(ddof=1))

    @cached_property
    def scores(self) -> Floats:
        """For influence functions and skewness only: standardizing by sample moments would hide a wrong constant."""
        return (self.values - self.mean) / (math.sqrt(self.variance) or 1.0)

    @cached_property
    def effective_draws(self) -> float:
        return self._effective(self.values)

    def _effective(self, terms: Floats) -> float:
        if self.independent:
            return float(terms.size)
        return float(np.fmin(ess_and_r_hat(terms[..., None])[0][0], terms.size))

    def error(self, influence: Floats) -> float:
        return float(influence.std(ddof=1)) / math.sqrt(self._effective(influence))

    def standardized_mean(self, centre: float = 0.0, sd: float = 1.0) -> Estimate:
        return (self.mean - centre) / sd, math.sqrt(self.variance / self.effective_draws) / sd

    def variance_ratio(self, sd: float = 1.0) -> Estimate:
        ratio = self.variance / sd**2
        return ratio, ratio * self.error(self.scores**2)

    def skewness(self) -> Estimate:
        z = self.scores
        skewness = float(np.mean(z**3))
        return skewness, self.error(z**3 - 3 * z - 1.5 * skewness * z**2)

    def ks_distance(self, centre: float, sd: float) -> Estimate:
        """sup |F - Phi| of the standardized draws, with the error of F where the supremum is reached."""
        normal = ndtr((np.sort(self.values, axis=None) - centre) / sd)
        below = (np.arange(len(normal)) + 0.5) / len(normal)
        worst = np.argmax(abs(below - normal))
        error = math.sqrt(below[worst] * (1 - below[worst]) / self.effective_draws)
        return float(abs(below - normal)[worst]) + 0.5 / len(normal), error

    def ks_noise_floor(self) -> Estimate:
        """The distance that exactly normal draws stay under 95 times in 100."""
        floor = float(kolmogi(0.05)) / math.sqrt(self.effective_draws)
        return floor, floor * self.effective_draws_error / self.effective_draws / 2

    @property
    def effective_draws_error(self) -> float:
        """Madras and Sokal's approximation, for autocorrelations summed over about two autocorrelation times."""
        return math.sqrt(self.effective_draws * (8 + 6 * self.effective_draws / self.values.size))

    def share(self, inside: Floats) -> Estimate:
        share = float(inside.mean())
        return share, math.sqrt(share * (1 - share) / self.effective_draws)

    def quantile(self, probability: float) -> Estimate:
        """With half the span of the quantiles one binomial standard error to either side."""
        step = math.sqrt(probability * (1 - probability) / self.effective_draws)
        low, middle, high = np.quantile(self.values, np.clip(probability + step * np.array([-1, 0, 1]), 0, 1))
        return float(middle), float(high - low) / 2


def exponents(early: Sample, late: Sample, horizon_ratio: float) -> dict[str, Estimate]:
    """Slopes of log mean and log variance against log T, from the same paths at two horizons."""
    span = math.log(horizon_ratio)
    if not min(early.mean, late.mean, early.variance, late.variance) > 0:
        return {}
    trend_error = late.error(late.values / late.mean - early.values / early.mean)
    variance_error = late.error(late.scores**2 - early.scores**2)
    return {
        "trend_exponent": (math.log(late.mean / early.mean) / span, trend_error / span),
        "variance_exponent": (math.log(late.variance / early.variance) / span, variance_error / span),
    }
