"""The small atoms that explain no event: the whole of a prior draw, and nearly all of a posterior past the data.

They are a generalized gamma measure with rate b(x), less its jumps that would be large. On each of many narrow
cells, b and K are constant. Jumps above a floor are drawn one by one. Those below are dust, spread over the cell.
At the lowest floor the dust is its mean. Where that would take too many jumps, the floor is higher and the dust's
total is a shifted gamma variable with the exact mean and variance, and the exact skewness if a shift above 0 allows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.measures import jump_moment
from bnpsim.models.mixture_hazard.jumps import count_above, strips_for
from bnpsim.models.mixture_hazard.state import Record, Records, Threshold, size_per_jump
from bnpsim.numerics.jit import inlined
from bnpsim.numerics.streams import gamma

# Amounts are for each unit of mass and of location. The dust is drawn apart in each of a cell's equal parts.
_FIELDS = ("start", "end", "rate", "largest", "strips", "parts", "arrivals", "drift", "shape", "scale")
CELL = np.dtype([(name, "f8") for name in _FIELDS])
AFFORDABLE_JUMPS = 2.0


class Cells(NamedTuple):
    """Between neighbouring edges: lambda's density, K and b."""

    edges: Floats
    base: Floats
    exposure: Floats
    rate: Floats

    @property
    def base_mass(self) -> Floats:
        return self.base * np.diff(self.edges)

    def largest_small_jump(self, threshold: Threshold) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / size_per_jump(threshold, self.exposure, self.rate - self.exposure)

    def jumps_per_strip(self, sigma: float) -> Floats:
        return self.base_mass * self.rate**sigma * strips_for(sigma).area

    def small_cumulant(self, order: int, sigma: float, below: Floats) -> Floats:
        """The density of a cumulant of the mass in jumps below these."""
        with np.errstate(over="ignore"):
            return self.base * jump_moment(order, sigma, self.rate) * special.gammainc(order - sigma, below * self.rate)

    def large_count(self, sigma: float, threshold: Threshold) -> float:
        """For unit mass, the expected number of large atoms that explain no event."""
        sizes = np.minimum(self.largest_small_jump(threshold), 700 / self.rate) * self.rate
        return float(self.base_mass @ (self.rate**sigma * count_above(sigma, sizes)))

    def laplace_exponent(self, sigma: float) -> float:
        """For unit mass, -log E exp(-int K dmu) under the prior."""
        prior_rate = np.maximum(self.rate - self.exposure, 1e-15 * self.rate)
        log_ratio = np.log1p(self.exposure / prior_rate)
        return float(self.base_mass @ (prior_rate**sigma * log_ratio * special.exprel(sigma * log_ratio)))


class Draws(NamedTuple):
    """What each draw holds of its own. The remainder is replayed from its key."""

    keys: Keys
    mass: Floats
    locations: Floats  # of the atoms from the sampler, sorted within a draw
    jumps: Floats
    starts: Ints  # draw d has the atoms from starts[d] to starts[d + 1]
    pooled: Floats  # (draw, cell), or no columns


class Occupied(NamedTuple):
    """Every atom that explains an event, in some draws."""

    counts: Ints  # in each draw
    locations: Floats
    jumps: Floats

    def as_arrays(self, mass: float) -> dict[str, np.ndarray]:
        """The fields of `Draws`, but for the keys."""
        starts, draws = np.cumulative_sum(self.counts, include_initial=True), len(self.counts)
        atoms = {"starts": starts, "locations": self.locations, "jumps": self.jumps}
        return atoms | {"pooled": np.empty((draws, 0)), "mass": np.full(draws, mass)}


def join_occupied(parts: Sequence[Occupied]) -> Occupied:
    return Occupied(*map(np.concatenate, zip(*parts, strict=True)))


def plan_remainder(
    cells: Cells, sigma: float, threshold: Threshold, strips_used: Ints, parts: Ints | int = 1
) -> Records:
    strips = strips_for(sigma)
    plan = np.zeros(len(cells.rate), CELL)
    plan["start"], plan["end"], plan["rate"], plan["strips"] = (
        cells.edges[:-1],
        cells.edges[1:],
        cells.rate,
        strips_used,
    )
    plan["largest"], plan["parts"] = cells.largest_small_jump(threshold), parts
    plan["arrivals"] = cells.base * cells.rate**sigma * strips.area * strips_used
    dust_below = np.minimum(np.append(np.inf, strips.floors)[strips_used] / cells.rate, plan["largest"])
    first, second, third = (cells.small_cumulant(order, sigma, dust_below) for order in (1, 2, 3))
    random = (strips_used < len(strips.floors)) & (third > 0)
    scale = np.maximum(third[random] / (2 * second[random]), second[random] / first[random])
    plan["scale"][random], plan["shape"][random] = scale, second[random] / scale**2
    plan["drift"] = np.maximum(first - plan["shape"] * plan["scale"], 0)
    return plan


@inlined
def dust_density(cell: Record, stream: Keys, mass: float) -> float:
    if cell.shape == 0 or math.isinf(cell.end):
        return mass * cell.drift
    width = (cell.end - cell.start) / cell.parts
    return mass * cell.drift + cell.scale * gamma(stream, mass * cell.shape * width) / width
