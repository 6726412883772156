"""The central limit theorems as the horizon T grows, corrected and as printed in De Blasi (2007).

They hold for the prior and for the posterior given any fixed data. Km includes the measure's mass.
"""

import math
from dataclasses import dataclass
from typing import Any

from bnpsim import kernels
from bnpsim.errors import InputError
from bnpsim.kernels.base import given
from bnpsim.theory.geometry import require_known
from bnpsim.theory.moments import FUNCTIONALS, require_functional


@dataclass(frozen=True)
class Limit:
    """T^rate_exponent * (functional - trend * T^trend_exponent) -> Normal(0, variance)."""

    trend: float
    trend_exponent: float
    rate_exponent: float
    variance: float

    def centre(self, horizon: Any) -> Any:
        return self.trend * horizon**self.trend_exponent

    def rate(self, horizon: Any) -> Any:
        return horizon**self.rate_exponent

    def sd(self, horizon: Any) -> Any:
        """The functional's own standard deviation at T, as the theorem has it."""
        return math.sqrt(self.variance) / self.rate(horizon)


def limit(model: Any, functional: str = "cumulative_hazard") -> Limit | None:
    """None where there is no Gaussian limit: the exponential kernel's M and V (see `quadratic_remainder`)."""
    require_functional(functional)
    k1, k2, k3, k4 = _jump_moments(model)
    kernel = model.kernel
    limits: tuple[Limit | None, ...]
    if isinstance(kernel, kernels.DykstraLaud):
        limits = (
            Limit(k1 / 2, 2.0, -1.5, k2 / 3),
            Limit(k1**2 / 3, 2.0, -1.5, 8 * k1**2 * k2 / 15),
            Limit(k1**2 / 12, 2.0, -1.5, k1**2 * k2 / 30),
        )
    elif isinstance(kernel, kernels.Exponential):
        root_scale = math.sqrt(model.kernel.scale)
        limits = (Limit(k1 / root_scale, 0.5, -0.25, (2 - math.sqrt(2)) * k2 / root_scale), None, None)
    else:
        area, squared_area, squared_autocorrelation = _stationary_constants(kernel)
        spread = k4 * squared_area**2 + 2 * k2**2 * squared_autocorrelation
        from_level = 4 * k1 * k3 * area**2 * squared_area + 4 * k1**2 * k2 * area**4
        limits = (
            Limit(k1 * area, 1.0, -0.5, k2 * area**2),
            Limit(k2 * squared_area + (k1 * area) ** 2, 0.0, 0.5, spread + from_level),
            Limit(k2 * squared_area, 0.0, 0.5, spread),
        )
    return limits[FUNCTIONALS.index(functional)]


def printed_limit(model: Any, functional: str = "cumulative_hazard") -> Limit | None:
    """The slides' linear CLTs 1 to 3 with their misprints, or None where they print no formula.

    The slides have unit mass and scale. Here Km carries the mass and time runs in units of the scale, as in `limit`.
    """
    require_functional(functional)
    k1, k2, _, _ = _jump_moments(model)
    kernel: Any = model.kernel
    if functional != "cumulative_hazard" or isinstance(kernel, kernels.Rectangular):
        return None
    if isinstance(kernel, kernels.DykstraLaud):
        return Limit(1 / (2 * k1), 2.0, -1.5, k2 / 3)
    if isinstance(kernel, kernels.OrnsteinUhlenbeck):
        return Limit(math.sqrt(2 / model.kernel.kappa * k1), 0.5, -0.5, 2 * k1)
    return Limit(1 / (k1 * math.sqrt(kernel.scale)), 0.5, -0.5, (2 - math.sqrt(2)) * k2 / kernel.scale)


def quadratic_remainder(model: Any) -> tuple[float, float]:
    """The prior mean and variance of Q, which is skewed and takes the place of a Gaussian limit.

    Under the exponential kernel with scale s, T M - K1^2 log(1 + T/s) / (4 s) -> Q, and with V, Q - K1^2 / s.
    """
    k1, k2, k3, k4 = _jump_moments(model)
    scale = getattr(model.kernel, "scale", None)
    if scale is None:
        raise InputError("only the exponential kernel has this remainder; see limit")
    return k2 / (4 * scale), (math.log(2) * k1**2 * k2 + k1 * k3 / 4 + (k4 + k2**2) / 16) / scale**2


def _jump_moments(model: Any) -> list[float]:
    require_known(model)
    return [float(model.measure.moment(order)) for order in (1, 2, 3, 4)]


def _stationary_constants(kernel: Any) -> tuple[float, float, float]:
    """For k(t, x) = f(t - x): the integrals of f, of f^2, and of the square of f's autocorrelation."""
    if isinstance(kernel, kernels.Rectangular):
        width = 2 * given("tau", kernel.tau)
        return width, width, 2 * width**3 / 3
    return math.sqrt(2 / kernel.kappa), 1.0, 1 / kernel.kappa
