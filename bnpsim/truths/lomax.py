from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.truths.base import ShapeAndScale


@dataclass(frozen=True)
class Lomax(ShapeAndScale):
    """H(t) = shape * log(1 + t / scale). Moments of order below `shape` are finite."""

    def hazard(self, t: Floats) -> Floats:
        return self.shape / np.add(t, self.scale)

    def cumulative_hazard(self, t: Floats) -> Floats:
        return self.shape * np.log1p(np.divide(t, self.scale))

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        return self.scale * np.expm1(np.divide(level, self.shape))
