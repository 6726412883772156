from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import require_positive
from bnpsim.truths.base import Truth


@dataclass(frozen=True)
class Gompertz(Truth):
    """h(t) = rate * exp(growth * t)."""

    rate: float
    growth: float

    def __post_init__(self) -> None:
        require_positive("rate", self.rate)
        require_positive("growth", self.growth)

    def hazard(self, t: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.rate * np.exp(np.multiply(t, self.growth))

    def cumulative_hazard(self, t: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.rate / self.growth * np.expm1(np.multiply(t, self.growth))

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        return np.log1p(np.multiply(level, self.growth / self.rate)) / self.growth
