from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError
from bnpsim.truths.base import Truth, store_steps


@dataclass(frozen=True)
class PiecewiseConstant(Truth):
    """h(t) is levels[0] before breaks[0], then levels[1] until breaks[1], and so on."""

    breaks: Sequence[float]
    levels: Sequence[float]

    def __post_init__(self) -> None:
        if store_steps(self)[-1] == 0:
            raise InputError("the last of levels must be positive, or some lifetimes never end")

    @property
    def knots(self) -> Floats:
        return np.array(self.breaks)

    def _steps(self) -> tuple[Floats, Floats, Floats]:
        """Where each step starts, its hazard, and H at its start."""
        starts, levels = np.append(0, self.breaks), np.array(self.levels)
        return starts, levels, np.append(0, np.cumsum(np.diff(starts) * levels[:-1]))

    def hazard(self, t: Floats) -> Floats:
        return np.array(self.levels)[np.searchsorted(self.knots, t, side="right")]

    def cumulative_hazard(self, t: Floats) -> Floats:
        starts, levels, reached = self._steps()
        step = np.searchsorted(self.knots, t, side="right")
        return reached[step] + levels[step] * (t - starts[step])

    def inverse_cumulative_hazard(self, level: Floats) -> Floats:
        starts, levels, reached = self._steps()
        step = np.searchsorted(reached[1:], level)
        return starts[step] + (level - reached[step]) / np.where(levels[step] > 0, levels[step], 1)
