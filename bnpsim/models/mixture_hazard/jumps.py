"""Drawing the jumps of a generalized gamma measure from the largest down, by thinning.

In units of 1 / rate, jumps have intensity proportional to f(s) = s^(-1-sigma) exp(-s). Strips of equal area cover
f, the first being its tail. A point that is uniform in the first k strips is a jump if it falls under f.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from bnpsim.arrays import Floats, Keys
from bnpsim.numerics.branches import usually
from bnpsim.numerics.jit import compiled, inlined
from bnpsim.numerics.streams import exponential, uniform

# The share of the variance in the jumps that are replaced by their mean. A quadratic functional loses twice this.
OMITTED_VARIANCE = 5e-5
_HIGHEST_FLOOR = 2e-3
_STRIPS = 1024


class Strips(NamedTuple):
    sigma: float
    area: float  # of each, under f / Gamma(1 - sigma)
    floors: Floats  # strip k runs from floors[k] up to floors[k - 1]
    surely_under: Floats  # the share of its height that is under f all along


@lru_cache(maxsize=32)
def strips_for(sigma: float) -> Strips:
    lowest = min(_HIGHEST_FLOOR, special.gammaincinv(2 - sigma, OMITTED_VARIANCE))
    area = float(count_above(sigma, np.array(lowest))) / _STRIPS
    floors = _strip_floors(float(sigma), area * math.gamma(1 - sigma), lowest)
    log_heights = -(1 + sigma) * np.log(floors) - floors
    return Strips(float(sigma), area, floors, np.concatenate([[0], np.exp(-np.diff(log_heights))]))


def count_above(sigma: float, size: Floats) -> Floats:
    """The integral of f / Gamma(1 - sigma) from `size` up."""
    if sigma < 1e-7:
        return special.exp1(size)
    return (size**-sigma * np.exp(-size) / math.gamma(1 - sigma) - special.gammaincc(1 - sigma, size)) / sigma


@compiled
def _strip_floors(sigma: float, area: float, lowest: float) -> Floats:
    floors, count = np.empty(2 * _STRIPS), 0
    while count == 0 or floors[count - 1] > lowest:
        low, high = 0.0, floors[count - 1] if count else 50.0
        for _ in range(60):
            middle = (low + high) / 2
            width = floors[count - 1] - middle if count else 1.0
            low, high = (middle, high) if width * middle ** (-1 - sigma) * math.exp(-middle) > area else (low, middle)
        floors[count] = low
        count += 1
    return floors[:count]


@inlined
def draw_size(strips: Strips, stream: Keys, used: float) -> float:
    """The size of one point in the first `used` strips, or 0 if it is thinned away."""
    # The leading bits of one uniform place the point, and the trailing ones give its height.
    position = uniform(stream) * used
    strip, height = np.uint64(np.int64(position)), position * 2.0**20 - np.floor(position * 2.0**20)
    floor = strips.floors[strip]
    if not usually(strip > 0):
        size = floor + exponential(stream)
        return size if height < (floor / size) ** (1 + strips.sigma) else 0.0
    size = floor + (position - np.floor(position)) * (strips.floors[strip - np.uint64(1)] - floor)
    if usually(height < strips.surely_under[strip]):
        return size
    return size if height < (floor / size) ** (1 + strips.sigma) * math.exp(floor - size) else 0.0
