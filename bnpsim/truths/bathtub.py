from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import require_non_negative, require_positive
from bnpsim.truths.base import Truth


@dataclass(frozen=True)
class Bathtub(Truth):
    """h(t) = (floor + early exp(-5 x) + late x^3) / scale at x = t / scale: early failures, a lull, then wear."""

    early: float = 2.0
    late: float = 0.5
    floor: float = 0.2
    scale: float = 1.0

    def __post_init__(self) -> None:
        for name in ("early", "late", "scale"):
            require_positive(name, getattr(self, name))
        require_non_negative("floor", self.floor)

    def hazard(self, t: Floats) -> Floats:
        x = np.divide(t, self.scale)
        return (self.floor + self.early * np.exp(-5 * x) + self.late * x**3) / self.scale

    def cumulative_hazard(self, t: Floats) -> Floats:
        x = np.divide(t, self.scale)
        return x * (self.floor + self.late * x**3 / 4) - self.early * np.expm1(-5 * x) / 5
