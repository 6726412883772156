"""The jumps of H at fixed times.

Where subjects of weights a_i die together, and b is c plus the weight of those who outlive them, the jump has density
proportional to exp(-b v) prod(1 - exp(-a_i v)) / m(v). The integral of that is their factor in the likelihood.
"""

import math

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.neutral.diffuse import size_of
from bnpsim.numerics import elementary, streams
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.numerics.side_by_side import add_exponentials

_BRANCH = 0
_DRAWS_AT_ONCE = 256
_FEW_TIES = 16


@compiled
def beta_jumps(keys: Keys, dying: Floats, surviving: Floats, counts: Ints, bounded: bool) -> Floats:
    """The sums of the first `counts` jumps, as (draw, count), where jump j multiplies S by Beta(surviving, dying).

    This is the beta family with unit weights.
    """
    paths = np.empty((len(keys), len(counts)))
    for first in range(0, len(keys), _DRAWS_AT_ONCE):
        # Draws go side by side, each with its own stream, so that the usual case runs on vector registers.
        size = min(_DRAWS_AT_ONCE, len(keys) - first)
        states, totals, work, done = np.empty(size, np.uint64), np.zeros(size), np.zeros((2, size)), 0
        for draw in range(size):
            streams.reopen(states[draw:], keys[first + draw], _BRANCH)
        for stop in range(len(counts)):
            _add_beta_jumps(states, surviving[done : counts[stop]], dying[done : counts[stop]], bounded, totals, work)
            for draw in range(size):
                paths[first + draw, stop] = totals[draw]
            done = counts[stop]
    return paths


@callee
def _draw_beta_jump(states: Keys, surviving: float, dying: float, jumps: Floats, work: Floats) -> None:
    """Add one jump to each of `jumps`."""
    if dying > _FEW_TIES or dying % 1 or surviving == 0:
        for draw in range(len(states)):
            jumps[draw] += _minus_log_beta(states[draw:], surviving, dying)
        return
    # Beta(b, d) is the product of Beta(b + j, 1) over j < d.
    for death in range(int(dying)):
        add_exponentials(states, 1 / (surviving + death), jumps, work)


@callee
def _add_beta_jumps(
    states: Keys, surviving: Floats, dying: Floats, bounded: bool, totals: Floats, work: Floats
) -> None:
    one = work[0]
    for index in range(len(dying)):
        _draw_beta_jump(states, surviving[index], dying[index], one if bounded else totals, work[1])
        for draw in range(len(states) if bounded else 0):
            totals[draw], one[draw] = totals[draw] + size_of(one[draw], True), 0.0


@callee
def _minus_log_beta(stream: Keys, surviving: float, dying: float) -> float:
    if surviving == 0 or dying == 0:
        return 0.0 if dying == 0 else np.inf
    if min(surviving, dying) >= 1:
        return math.log1p(streams.gamma(stream, dying) / streams.gamma(stream, surviving))
    log_odds = streams.log_gamma(stream, dying) - streams.log_gamma(stream, surviving)
    return max(log_odds, 0.0) + math.log1p(math.exp(-abs(log_odds)))


@compiled
def weighted_jumps(
    keys: Keys, weights: Floats, first: Ints, deaths: Ints, b: Floats, counts: Ints, beta_family: bool, bounded: bool
) -> Floats:
    """As `beta_jumps`, where jump j is that of deaths[j] subjects from first[j] on.

    `weights` and `b` have a row for each draw. For unit weights, b has a single row and `weights` has none.
    """
    paths, stream, unit = np.empty((len(keys), len(counts))), np.empty(1, np.uint64), np.ones(1)
    for draw in range(len(keys)):
        streams.reopen(stream, keys[draw], _BRANCH)
        own, rates = weights[draw] if len(weights) else unit, b[min(draw, len(b) - 1)]
        _sum_weighted_jumps(stream, own, first, deaths, rates, counts, beta_family, bounded, paths[draw])
    return paths


@callee
def _sum_weighted_jumps(
    stream: Keys,
    weights: Floats,
    first: Ints,
    deaths: Ints,
    b: Floats,
    counts: Ints,
    beta_family: bool,
    bounded: bool,
    path: Floats,
) -> None:
    total, done, shared = 0.0, 0, len(weights) == 1
    for stop in range(len(counts)):
        for index in range(np.uint64(done), np.uint64(counts[stop])):
            start, size, copies = (0, 1, deaths[index]) if shared else (first[index], deaths[index], 1)
            total += size_of(_jump(stream, weights[start : start + size], copies, b[index], beta_family), bounded)
        path[stop], done = total, counts[stop]


@inlined
def _jump(stream: Keys, weights: Floats, copies: int, b: float, beta_family: bool) -> float:
    """Each weight stands for `copies` subjects. A small jump is nearly Gamma(deaths, b), which is then the proposal."""
    deaths, extra, total = len(weights) * copies, 1.0 if beta_family else 0.0, 0.0
    for weight in weights:
        total += weight * copies
    if (total + extra) * deaths > b / 2:
        return _large_jump(stream, weights, copies, total, b, beta_family)
    while True:
        jump = (streams.exponential(stream) if deaths == 1 else streams.gamma(stream, deaths)) / (b - extra)
        threshold = streams.uniform(stream)
        if threshold < 1 - (total + extra) * jump / 2:
            return jump
        log_ratio = math.log(jump / math.expm1(jump)) if beta_family else 0.0
        for weight in weights:
            log_ratio += copies * math.log(-math.expm1(-weight * jump) / (weight * jump))
        if math.log(threshold) < log_ratio:
            return jump


@callee
def _large_jump(stream: Keys, weights: Floats, copies: int, total: float, b: float, beta_family: bool) -> float:
    """Rejection from the tangent to log prod(1 - exp(-a_i v)), which is concave in log v, at any point v0."""
    v0, power = tangent(weights, copies, total, b, beta_family)
    while True:
        shape = power + 1 if beta_family and streams.uniform(stream) * (power + b) < power else power
        log_jump = streams.log_gamma(stream, shape) - math.log(b)
        if log_jump < -700:
            continue
        jump, log_ratio = math.exp(log_jump), 0.0
        for index in range(len(weights)):
            ratio = elementary.expm1(-weights[index] * jump) / elementary.expm1(-weights[index] * v0)
            log_ratio = elementary.accumulate(log_ratio, elementary.log(ratio))
        log_ratio = copies * log_ratio + power * (math.log(v0) - log_jump)
        if beta_family:
            log_ratio -= math.log(-math.expm1(-jump) * (1 + 1 / jump))
        if -streams.exponential(stream) < log_ratio:
            return jump


@callee
def tangent(weights: Floats, copies: int, total: float, b: float, beta_family: bool) -> tuple[float, float]:
    """The v0 that makes the envelope tightest, roughly, and the slope p of the tangent there."""
    deaths = len(weights) * copies
    low, high = -math.log(b + total) - 3, math.log(deaths + 1) - math.log(b)
    while True:
        found = (high - low) * math.sqrt(deaths) < 0.1
        log_v0 = low if found else (low + high) / 2
        v0, power = math.exp(log_v0), 0.0
        for index in range(len(weights)):
            exposure = min(weights[index] * v0, 700.0)
            power = elementary.accumulate(power, exposure / elementary.expm1(exposure))
        power = max(copies * power, 1e-150)
        if found:
            return v0, power
        # log(p + 0.56) is close to digamma(p + 1).
        best = math.log(power + 0.56) - (b / (b + power) if beta_family else 1.0) / power
        low, high = (log_v0, high) if math.log(b) + log_v0 < best else (low, log_v0)
