from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri_exp

from bnpsim.arrays import Floats
from bnpsim.errors import require_positive
from bnpsim.truths.base import Truth


@dataclass(frozen=True)
class LogNormal(Truth):
    """The logarithm of the lifetime is Normal(log median, sigma^2)."""

    median: float = 1.0
    sigma: float = 1.0

    def __post_init__(self) -> None:
        require_positive("median", self.median)
        require_positive("sigma", self.sigma)

    def hazard(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            z = np.log(np.divide(t, self.median)) / self.sigma
            rate = np.sqrt(2 / np.pi) / (erfcx(z / np.sqrt(2)) * self.sigma * t)
        return np.where(np.greater(t, 0), rate, 0.0)

    def cumulative_hazard(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return 0.0 - log_ndtr(-np.log(np.divide(t, self.median)) / self.sigma)

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        return self.median * np.exp(-self.sigma * ndtri_exp(np.negative(level)))
