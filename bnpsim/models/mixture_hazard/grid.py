"""The locations at which a smooth kernel is tabulated."""

from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.kernels import SmoothKernel


class Grid(NamedTuple):
    """The midpoints of equal steps in x, or in log x."""

    low: float
    high: float
    points: int
    log_spaced: bool

    @classmethod
    def over(cls, kernel: SmoothKernel, support: tuple[float, float], points: int) -> Grid:
        low, high = np.log(support) if kernel.log_spaced else support
        return cls(float(low), float(high), points, kernel.log_spaced)

    @property
    def spacing(self) -> float:
        return (self.high - self.low) / self.points

    @property
    def edges(self) -> Floats:
        return np.linspace(self.low, self.high, self.points + 1)

    @property
    def locations(self) -> Floats:
        return self.low + self.spacing * (np.arange(self.points) + 0.5)

    @property
    def x(self) -> Floats:
        return self.to_x(self.locations)

    def to_x(self, locations: Floats) -> Floats:
        return np.exp(locations) if self.log_spaced else locations

    def with_points(self, points: int) -> Grid:
        return self._replace(points=points)

    def log_base(self, kernel: SmoothKernel) -> Floats:
        """lambda's log density with respect to the location."""
        with np.errstate(divide="ignore"):
            return kernel.log_base_density(self.x) + (self.locations if self.log_spaced else 0.0)
