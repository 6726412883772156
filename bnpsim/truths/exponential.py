from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import require_positive
from bnpsim.truths.base import Truth


@dataclass(frozen=True)
class Exponential(Truth):
    """H(t) = t / scale."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        require_positive("scale", self.scale)

    def hazard(self, t: Floats) -> Floats:
        return np.full(np.shape(t), 1 / self.scale)

    def cumulative_hazard(self, t: Floats) -> Floats:
        return np.divide(t, self.scale)

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        return np.multiply(level, self.scale)
