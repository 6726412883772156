"""The jumps of H between event times, with intensity c dL0 exp(-b v) / m(v) dv, where b = c + R.

On a block of pieces over which b <= top, they are the sum of three independent parts:

    exp(-top v) / v                          a gamma process;
    [exp(-b v) - exp(-top v)] / v            finitely many Exponential(r) jumps, with r log-uniform on (b, top);
    exp(-b v) [1 / (1 - exp(-v)) - 1 / v]    finitely many more, for the beta family only.

The finite parts are drawn by thinning. The gamma process is halved by beta variates down a tree whose nodes name
their own random streams, and broken like a stick at the leaves. So a path does not depend on where it is read.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.neutral.pieces import Pieces, Stops
from bnpsim.numerics import streams
from bnpsim.numerics.jit import callee, compiled, inlined

# Branches of a draw's key. The fixed jumps take 0, and block k takes _FIRST_BLOCK + k.
_TOTALS, _FINITE, _FIRST_BLOCK = 1, 2, 3
_LEAF_SHAPE = 0.25
# Adding this share of a number to it changes nothing.
_NEGLIGIBLE = 2.0**-54


class Bounds(NamedTuple):
    """What thinning needs. By piece: its block, the least b, the shape before it in its block, the mass of
    proposals up to its start, and the share of its own that are of the first kind. By block: top, and the shape."""

    block: Ints
    least: Floats
    shape_before: Floats
    mass_before: Floats
    first_share: Floats
    top: Floats
    block_shape: Floats


@compiled
def diffuse_paths(keys: Keys, pieces: Pieces, risk: Floats, stops: Stops, beta_family: bool, bounded: bool) -> Floats:
    """The sum of the jumps v, or of 1 - exp(-v) if `bounded`, up to each stop, as (draw, stop).

    `risk` has R by cell: one row for every draw, or one for each.
    """
    size = len(pieces.shape) + 1
    room = np.zeros((6, size))
    bounds = Bounds(np.zeros(size, np.int64), room[0], room[1], room[2], room[3], room[4], room[5])
    paths = np.empty((len(keys), len(stops.level)))
    stream, position = np.empty(1, np.uint64), np.empty(len(stops.level))
    for draw in range(len(keys)):
        row = min(draw, len(risk) - 1)
        if row == draw:
            _bound(pieces, risk[row], beta_family, bounds)
            for stop, piece in enumerate(stops.piece):
                share = (bounds.shape_before[piece] + stops.shape[stop]) / bounds.block_shape[bounds.block[piece]]
                position[stop] = share if share > 0 else 0.0
        _gamma_part(stream, keys[draw], bounds, stops, position, bounded, paths[draw])
        _add_finite_part(stream, keys[draw], pieces, risk[row], bounds, stops, bounded, paths[draw])
    return paths


@inlined
def size_of(jump: float, bounded: bool) -> float:
    """A jump of -log S, or if `bounded` the jump of the integrated hazard that goes with it."""
    return -math.expm1(-jump) if bounded else jump


@callee
def _bound(pieces: Pieces, risk: Floats, beta_family: bool, bounds: Bounds) -> None:
    """Group the pieces into blocks that each expect about one jump of the first finite kind."""
    block, next_break = -1, pieces.horizon
    most_shape = log_least = 0.0
    for piece in range(len(pieces.shape)):
        fewest, most = np.inf, 0.0
        for weight in risk[pieces.first_cell[piece] : pieces.last_cell[piece] + 1]:
            fewest, most = min(fewest, weight), max(most, weight)
        low_c, high_c = _range_of_c(pieces, piece)
        bounds.least[piece] = low_c + fewest
        shape = high_c * (pieces.levels[piece + 1] - pieces.levels[piece])
        own_log = shape * math.log(low_c + fewest)
        top = max(high_c + most, bounds.top[max(block, 0)])
        at_break = pieces.levels[piece] >= next_break
        if block < 0 or at_break or (most_shape + shape) * math.log(top) - log_least - own_log > 1:
            block, top, most_shape, log_least = block + 1, high_c + most, 0.0, 0.0
            bounds.block_shape[block] = 0.0
            next_break *= 2 if at_break else 1
        most_shape, log_least = most_shape + shape, log_least + own_log
        bounds.block[piece], bounds.top[block], bounds.shape_before[piece] = block, top, bounds.block_shape[block]
        bounds.block_shape[block] += pieces.shape[piece]
        # The largest c / b, until the next loop has used it.
        bounds.first_share[piece] = high_c / (high_c + fewest) if beta_family else 0.0
    for piece in range(len(pieces.shape)):
        spread = math.log(bounds.top[bounds.block[piece]]) - math.log(bounds.least[piece])
        first_kind = _range_of_c(pieces, piece)[1] * spread
        rate = first_kind + bounds.first_share[piece]
        bounds.first_share[piece] = first_kind / rate if rate > 0 else 0.0
        bounds.mass_before[piece + 1] = bounds.mass_before[piece] + rate * (
            pieces.levels[piece + 1] - pieces.levels[piece]
        )


@inlined
def _range_of_c(pieces: Pieces, piece: int) -> tuple[float, float]:
    start, end = pieces.log_c[piece], pieces.log_c[piece + 1]
    return math.exp(min(start, end)), math.exp(max(start, end))


@callee
def _last_below(values: Floats, low: int, high: int, target: float) -> int:
    """The last index from `low` to `high` whose value is below the target, or `low`."""
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if values[middle] < target else (low, middle - 1)
    return low


@callee
def _add_finite_part(
    stream: Keys,
    key: np.uint64,
    pieces: Pieces,
    risk: Floats,
    bounds: Bounds,
    stops: Stops,
    bounded: bool,
    path: Floats,
) -> None:
    streams.reopen(stream, key, _FINITE)
    last_piece = stops.piece[-1]
    piece = stop = 0
    total, mass = 0.0, streams.exponential(stream)
    while mass < bounds.mass_before[last_piece + 1] and stop < len(path):
        piece = _last_below(bounds.mass_before, piece, last_piece, mass)
        piece_mass = bounds.mass_before[piece + 1] - bounds.mass_before[piece]
        width = pieces.levels[piece + 1] - pieces.levels[piece]
        share = (mass - bounds.mass_before[piece]) / piece_mass
        level = pieces.levels[piece] + share * width
        while stop < len(path) and stops.level[stop] < level:
            path[stop] += total
            stop += 1
        c = math.exp(pieces.log_c[piece] + share * (pieces.log_c[piece + 1] - pieces.log_c[piece]))
        cell = _last_below(pieces.cell_levels, pieces.first_cell[piece] - 1, pieces.last_cell[piece] - 1, level) + 1
        b = c + risk[cell]
        # Each kind keeps a proposal with the ratio of its intensity to that of its proposals.
        threshold = streams.uniform(stream) * piece_mass / width
        first_rate = bounds.first_share[piece] * piece_mass / width
        if threshold < first_rate:
            top = bounds.top[bounds.block[piece]]
            spread = math.log(top) - math.log(b)
            if threshold < c * spread:
                total += size_of(streams.exponential(stream) * math.exp(threshold / c) / top, bounded)
        else:
            jump = streams.exponential(stream) / b
            excess = 0.5 + jump / 12 if jump < 1e-4 else -1 / math.expm1(-jump) - 1 / jump
            if threshold - first_rate < excess * c / b:
                total += size_of(jump, bounded)
        mass += streams.exponential(stream)
    for rest in range(stop, len(path)):
        path[rest] += total


@callee
def _gamma_part(
    stream: Keys, key: np.uint64, bounds: Bounds, stops: Stops, position: Floats, bounded: bool, path: Floats
) -> None:
    """`position` is each stop's share of its block's shape."""
    streams.reopen(stream, key, _TOTALS)
    first, before = 0, 0.0
    for block in range(bounds.block[stops.piece[-1]] + 1):
        shape, end = bounds.block_shape[block], first
        mass = streams.gamma(stream, shape) / bounds.top[block] if shape > 0 else 0.0
        while end < len(path) and bounds.block[stops.piece[end]] == block:
            end += 1
        if end == first and not bounded:
            before += mass
            continue
        resume = stream[0]
        streams.reopen(stream, key, _FIRST_BLOCK + block)
        before = _read_block(stream, stream[0], shape, mass, before, position[first:end], bounded, path[first:end])
        stream[0], first = resume, end


@callee
def _read_block(
    stream: Keys,
    key: np.uint64,
    shape: float,
    mass: float,
    before: float,
    position: Floats,
    bounded: bool,
    path: Floats,
) -> float:
    """Fill `path` for one block, and return the value at its end.

    Only the leaves with a stop in them are opened, unless `bounded`, which needs the size of every jump.
    """
    depth = 0
    while shape > _LEAF_SHAPE * 2.0**depth:
        depth += 1
    leaves = 1 << depth
    leaf, first, reached = -1, 0, before
    while leaf + 1 < leaves if bounded else first < len(path):
        leaf = leaf + 1 if bounded else min(int(position[first] * leaves), leaves - 1)
        end = first
        while end < len(path) and min(int(position[end] * leaves), leaves - 1) == leaf:
            end += 1
        low, high, rest = _descend(stream, key, shape, mass, before, leaf, depth)
        if bounded:
            low, high = reached, np.inf
        streams.reopen(stream, key, leaves + leaf)
        for stop in range(first, end):
            path[stop] = low
        reached = low
        # The first stop inside the leaf has the least value, so it is the last that can still change.
        watched = first
        while watched < end and position[watched] * leaves == leaf:
            watched += 1
        unsettled = end
        while rest > _NEGLIGIBLE * (path[watched] if watched < end else reached):
            while unsettled > watched and rest <= _NEGLIGIBLE * path[unsettled - 1]:
                unsettled -= 1
            kept = math.exp(-streams.exponential(stream) * leaves / shape)
            jump, place = size_of(rest * (1 - kept), bounded), streams.uniform(stream)
            for stop in range(watched, unsettled):
                path[stop] += jump if place <= position[stop] * leaves - leaf else 0.0
            rest, reached = rest * kept, reached + jump
        for stop in range(first, end):
            path[stop] = min(path[stop], high)
        first = end
    return reached if bounded else before + mass


@callee
def _descend(
    stream: Keys, key: np.uint64, shape: float, mass: float, low: float, leaf: int, depth: int
) -> tuple[float, float, float]:
    """The path's values at the two ends of a leaf, and the leaf's mass, which their difference may round away."""
    high, node = low + mass, 1
    for height in range(depth - 1, -1, -1):
        shape /= 2
        streams.reopen(stream, key, node)
        left, right = _halve(stream, shape)
        middle, side = min(low + mass * left, high), (leaf >> height) & 1
        low, high, mass = (middle, high, mass * right) if side else (low, middle, mass * left)
        node = 2 * node + side
    return low, high, mass


@callee
def _halve(stream: Keys, shape: float) -> tuple[float, float]:
    """A Beta(shape, shape) variate and its complement, each to full precision. Small shapes take Johnk's method."""
    while True:
        if shape >= 1:
            left, right = streams.gamma(stream, shape), streams.gamma(stream, shape)
        else:
            left, right = math.exp(-streams.exponential(stream) / shape), math.exp(-streams.exponential(stream) / shape)
        if shape >= 1 or 0 < left + right <= 1:
            return left / (left + right), right / (left + right)
