"""Calling a user's function of time or location."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bnpsim.arrays import Floats


def call_on_array(function: Callable[[Any], Any], points: Floats) -> Floats:
    """The values at every point, as a new array. The function may take an array, or one number at a time."""
    points = np.asarray(points, dtype=float)
    try:
        # A copy, since the function may change its argument.
        return np.array(np.broadcast_to(function(points.copy()), points.shape), dtype=float)
    except TypeError, ValueError:  # written with `math` or an `if`
        return np.array([function(point) for point in points.flat], dtype=float).reshape(points.shape)
