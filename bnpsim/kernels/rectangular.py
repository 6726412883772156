from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from bnpsim.errors import require_positive
from bnpsim.kernels.base import StepKernel, Window, given, time_scale

if TYPE_CHECKING:
    from bnpsim.data import SurvivalData


@dataclass(frozen=True)
class Rectangular(StepKernel):
    """k(t, x) = 1 for |t - x| <= tau. Left out, tau is a fifth of the data's time scale."""

    tau: float | None = None

    def __post_init__(self) -> None:
        if self.tau is not None:
            require_positive("tau", self.tau)

    def with_defaults(self, data: SurvivalData | None) -> Self:
        return replace(self, tau=self.tau or time_scale(data) / 5)

    @property
    def window(self) -> Window:
        tau = given("tau", self.tau)
        return Window(lead=tau, lag=tau)
