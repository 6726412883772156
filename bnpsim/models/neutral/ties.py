"""The integral over v > 0 of exp(-b v) prod(1 - exp(-a_i v)) / m(v): the likelihood's factor for tied events.

Expanding the product cancels catastrophically, so it is a short series where the risk set is large, and otherwise
the trapezoid rule in log v, which converges exponentially. Both are good to about ten digits.
"""

import math

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.models.neutral.jumps import tangent
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import callee, compiled, inlined

# Nodes are taken this many at a time, to fill vector registers. The work array has shape (3, NODES).
NODES = 16
_FALL = 30.0
_SAFE_PRODUCT = 128
# Past this, 1 - exp(-x) rounds to 1.
_CERTAIN = 38.0


@callee
def log_tie_integral(weights: Floats, log_weights: Floats, b: float, beta_family: bool, work: Floats) -> float:
    deaths, total, log_product = len(weights), 0.0, 0.0
    for index in range(deaths):
        total = elementary.accumulate(total, weights[index])
        log_product = elementary.accumulate(log_product, log_weights[index])
    rate = b + (total - beta_family) / 2
    series = _series(weights, rate, beta_family) if rate > 0 else 0.0
    if series > 0:
        return log_product + math.lgamma(deaths) - deaths * math.log(rate) + math.log(series)
    return _trapezoid(weights, log_weights, total, b, beta_family, work)


@inlined
def _series(weights: Floats, rate: float, beta_family: bool) -> float:
    """The mean over v ~ Gamma(deaths, rate) of prod sinh(a_i v / 2) / (a_i v / 2), or 0 unless every a_i v is small.

    The beta family's m(v) divides by one more such factor, of weight 1.
    """
    deaths = len(weights)
    large_v = (deaths + 12) / rate
    p2 = p4 = p6 = p8 = 0.0
    for index in range(deaths):
        square = (weights[index] * large_v) ** 2
        p2, p4 = elementary.accumulate(p2, square), elementary.accumulate(p4, square**2)
        p6, p8 = elementary.accumulate(p6, square**3), elementary.accumulate(p8, square**4)
    unit = large_v**2 if beta_family else 0.0
    if not (p2 < 24 and p8 + unit**4 < 0.01):
        return 0.0
    # The logarithm's coefficients of (v / large_v)^2k, times k, which give the product's by a recurrence.
    c1, c2, c3, c4 = (p2 - unit) / 24, (unit**2 - p4) / 1440, (p6 - unit**3) / 60480, (unit**4 - p8) / 2419200
    e1, e2, e3, e4 = 1.0, 0.0, 0.0, 0.0
    total = moment = 1.0
    for order in range(1, 40):
        e1, e2, e3, e4 = (c1 * e1 + c2 * e2 + c3 * e3 + c4 * e4) / order, e1, e2, e3
        moment *= (deaths + 2 * order - 2) * (deaths + 2 * order - 1) / (deaths + 12) ** 2
        total += e1 * moment
        if order >= 4 and (abs(e1) + abs(e2)) * moment < 1e-11:
            break
    return total


@callee
def _trapezoid(weights: Floats, log_weights: Floats, total: float, b: float, beta_family: bool, work: Floats) -> float:
    deaths = len(weights)
    # The mode is between deaths / (b + total / 2) and (deaths + 1) / b.
    mode, slope = (deaths / (b + total / 2), float(deaths)) if total < b else tangent(weights, 1, total, b, beta_family)
    # The curvature in log v is at most about `deaths`, and far less where nearly everybody at risk dies.
    curvature = min(deaths, (slope + 6 * math.log(deaths)) * (2 + math.log(deaths)))
    start, step = math.log(mode), 0.75 / math.sqrt(curvature + 6)
    peak, area, values = -np.inf, 0.0, work[0]
    for direction in (1, -1):
        first = start - (step if direction < 0 else 0.0)
        while True:
            _log_integrand(weights, log_weights, b, beta_family, first, direction * step, work)
            highest = peak
            for node in range(NODES):
                highest = max(highest, values[node])
            area, peak = area * math.exp(peak - highest), highest
            for node in range(len(values)):
                area = elementary.accumulate(area, elementary.exp(values[node] - peak))
            if not values[NODES - 1] > peak - _FALL:
                break
            first += direction * step * NODES
    return peak + math.log(area * step)


@callee
def _log_integrand(
    weights: Floats, log_weights: Floats, b: float, beta_family: bool, first: float, step: float, work: Floats
) -> None:
    """Put the logarithm of the integrand in log v, at first, first + step and so on, in work[0]."""
    values, v, product = work[0], work[1], work[2]
    log_middle = first + step * NODES / 2
    middle = elementary.exp(log_middle)
    for node in range(len(v)):
        v[node] = elementary.exp(first + step * np.int32(node))
        values[node] = -b * v[node]
    # Each factor is divided by its rough size, so that many can share one logarithm.
    log_sizes, least_v = 0.0, min(v[0], v[-1])
    for start in range(0, len(weights), _SAFE_PRODUCT):
        for node in range(len(v)):
            product[node] = 1.0
        if beta_family and start == 0:
            for node in range(len(v)):
                product[node] = -v[node] / (max(middle, 1.0) * elementary.expm1(-v[node]))
            log_sizes += max(log_middle, 0.0)
        for index in range(start, min(start + _SAFE_PRODUCT, len(weights))):
            weight = weights[index]
            if weight * least_v > _CERTAIN:
                continue
            scale = -1 / min(1.0, weight * middle)
            log_sizes += min(0.0, log_weights[index] + log_middle)
            for node in range(len(v)):
                product[node] *= scale * elementary.expm1(-weight * v[node])
        for node in range(len(v)):
            values[node] += elementary.log(product[node])
    for node in range(len(v)):
        values[node] += log_sizes


@compiled
def log_tie_integrals(weights: Floats, first: Ints, deaths: Ints, b: Floats, beta_family: bool) -> Floats:
    """For each group of deaths[j] subjects from first[j] on."""
    integrals, log_weights, work = np.empty(len(b)), np.log(weights), np.empty((3, NODES))
    for group in range(len(b)):
        members = slice(first[group], first[group] + deaths[group])
        integrals[group] = log_tie_integral(weights[members], log_weights[members], b[group], beta_family, work)
    return integrals


def log_unit_tie_integrals(deaths: Ints, b: Floats) -> Floats:
    """For the gamma process and unit weights."""
    return log_tie_integrals(np.ones(deaths.max(initial=0)), np.zeros_like(deaths), deaths, b, False)
