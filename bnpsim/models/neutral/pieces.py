"""The prior between events, laid out on the scale of the guess's cumulative hazard, whose values are "levels"."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from bnpsim.arrays import Floats, Ints
from bnpsim.errors import InputError
from bnpsim.numerics.halving import halve_until_linear

# A concentration is never let fall below this. Jumps are by then too large to tell from infinity.
SMALLEST_CONCENTRATION = 1e-300
# The error allowed in log c, where c is a user's function.
TOLERANCE = 1e-8
MAX_PIECES = 2_000_000

# Increasing levels, and log c at them. log c is linear in between.
Knots = tuple[Floats, Floats]


class Pieces(NamedTuple):
    """Piece k runs from levels[k] to levels[k + 1], and overlaps the cells from first_cell[k] to last_cell[k].

    Over it log c rises linearly from log_c[k] to log_c[k + 1], and c integrates to shape[k].
    The pieces up to `horizon`, or up to any doubling of it, are the same however many follow.
    """

    levels: Floats
    log_c: Floats
    shape: Floats
    first_cell: Ints
    last_cell: Ints
    cell_levels: Floats
    horizon: float


class Stops(NamedTuple):
    """Where a path is read: each level, its piece, and the integral of c from the start of that piece."""

    level: Floats
    piece: Ints
    shape: Floats


def power_of_two_above(level: float) -> float:
    return 2.0 ** math.ceil(math.log2(max(level, 1.0)))


def octaves(top: float) -> Floats:
    """0, 1, 2, 4 and so on to `top`, a power of two."""
    return np.append(0.0, 2.0 ** np.arange(round(math.log2(top)) + 1))


def tabulate(log_c: Callable[[Floats], Floats], top: float) -> Knots:
    edges = np.append(2.0 ** np.arange(-40, 0), octaves(top)[1:])
    levels = np.append((edges[:-1, None] * (1 + np.arange(64) / 64)).ravel(), top)
    knots = halve_until_linear(log_c, levels, TOLERANCE, MAX_PIECES)
    if knots is None:
        raise InputError(f"c changes too often to be followed with {MAX_PIECES:,} pieces; give a smoother function")
    return np.append(0.0, knots[0]), np.append(knots[1][0], knots[1])


def make_pieces(knots: Knots, cell_levels: Floats, at_risk: Ints, horizon: float) -> Pieces:
    """Cut wherever c or the number at risk has changed enough to make bounds on their sum wasteful."""
    size_class = np.floor(4 * np.log1p(at_risk))
    levels = np.union1d(knots[0], cell_levels[:-1][size_class[:-1] != size_class[1:]])
    log_c = np.interp(levels, *knots)
    waste = np.exp(np.maximum(log_c[:-1], log_c[1:])) * np.diff(levels) * np.abs(np.diff(log_c))
    if waste.max() > 1:
        parts = np.maximum(1, np.ceil(np.sqrt(waste)))
        if parts.sum() > MAX_PIECES:
            raise InputError("the prior is too concentrated to draw this far out; ask for earlier times, or lower c")
        cuts = [np.linspace(levels[k], levels[k + 1], int(parts[k]) + 1) for k in np.flatnonzero(parts > 1)]
        levels = np.union1d(levels, np.concatenate(cuts))
        log_c = np.interp(levels, *knots)
    shape = integrate_exponential(log_c[:-1], log_c[1:], np.diff(levels))
    first_cell, last_cell = np.searchsorted(cell_levels, levels[:-1], "right"), np.searchsorted(cell_levels, levels[1:])
    return Pieces(levels, log_c, shape, first_cell, last_cell, cell_levels, horizon)


def make_stops(pieces: Pieces, levels: Floats) -> Stops:
    piece = np.maximum(np.searchsorted(pieces.levels, levels) - 1, 0)
    log_c = np.interp(levels, pieces.levels, pieces.log_c)
    shape = integrate_exponential(pieces.log_c[piece], log_c, levels - pieces.levels[piece])
    return Stops(levels, piece, np.minimum(shape, pieces.shape[piece]))


def integrate_exponential(log_start: Floats, log_end: Floats, width: Floats) -> Floats:
    return width * np.exp(np.maximum(log_start, log_end)) * exprel(-np.abs(log_end - log_start))
