from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.truths.base import ShapeAndScale


@dataclass(frozen=True)
class Weibull(ShapeAndScale):
    """H(t) = (t / scale)^shape."""

    def hazard(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self.shape / self.scale * np.divide(t, self.scale) ** (self.shape - 1.0)

    def cumulative_hazard(self, t: Floats) -> Floats:
        return np.divide(t, self.scale) ** self.shape

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        return self.scale * np.power(level, 1 / self.shape)
