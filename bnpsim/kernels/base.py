"""What a kernel provides, and the two families that the sampler can treat exactly."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError

if TYPE_CHECKING:
    from bnpsim.data import SurvivalData


class Kernel(ABC):
    """k(t, x) in h(t) = int k(t, x) mu(dx). Methods broadcast their arguments."""

    @abstractmethod
    def value(self, t: Floats, x: Floats) -> Floats: ...

    @abstractmethod
    def integral(self, t: Floats, x: Floats) -> Floats:
        """W_t(x), the integral of k(s, x) over s from 0 to t."""

    def base_density(self, x: Floats) -> Floats:
        """The density of lambda, which the measure's `mass` multiplies."""
        return np.ones(np.shape(x))

    def log_base_density(self, x: Floats) -> Floats:
        return np.log(self.base_density(x))

    def with_defaults(self, data: SurvivalData | None) -> Self:
        """A copy with each left-out parameter set from the data, or for a unit time scale."""
        return self


class SmoothKernel(Kernel):
    """A kernel that is smooth in t and in x. Subclass it with `value`, `integral` and `support`.

    Set `log_spaced` if x is a scale, so that the kernel's shape changes evenly in log x.
    """

    log_spaced: ClassVar[bool] = False

    @property
    @abstractmethod
    def support(self) -> tuple[float, float]:
        """The finite range of x on which the base measure lives."""

    def support_for(self, data: SurvivalData | None) -> tuple[float, float]:
        """The range that matters given these data, if `support` only stands in for an infinite one."""
        return self.support

    @property
    def longest_horizon(self) -> float:
        return np.inf


class Window(NamedTuple):
    """height * exp(-decay (t - x)) for x - lead <= t <= x + lag. A decaying window has no lead and no end."""

    height: float = 1.0
    decay: float = 0.0
    lead: float = 0.0
    lag: float = np.inf


class StepKernel(Kernel):
    """A window that slides along a clock: k(t, x) = clock'(t) * window(clock(t), x), for x > 0."""

    @property
    @abstractmethod
    def window(self) -> Window: ...

    def clock(self, t: Floats) -> Floats:
        return t

    def clock_rate(self, t: Floats) -> Floats:
        return np.ones(np.shape(t))

    @property
    def steady_clock(self) -> bool:
        return True

    def value(self, t: Floats, x: Floats) -> Floats:
        height, decay, lead, lag = self.window
        since = np.subtract(self.clock(t), x)
        inside = (since >= -lead) & (since <= lag)
        return np.where(inside, self.clock_rate(t) * height * np.exp(-decay * np.maximum(since, 0)), 0.0)

    def integral(self, t: Floats, x: Floats) -> Floats:
        height, decay, lead, lag = self.window
        start = np.maximum(np.subtract(x, lead), self.clock(np.zeros(())))
        length = np.maximum(np.minimum(self.clock(t), np.add(x, lag)) - start, 0)
        if not decay:
            return height * length
        return height * np.exp(-decay * (start - x)) * -np.expm1(-decay * length) / decay


def given[Value](name: str, value: Value | None) -> Value:
    """A parameter that is needed now, and may have been left for a fit to set."""
    if value is None:
        raise InputError(f"the kernel's {name} is left out, so only a fit can set it: give {name} a value")
    return value


def time_scale(data: SurvivalData | None) -> float:
    return 1.0 if data is None else data.time_scale
