"""Following a function by linear interpolation."""

from collections.abc import Callable

import numpy as np

from bnpsim.arrays import Floats

NARROWEST = 1e-12


def halve_until_linear(
    function: Callable[[Floats], Floats], points: Floats, tolerance: float, most: int
) -> tuple[Floats, Floats] | None:
    """More points and the values at them, or None if that takes more than `most`. The points are positive and rise.

    An interval is halved until its chord is within the tolerance at its middle, or it pins a jump to twelve digits.
    """
    values = function(points)
    found = [(points, values)]
    open_intervals = np.array([points[:-1], points[1:], values[:-1], values[1:]])
    while open_intervals.size:
        left, right, at_left, at_right = open_intervals
        middle = (left + right) / 2
        at_middle = function(middle)
        rough = (np.abs(at_middle - (at_left + at_right) / 2) > tolerance) & (right - left > NARROWEST * right)
        found.append((middle[rough], at_middle[rough]))
        halves = np.array([[left, middle], [middle, right], [at_left, at_middle], [at_middle, at_right]])
        open_intervals = halves[..., rough].reshape(4, -1)
        if sum(len(part) for part, _ in found) > most:
            return None
    points, values = np.concatenate(found, axis=1)
    order = np.argsort(points)
    return points[order], values[order]
