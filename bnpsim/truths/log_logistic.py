from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.truths.base import ShapeAndScale


@dataclass(frozen=True)
class LogLogistic(ShapeAndScale):
    """S(t) = 1 / (1 + (t / scale)^shape). Moments of order below `shape` are finite."""

    def hazard(self, t: Floats) -> Floats:
        x = np.divide(t, self.scale)
        with np.errstate(divide="ignore", over="ignore"):
            return self.shape / self.scale / (x + x ** (1.0 - self.shape))

    def cumulative_hazard(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.logaddexp(0, self.shape * np.log(np.divide(t, self.scale)))

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        return self.scale * np.expm1(level) ** (1 / self.shape)
