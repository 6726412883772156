from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv, gammaln

from bnpsim.arrays import Floats
from bnpsim.truths.base import ShapeAndScale


@dataclass(frozen=True)
class InverseGamma(ShapeAndScale):
    """The lifetime is scale / Gamma(shape, 1). Moments of order below `shape` are finite."""

    def hazard(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            x = np.divide(self.scale, t)
            rate = np.exp(self.shape * np.log(x) - x - gammaln(self.shape) + self.cumulative_hazard(t)) / t
        return np.where(np.greater(t, 0), rate, 0.0)

    def cumulative_hazard(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            x = np.divide(self.scale, t)
            return np.where(x > self.shape, -np.log1p(-gammaincc(self.shape, x)), -np.log(gammainc(self.shape, x)))

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        early, late = gammainccinv(self.shape, -np.expm1(-level)), gammaincinv(self.shape, np.exp(-level))
        with np.errstate(divide="ignore"):
            return self.scale / np.where(level < 1, early, late)
