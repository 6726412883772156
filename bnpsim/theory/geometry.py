"""For each built-in kernel: the mean and covariance of h per unit K1 and K2, and where its integrands bend."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bnpsim import kernels
from bnpsim.arrays import Floats
from bnpsim.errors import InputError


@dataclass(frozen=True)
class Geometry:
    """Between `kinks`, and between `lags` from another variable, every integrand up to a horizon is smooth."""

    mean: Callable[[Floats], Floats]  # int k(t, x) lambda(dx)
    covariance: Callable[[Floats, Floats], Floats]  # int k(s, x) k(t, x) lambda(dx)
    kinks: Floats  # increasing, from 0 to the last location that matters
    lags: Floats
    reach: float = math.inf  # further than this from both 0 and the horizon, every integrand is constant


def require_known(model: Any) -> None:
    """Refuse a model that the formulas do not describe."""
    if type(getattr(model, "kernel", None)) not in _GEOMETRIES:
        raise InputError("the exact theory needs a mixture hazard with one of the four built-in kernels")
    if model.measure is None or None in vars(model.kernel).values():
        raise InputError("the exact theory needs every parameter of the kernel and the measure to be given")
    if not (isinstance(model.measure.gamma, Real) and isinstance(model.measure.mass, Real)):
        raise InputError("the exact theory needs a measure whose gamma and mass are fixed numbers")


def geometry(model: Any, horizon: float) -> Geometry:
    require_known(model)
    return _GEOMETRIES[type(model.kernel)](model.kernel, horizon)


def _dykstra_laud(kernel: Any, horizon: float) -> Geometry:
    return Geometry(lambda t: t, np.minimum, np.array([0, horizon]), np.zeros(1))


def _rectangular(kernel: Any, horizon: float) -> Geometry:
    tau = kernel.tau

    def overlap(s: Floats, t: Floats) -> Floats:
        return np.maximum(np.minimum(2 * tau - abs(t - s), np.minimum(s, t) + tau), 0)

    lags = tau * np.arange(-3, 4)
    return Geometry(lambda t: overlap(t, t), overlap, _near_both_ends(lags, horizon, horizon + tau), lags, lags[-1])


def _ornstein_uhlenbeck(kernel: Any, horizon: float) -> Geometry:
    kappa = kernel.kappa
    doublings = 2.0 ** np.arange(-1, 7) / kappa
    lags = np.concatenate([-doublings, [0], doublings])
    return Geometry(
        lambda t: -math.sqrt(2 / kappa) * np.expm1(-kappa * t),
        lambda s, t: -np.exp(-kappa * abs(t - s)) * np.expm1(-2 * kappa * np.minimum(s, t)),
        _near_both_ends(lags, horizon, horizon),
        lags,
        lags[-1],
    )


def _exponential(kernel: Any, horizon: float) -> Geometry:
    scale = kernel.scale
    # Locations past x still give the share sqrt(T / x) of E H(T), so go 2^100 times further than T.
    doublings = 2.0 ** np.arange(-7, math.log2(1 + horizon / scale) + 100)
    return Geometry(
        lambda t: (1 + t / scale) ** -0.5 / (2 * scale),
        lambda s, t: (1 + (s + t) / scale) ** -1.5 / (4 * scale**2),
        np.concatenate([[0], scale * doublings]),
        np.zeros(0),
    )


def _near_both_ends(lags: Floats, horizon: float, last: float) -> Floats:
    return np.unique(np.clip(np.concatenate([lags, horizon + lags]), 0, last))


_GEOMETRIES: dict[type, Callable[[Any, float], Geometry]] = {
    kernels.DykstraLaud: _dykstra_laud,
    kernels.Rectangular: _rectangular,
    kernels.OrnsteinUhlenbeck: _ornstein_uhlenbeck,
    kernels.Exponential: _exponential,
}
