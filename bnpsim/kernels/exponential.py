import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import require_positive
from bnpsim.kernels.base import SmoothKernel, given, time_scale

if TYPE_CHECKING:
    from bnpsim.data import SurvivalData


@dataclass(frozen=True)
class Exponential(SmoothKernel):
    """k(t, x) = exp(-t / x) / x: completely monotone hazards. Left out, scale is the data's time scale.

    The base measure is z^(-1/2) exp(-1/z) / (2 sqrt(pi)) dz in z = x / scale.
    """

    scale: float | None = None

    log_spaced: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.scale is not None:
            require_positive("scale", self.scale)

    def with_defaults(self, data: SurvivalData | None) -> Self:
        return replace(self, scale=self.scale or time_scale(data))

    def value(self, t: Floats, x: Floats) -> Floats:
        return np.exp(-np.divide(t, x)) / x

    def integral(self, t: Floats, x: Floats) -> Floats:
        return -np.expm1(-np.divide(t, x))

    def base_density(self, x: Floats) -> Floats:
        return np.exp(self.log_base_density(x))

    def log_base_density(self, x: Floats) -> Floats:
        scale = given("scale", self.scale)
        return -np.divide(scale, x) - np.log(np.multiply(x, 4 * math.pi * scale)) / 2

    @property
    def support(self) -> tuple[float, float]:
        """What lies outside moves H by under 1e-3 of its sd, up to the longest horizon."""
        scale = given("scale", self.scale)
        return scale / 100, scale * 1e30

    def support_for(self, data: SurvivalData | None) -> tuple[float, float]:
        """Early events can pay for an atom at a tiny x, whose prior cost is scale / x, with up to 30 each."""
        low, high = self.support
        if data is None:
            return low, high
        return low / (1 + 0.3 * len(data)), max(high, float(data.time.max()) * 1e20)

    @property
    def longest_horizon(self) -> float:
        return given("scale", self.scale) * 1e15
