"""Prior moments of H(T), of the path-second moment M = (1/T) int h^2, and of the path-variance V = M - (H/T)^2.

Km is the m-th moment of the jump intensity, mass included, and W(x) = int_0^T k(t, x) dt. The integrals use
Gauss-Legendre panels on which the integrand is smooth. Unlike the closed forms, they do not cancel at small T.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnpsim.arrays import Floats
from bnpsim.errors import InputError, require_count, require_positive
from bnpsim.posterior import as_times
from bnpsim.theory.geometry import Geometry, geometry

FUNCTIONALS = ("cumulative_hazard", "path_second_moment", "path_variance")
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_MOST_CANCELLATION = 1e11


def require_functional(functional: str) -> None:
    if functional not in FUNCTIONALS:
        raise InputError(f"functional must be one of {', '.join(FUNCTIONALS)}, not {functional!r}")


def mean_hazard(model: Any, times: ArrayLike) -> Floats:
    """E h(t)."""
    return geometry(model, 1.0).mean(as_times(times)) * model.measure.moment(1)


def cumulant(model: Any, order: int, horizon: float) -> float:
    """The cumulant of H(T) of order m: Km int W(x)^m lambda(dx)."""
    require_count("order", order, 8)
    x, base_weights = _locations(model, geometry(model, require_positive("horizon", horizon)), horizon)
    return float(model.measure.moment(order) * base_weights @ model.kernel.integral(horizon, x) ** order)


def mean(model: Any, functional: str, horizon: float) -> float:
    """E H, or E M = (1/T) int (E h)^2 + Var h, or E V = E M - E H^2 / T^2."""
    require_functional(functional)
    mean_total = cumulant(model, 1, horizon)
    if functional == "cumulative_hazard":
        return mean_total
    shape, k1, k2 = geometry(model, horizon), model.measure.moment(1), model.measure.moment(2)
    t, weights = _times(shape, horizon)
    second_moment = float(weights @ ((k1 * shape.mean(t)) ** 2 + k2 * shape.covariance(t, t))) / horizon
    if functional == "path_second_moment":
        return second_moment
    return _difference(second_moment, (mean_total**2 + cumulant(model, 2, horizon)) / horizon**2)


def variance(model: Any, functional: str, horizon: float) -> float:
    """Var H, Var M or Var V.

    T M is the quadratic form of mu with A(x, y) = int_0^T k(t, x) k(t, y) dt, and T V takes W(x) W(y) / T off A.
    With b(x) = K1 int A(x, y) lambda(dy), such a form has the variance

        int [K4 A(x, x)^2 + 4 K3 A(x, x) b(x) + 4 K2 b(x)^2] lambda(dx) + 2 K2^2 int int A^2 lambda lambda.
    """
    require_functional(functional)
    variance_total = cumulant(model, 2, horizon)
    if functional == "cumulative_hazard":
        return variance_total
    shape = geometry(model, horizon)
    k1, k2, k3, k4 = (model.measure.moment(order) for order in (1, 2, 3, 4))

    x, base_weights = _locations(model, shape, horizon)
    t, weights = _times_around(x, shape, horizon)
    kernel = model.kernel.value(t, x[:, None])
    diagonal = (weights * kernel**2).sum(axis=1)
    linear = (weights * kernel * k1 * shape.mean(t)).sum(axis=1)

    # The double integral of A^2 over locations is that of the squared covariance over times.
    s, outer_weights = _times(shape, horizon)
    t, weights = _times_around(s, shape, horizon)
    covariance = shape.covariance(s[:, None], t)
    pairs = float(outer_weights @ (weights * covariance**2).sum(axis=1))

    if functional == "path_variance":
        exposure = model.kernel.integral(horizon, x)
        diagonal -= exposure**2 / horizon
        linear -= exposure * cumulant(model, 1, horizon) / horizon
        cross = float(outer_weights @ (weights * covariance).sum(axis=1) ** 2)
        pairs = _difference(pairs + (variance_total / k2 / horizon) ** 2, 2 * cross / horizon)
    singles = base_weights @ (k4 * diagonal**2 + 4 * k3 * diagonal * linear + 4 * k2 * linear**2)
    return float(singles + 2 * k2**2 * pairs) / horizon**2


def _difference(total: float, part: float) -> float:
    if total > _MOST_CANCELLATION * (total - part):
        raise InputError("the horizon is too short for the path-variance's moments: the hazard is all but flat")
    return total - part


def _panels(edges: Floats) -> tuple[Floats, Floats]:
    """Nodes and weights between increasing edges, along the last axis."""
    half_widths = np.diff(edges)[..., None] / 2
    nodes = edges[..., :-1, None] + half_widths * (1 + _NODES)
    shape = (*edges.shape[:-1], -1)
    return nodes.reshape(shape), (half_widths * _WEIGHTS).reshape(shape)


def _outer_panels(edges: Floats, shape: Geometry, horizon: float) -> tuple[Floats, Floats]:
    """Where the integrand is constant, evaluate it early: near a huge x, the kernel's width is lost to rounding."""
    nodes, weights = _panels(edges)
    return np.where((shape.reach < nodes) & (nodes < horizon - shape.reach), shape.reach, nodes), weights


def _locations(model: Any, shape: Geometry, horizon: float) -> tuple[Floats, Floats]:
    x, weights = _outer_panels(shape.kinks, shape, horizon)
    return x, weights * model.kernel.base_density(x)


def _time_edges(shape: Geometry, horizon: float) -> Floats:
    return np.unique(np.minimum(shape.kinks, horizon))


def _times(shape: Geometry, horizon: float) -> tuple[Floats, Floats]:
    return _outer_panels(_time_edges(shape, horizon), shape, horizon)


def _times_around(centres: Floats, shape: Geometry, horizon: float) -> tuple[Floats, Floats]:
    """One row of nodes on [0, T] for each centre."""
    fixed = np.tile(_time_edges(shape, horizon), (len(centres), 1))
    moving = np.clip(centres[:, None] + shape.lags, 0, horizon)
    return _panels(np.sort(np.hstack([fixed, moving]), axis=1))
