"""Cutting a range until a positive function is nearly constant on each piece."""

from collections.abc import Callable

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError

_MOST_PIECES = 4_000_000
_MOST_PARTS = 16


def subdivide_through(turns: Floats, edges: Floats, function: Callable[[Floats], Floats], tolerance: float) -> Floats:
    """`subdivide`, for a function that is monotone between these points, so that no narrow bump is passed over."""
    turns = turns[(edges[0] < turns) & (turns < edges[-1])]
    at_turns = np.log(function(turns))
    while True:
        edges = subdivide(edges, function, tolerance)
        piece, at_middles = np.searchsorted(edges, turns) - 1, np.log(function((edges[:-1] + edges[1:]) / 2))
        errors = np.abs(at_turns - at_middles[piece]) * (turns < edges[piece + 1])
        missed = np.flatnonzero(errors > tolerance)
        if not len(missed):
            return edges
        worst_first = missed[np.argsort(-errors[missed])]
        edges = np.union1d(edges, turns[worst_first[np.unique(piece[worst_first], return_index=True)[1]]])


def subdivide(edges: Floats, function: Callable[[Floats], Floats], tolerance: float) -> Floats:
    """More edges, so that log(function) moves by at most `tolerance` on a piece, or the piece pins down a jump.

    A piece is judged by its ends and its middle.
    """
    narrowest = 1e-13 * np.abs(edges).max()
    while True:
        widths = np.diff(edges)
        # Just inside the range, since a function may be 0 or infinite at its very ends.
        inside = np.clip(edges, edges[0] + 1e-6 * widths[0], edges[-1] - 1e-6 * widths[-1])
        ends, middles = np.log(function(inside)), np.log(function(edges[:-1] + widths / 2))
        change = np.abs(middles - ends[:-1]) + np.abs(ends[1:] - middles)
        parts = np.where(widths > narrowest, np.clip(np.ceil(change / tolerance), 1, _MOST_PARTS), 1).astype(int)
        if parts.sum() == len(widths):
            return edges
        if parts.sum() > _MOST_PIECES:
            raise InputError(f"gamma(x) varies too much to follow with {_MOST_PIECES:,} pieces")
        within = np.arange(parts.sum()) - np.repeat(np.cumsum(parts) - parts, parts)
        edges = np.append(np.repeat(edges[:-1], parts) + within * np.repeat(widths / parts, parts), edges[-1])
