"""The completely random measure that a mixture hazard mixes over."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.callables import call_on_array
from bnpsim.errors import InputError, require_number, require_positive


@dataclass(frozen=True)
class GammaPrior:
    """Gamma(shape, rate): a prior for a measure's `mass`, which is then learned from the data."""

    shape: float
    rate: float

    def __post_init__(self) -> None:
        require_positive("shape", self.shape)
        require_positive("rate", self.rate)


@dataclass(frozen=True)
class GeneralizedGamma:
    """Jumps v at locations x with intensity v^(-1-sigma) exp(-gamma(x) v) / Gamma(1-sigma) dv * mass * lambda(dx).

    lambda is the kernel's base measure. sigma = 0 is the gamma measure, weighted if `gamma` is a function of x.
    `mass` is a number, a `GammaPrior`, or a frozen `scipy.stats.gamma`.
    """

    sigma: float = 0.0
    gamma: float | Callable[[Any], Any] = 1.0
    mass: float | GammaPrior = 1.0

    def __post_init__(self) -> None:
        if not 0 <= require_number("sigma", self.sigma) < 1:
            raise InputError(f"sigma must be at least 0 and below 1, not {self.sigma!r}")
        if not callable(self.gamma):
            require_positive("gamma", self.gamma)
        if hasattr(self.mass, "dist"):
            object.__setattr__(self, "mass", _as_gamma_prior(self.mass))
        if not isinstance(self.mass, GammaPrior):
            require_positive("mass", self.mass)

    @property
    def mean_mass(self) -> float:
        return self.mass.shape / self.mass.rate if isinstance(self.mass, GammaPrior) else float(self.mass)

    def moment(self, order: int) -> float:
        """mass * K_m, where K_m = Gamma(m - sigma) / Gamma(1 - sigma) * gamma^(sigma - m)."""
        if callable(self.gamma) or isinstance(self.mass, GammaPrior):
            raise InputError("the moments K_m need a constant gamma and a fixed mass")
        return self.mass * jump_moment(order, self.sigma, self.gamma)

    def gamma_at(self, x: Floats) -> Floats:
        if not callable(self.gamma):
            return np.full(np.shape(x), float(self.gamma))
        values = call_on_array(self.gamma, x)
        faulty = ~(np.isfinite(values) & (values > 0))
        if faulty.any():
            raise InputError(f"gamma(x) must be positive and finite, but gamma({x[faulty][0]:g}) = {values[faulty][0]}")
        return values


def jump_moment(order: int, sigma: float, rate: Any) -> Any:
    """The integral of v^order against v^(-1-sigma) exp(-rate v) / Gamma(1-sigma) dv."""
    return math.exp(math.lgamma(order - sigma) - math.lgamma(1 - sigma)) * rate ** (sigma - order)


def _as_gamma_prior(distribution: Any) -> GammaPrior:
    if distribution.dist.name not in ("gamma", "expon") or distribution.support()[0] != 0:
        raise InputError("a prior for mass must be a gamma distribution that starts at 0")
    rate = float(distribution.mean() / distribution.var())
    return GammaPrior(float(distribution.mean()) * rate, rate)
