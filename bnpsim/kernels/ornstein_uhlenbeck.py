import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from bnpsim.errors import require_positive
from bnpsim.kernels.base import StepKernel, Window, given, time_scale

if TYPE_CHECKING:
    from bnpsim.data import SurvivalData


@dataclass(frozen=True)
class OrnsteinUhlenbeck(StepKernel):
    """k(t, x) = sqrt(2 kappa) exp(-kappa (t - x)) for x <= t. Left out, kappa is 2 over the data's time scale."""

    kappa: float | None = None

    def __post_init__(self) -> None:
        if self.kappa is not None:
            require_positive("kappa", self.kappa)

    def with_defaults(self, data: SurvivalData | None) -> Self:
        return replace(self, kappa=self.kappa or 2 / time_scale(data))

    @property
    def window(self) -> Window:
        kappa = given("kappa", self.kappa)
        return Window(height=math.sqrt(2 * kappa), decay=kappa)
