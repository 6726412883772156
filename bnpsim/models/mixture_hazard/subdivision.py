"""Cutting a range until a positive function is nearly constant on each piece."""

from collections.abc import Callable

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError

_MOST_PIECES = 4_000_000
_MOST_PARTS = 16


def subdivide(edges: Floats, function: Callable[[Floats], Floats], tolerance: float) -> Floats:
    """More edges, so that log(function) moves by at most `tolerance` on a piece, or the piece pins down a jump."""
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
