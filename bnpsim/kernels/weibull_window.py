from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError, require_number, require_positive
from bnpsim.kernels.base import StepKernel, Window, given

if TYPE_CHECKING:
    from bnpsim.data import SurvivalData

_NARROWEST_DEFAULT = 0.08


@dataclass(frozen=True)
class WeibullWindow(StepKernel):
    """k(t, x) = c'(t) for x - width <= c(t) <= x: a Weibull hazard times a free, locally constant factor.

    The clock is c(t) = (t / scale)^shape - (origin / scale)^shape, and stands still before `origin`. Windows of
    equal width on it hold similar hazard, so they are short in time where events crowd. Left out, `shape` and
    `scale` come from a Weibull fit, `origin` is the first entry time, and `width` narrows with more events.
    """

    width: float | None = None
    shape: float | None = None
    scale: float | None = None
    origin: float | None = None

    def __post_init__(self) -> None:
        for name in ("width", "shape", "scale"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        if self.origin is not None and require_number("origin", self.origin) < 0:
            raise InputError(f"origin must not be negative, not {self.origin!r}")

    def with_defaults(self, data: "SurvivalData | None") -> Self:
        if data is None:
            return replace(
                self,
                width=self.width or 0.5,
                shape=self.shape or 1.0,
                scale=self.scale or 1.0,
                origin=self.origin or 0.0,
            )
        first_entry = 0.0 if data.entry is None else float(data.entry.min())
        shape = self.shape or _fitted_shape(data)
        kernel = replace(
            self,
            shape=shape,
            scale=self.scale or _fitted_scale(data, shape),
            origin=first_entry if self.origin is None else self.origin,
        )
        # With heavy censoring the events see only a short stretch of the clock.
        seen = min(1.0, 2 * float(np.median(kernel.clock(data.time)))) or 1.0
        width = seen * max(_NARROWEST_DEFAULT, 1.5 / np.cbrt(1 + data.event.sum()))
        return replace(kernel, width=self.width or float(width))

    @property
    def window(self) -> Window:
        return Window(lead=given("width", self.width), lag=0.0)

    @property
    def steady_clock(self) -> bool:
        return self.shape == 1 and self.origin == 0

    def clock(self, t: Floats) -> Floats:
        shape, scale, origin = self._parameters
        return (np.maximum(t, origin) / scale) ** shape - np.power(origin / scale, shape)

    def clock_rate(self, t: Floats) -> Floats:
        shape, scale, origin = self._parameters
        with np.errstate(divide="ignore"):
            return np.where(np.less(t, origin), 0.0, shape / scale * np.divide(t, scale) ** (shape - 1))

    @property
    def _parameters(self) -> tuple[float, float, float]:
        return given("shape", self.shape), given("scale", self.scale), given("origin", self.origin)


def _exposure(data: "SurvivalData", shape: float) -> float:
    """The sum of time^shape - entry^shape, in units of the last time."""
    last = data.time.max() or 1.0
    entry = np.zeros(1) if data.entry is None else data.entry
    return float((np.sort(data.time / last) ** shape).sum() - (np.sort(entry / last) ** shape).sum()) or 1.0


def _fitted_scale(data: "SurvivalData", shape: float) -> float:
    events = max(float(data.event.sum()), 0.5)
    return float(data.time.max() or 1.0) * (_exposure(data, shape) / events) ** (1 / shape)


def _fitted_shape(data: "SurvivalData") -> float:
    """The profile likelihood's mode under a standard normal prior on log shape, which always exists."""
    from scipy.optimize import minimize_scalar

    ends = np.sort(data.time[data.event])
    if len(np.unique(ends)) < 2 or ends[0] == 0:
        return 1.0
    log_ends = np.log(ends / data.time.max()).sum()

    def loss(log_shape: float) -> float:
        shape = np.exp(log_shape)
        return log_shape**2 / 2 - len(ends) * (log_shape - np.log(_exposure(data, shape))) - shape * log_ends

    # Rounded, so that a change of time unit gives the very same shape.
    return float(f"{np.exp(minimize_scalar(loss, bounds=(-3, 3.5), method='bounded').x):.3g}")
