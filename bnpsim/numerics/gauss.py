"""Gauss's rule with two points."""

import math

from bnpsim.numerics.jit import inlined


@inlined
def two_points(variance: float, third_moment: float) -> tuple[float, float]:
    """The midpoint of the two, and half the gap between them, for a mean of 0. The gap is NaN if there are none.

    The lower point has the share (1 + midpoint / half gap) / 2 of the weight.
    """
    midpoint = third_moment / (2 * variance)
    return midpoint, math.sqrt(midpoint**2 + variance) if variance > 0 else math.nan
