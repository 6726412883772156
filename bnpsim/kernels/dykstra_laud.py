from dataclasses import dataclass

from bnpsim.kernels.base import StepKernel, Window


@dataclass(frozen=True)
class DykstraLaud(StepKernel):
    """k(t, x) = 1 for x <= t: nondecreasing hazards."""

    @property
    def window(self) -> Window:
        return Window()
