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
from bnpsim.numerics.branches import select
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.numerics.search import count_below

# Branches of a draw's key. The fixed jumps take 0, and block k takes _FIRST_BLOCK + k.
_FINITE, _FIRST_BLOCK = 1, 2
_LEAF_SHAPE, _LARGEST_PADDED = 0.125, 4.0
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
    stream, work = np.empty(1, np.uint64), np.zeros((2, len(stops.level) + 1))
    for draw in range(len(keys)):
        row = min(draw, len(risk) - 1)
        if row == draw:
            _bound(pieces, risk[row], beta_family, bounds)
        _gamma_part(stream, keys[draw], bounds, stops, bounded, work, paths[draw])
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


@inlined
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
        piece = count_below(bounds.mass_before, piece + 1, last_piece + 1, mass) - 1
        piece_mass = bounds.mass_before[piece + 1] - bounds.mass_before[piece]
        width = pieces.levels[piece + 1] - pieces.levels[piece]
        share = (mass - bounds.mass_before[piece]) / piece_mass
        level = pieces.levels[piece] + share * width
        while stop < len(path) and stops.level[stop] < level:
            path[stop] += total
            stop += 1
        c = math.exp(pieces.log_c[piece] + share * (pieces.log_c[piece + 1] - pieces.log_c[piece]))
        cell = count_below(pieces.cell_levels, pieces.first_cell[piece], pieces.last_cell[piece], level)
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


@inlined
def _gamma_part(
    stream: Keys, key: np.uint64, bounds: Bounds, stops: Stops, bounded: bool, work: Floats, path: Floats
) -> None:
    position, values = work[0], work[1]
    first, before, last_block = 0, 0.0, bounds.block[stops.piece[-1]]
    for block in range(last_block + 1):
        shape = span = bounds.block_shape[block]
        # A small tree is made longer than its block, so that every shape in it is a power of two.
        if shape <= _LARGEST_PADDED:
            span = _LEAF_SHAPE / 2
            while span < shape:
                span *= 2
        count = 0
        while first + count < len(path) and bounds.block[stops.piece[first + count]] == block:
            position[count] = (bounds.shape_before[stops.piece[first + count]] + stops.shape[first + count]) / span
            count += 1
        position[count], reads = shape / span, count + (block < last_block)
        streams.reopen(stream, key, _FIRST_BLOCK + block)
        mass = streams.gamma(stream, span) / bounds.top[block]
        _read_tree(stream, stream[0], span, mass, before, position[:reads], bounded, values[:reads])
        for stop in range(count):
            path[first + stop] = values[stop]
        first, before = first + count, values[count]


@inlined
def _read_tree(
    stream: Keys, key: np.uint64, shape: float, mass: float, start: float, position: Floats, bounded: bool, path: Floats
) -> None:
    """Read a gamma process that rises from `start` by `mass`, at increasing positions from 0 to 1.

    Only the leaves with a position in them are opened, unless `bounded`, which needs the size of every jump.
    """
    depth = 0
    while shape > (1.0 if shape <= _LARGEST_PADDED else _LEAF_SHAPE) * (1 << depth):
        depth += 1
    leaves = 1 << depth
    width = 1 / leaves
    leaf, first, reached = -1, 0, start
    while first < len(path):
        leaf = leaf + 1 if bounded else int(position[first] * leaves)
        if leaf == leaves:
            path[first], leaf, first = reached if bounded else start + mass, leaf - 1, first + 1
            continue
        end = first
        while end < len(path) and int(position[end] * leaves) == leaf:
            end += 1
        low, high, rest = _descend(stream, key, shape, mass, start, leaf, depth)
        if bounded:
            low, high = reached, np.inf
        streams.reopen(stream, key, leaves + leaf)
        here, values = position[first:end], path[first:end]
        # The same call twice. Compiled with these constants, its loop calls nothing, and is a sixth quicker.
        if shape == 1 and not bounded:
            reached = _read_leaf(stream, 1.0, rest, low, 0, 1.0, here, False, values)
        else:
            reached = _read_leaf(stream, shape * width, rest, low, leaf, width, here, bounded, values)
        for stop in range(len(values)):
            values[stop] = min(values[stop], high)
        first = end


@inlined
def _read_leaf(
    stream: Keys,
    shape: float,
    rest: float,
    reached: float,
    leaf: int,
    width: float,
    position: Floats,
    bounded: bool,
    path: Floats,
) -> float:
    """Break the leaf's mass, `rest`, like a stick. The path rises from `reached`, and its end is returned."""
    for stop in range(len(path)):
        path[stop] = reached
    # Values rise along the leaf, so they settle from the last to the first. One at its very start cannot change.
    lowest, unsettled = 0, len(path)
    while lowest < len(path) and position[lowest] == leaf * width:
        lowest += 1
    while rest > _NEGLIGIBLE * (path[lowest] if lowest < len(path) else reached):
        while unsettled > lowest + 8 and rest <= _NEGLIGIBLE * path[unsettled - 1]:
            unsettled -= 1
        # Four at a time, to spread the loop's cost. Any that come after the last that counts change nothing.
        a, a_place, rest = _break_stick(stream, shape, rest, bounded, leaf, width)
        b, b_place, rest = _break_stick(stream, shape, rest, bounded, leaf, width)
        c, c_place, rest = _break_stick(stream, shape, rest, bounded, leaf, width)
        d, d_place, rest = _break_stick(stream, shape, rest, bounded, leaf, width)
        for stop in range(np.uint64(lowest), np.uint64(unsettled)):
            at = position[stop]
            value = path[stop] + select(a_place <= at, a, 0.0) + select(b_place <= at, b, 0.0)
            path[stop] = value + select(c_place <= at, c, 0.0) + select(d_place <= at, d, 0.0)
        reached = reached + a + b + c + d
    return reached


@inlined
def _break_stick(
    stream: Keys, shape: float, rest: float, bounded: bool, leaf: int, width: float
) -> tuple[float, float, float]:
    """The next jump of a leaf, its position, and the mass that is then left."""
    kept = _power_of_uniform(stream, shape)
    return size_of(rest * (1 - kept), bounded), (leaf + streams.uniform(stream)) * width, rest * kept


@inlined
def _descend(
    stream: Keys, key: np.uint64, shape: float, mass: float, low: float, leaf: int, depth: int
) -> tuple[float, float, float]:
    """The path's values at the two ends of a leaf, and the leaf's mass, which their difference may round away."""
    high, node = low + mass, 1
    for height in range(depth - 1, -1, -1):
        shape /= 2
        streams.reopen(stream, key, node)
        # Either way, left / (left + right) is Beta(shape, shape). Small shapes take Johnk's method.
        if shape > 1:
            left, right = streams.gamma(stream, shape), streams.gamma(stream, shape)
        else:
            left = right = 1.0
            while left + right > 1:
                left, right = _power_of_uniform(stream, shape), _power_of_uniform(stream, shape)
        mass /= left + right
        middle, side = min(low + mass * left, high), (leaf >> height) & 1
        low, high, mass = (middle, high, mass * right) if side else (low, middle, mass * left)
        node = 2 * node + side
    return low, high, mass


@inlined
def _power_of_uniform(stream: Keys, shape: float) -> float:
    """A Beta(shape, 1) variate. For a power of two, squaring is all that it takes."""
    value = streams.uniform(stream)
    while shape < 1:
        value, shape = value * value, 2 * shape
    return value if shape == 1 else math.exp(math.log(value) / shape)
