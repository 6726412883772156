from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError, require_non_negative, require_positive
from bnpsim.kernels.base import StepKernel, Window, given
from bnpsim.kernels.weibull_terms import fit_weibull_terms

if TYPE_CHECKING:
    from bnpsim.data import SurvivalData

_SHORTEST_DEFAULT_MEMORY = 0.07
# The clock starts this many memories past 0, so that earlier atoms give the hazard its usual level from the start.
_HEAD_START = 4


@dataclass(frozen=True)
class WeibullClock(StepKernel):
    """k(t, x) = c'(t) exp(-(c(t) - x) / memory) for x <= c(t): a parametric hazard times a free, slowly fading factor.

    The clock is c(t) = sum_j (t / scales_j)^shapes_j plus a constant, and stands still before `origin`. It runs fast
    where events crowd, so the factor has the same resolution for each share of them. Left out, `shapes` and `scales`
    are fitted to the data, `origin` is the first entry time, and `memory` shortens with more events.
    """

    memory: float | None = None
    shapes: tuple[float, ...] | None = None
    scales: tuple[float, ...] | None = None
    origin: float | None = None

    def __post_init__(self) -> None:
        if self.memory is not None:
            require_positive("memory", self.memory)
        if self.origin is not None:
            require_non_negative("origin", self.origin)
        if self.shapes is None and self.scales is None:
            return
        if not (np.ndim(self.shapes) == np.ndim(self.scales) == 1 and np.size(self.shapes) == np.size(self.scales) > 0):  # type: ignore[arg-type]
            raise InputError("shapes and scales must be lists of equal length, or both be left out")
        for name in ("shapes", "scales"):
            object.__setattr__(self, name, tuple(require_positive(name, value) for value in getattr(self, name)))

    def with_defaults(self, data: SurvivalData | None) -> Self:
        if data is None:
            shapes, scales = self.shapes or (1.0,), self.scales or (1.0,)
            return replace(self, memory=self.memory or 0.25, shapes=shapes, scales=scales, origin=self.origin or 0.0)
        first_entry = 0.0 if data.entry is None else float(data.entry.min())
        shapes, scales = (self.shapes, self.scales) if self.shapes and self.scales else fit_weibull_terms(data)
        kernel = replace(self, shapes=shapes, scales=scales, origin=first_entry if self.origin is None else self.origin)
        # Under heavy censoring, the subjects see only a short stretch of the clock.
        seen = min(1.0, 2 * float(kernel._elapsed(np.quantile(data.time, 0.5)))) or 1.0
        memory = seen * max(_SHORTEST_DEFAULT_MEMORY, 0.75 / float(np.cbrt(1 + data.event.sum())))
        return replace(kernel, memory=self.memory or memory)

    @property
    def window(self) -> Window:
        return Window(decay=1 / given("memory", self.memory))

    @property
    def steady_clock(self) -> bool:
        return self.shapes == (1,) and self.origin == 0

    def clock(self, t: Floats) -> Floats:
        return _HEAD_START * given("memory", self.memory) + self._elapsed(t)

    def clock_rate(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            rate = sum(shape / scale * np.divide(t, scale) ** (shape - 1) for shape, scale in self._terms)
        return np.where(np.less(t, given("origin", self.origin)), 0.0, rate)

    def _elapsed(self, t: Floats | np.floating) -> Floats:
        origin = given("origin", self.origin)
        terms = [
            (np.maximum(t, origin) / scale) ** shape - np.power(origin / scale, shape) for shape, scale in self._terms
        ]
        return np.maximum(sum(terms), 0)

    @property
    def _terms(self) -> list[tuple[float, float]]:
        return list(zip(given("shapes", self.shapes), given("scales", self.scales), strict=True))
