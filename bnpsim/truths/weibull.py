from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import require_positive
from bnpsim.truths.base import Truth


@dataclass(frozen=True)
class Weibull(Truth):
    """H(t) = (t / scale)^shape."""

    shape: float
    scale: float = 1.0

    def __post_init__(self) -> None:
        require_positive("shape", self.shape)
        require_positive("scale", self.scale)

    def hazard(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self.shape / self.scale * np.divide(t, self.scale) ** (self.shape - 1.0)

    def cumulative_hazard(self, t: Floats) -> Floats:
        return np.divide(t, self.scale) ** self.shape

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        return self.scale * np.power(level, 1 / self.shape)
