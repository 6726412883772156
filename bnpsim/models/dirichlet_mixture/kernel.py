"""The density and the survival function of log theta, in a table that compiled code can read for any factor."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Flags, Floats
from bnpsim.errors import InputError
from bnpsim.numerics.jit import callee, compiled
from bnpsim.truths.base import Truth

# Linear interpolation at this spacing is good to about one part in a million.
_POINTS_PER_SPREAD = 400
_REACH_IN_SPREADS = 100
_SMALLEST = 1e-280


class Kernel(NamedTuple):
    """`table` holds the density at start, start + step and so on, and then the survival function at the same points.

    `spread` is the sd of a normal distribution with the same quartiles.
    """

    table: Floats
    start: float
    step: float
    median: float
    spread: float


class Points(NamedTuple):
    """Log times, in steps of a kernel's table, and where the half of the table that each reads begins."""

    position: Floats
    offset: Floats


def quartiles(factor: Truth) -> Floats:
    with np.errstate(divide="ignore"):
        logs = np.log(factor.quantile([0.25, 0.5, 0.75]))
    if not (np.isfinite(logs).all() and 1e-5 < logs[2] - logs[0] < 50):
        raise InputError("the factor's quartiles must be positive, with a ratio between 1.00001 and exp(50)")
    return logs


@lru_cache(maxsize=8)
def tabulate(factor: Truth) -> Kernel:
    lower, median, upper = quartiles(factor)
    spread = (upper - lower) / 1.349
    # The edges of a wide factor can still be as sharp as exp(-exp(u)).
    step, reach = min(spread, 1.0) / _POINTS_PER_SPREAD, min(_REACH_IN_SPREADS * spread, 300.0)
    logs = median + step * np.arange(-round(reach / step), round(reach / step))
    with np.errstate(all="ignore"):
        survival = factor.survival(np.exp(logs))
        density = np.nan_to_num(factor.hazard(np.exp(logs)) * survival * np.exp(logs), nan=0, posinf=0)
    density[[0, 1, -2, -1]] = survival[[-2, -1]] = 0
    table = np.append(density, survival)
    return Kernel(np.where(table > _SMALLEST, table, 0), float(logs[0]), float(step), float(median), float(spread))


def locate(kernel: Kernel, x: Floats, event: Flags | bool) -> Points:
    """Events read the density, and censored times the survival function."""
    return Points((x - kernel.start) / kernel.step, np.where(event, 0.0, len(kernel.table) // 2) + np.zeros(len(x)))


@callee
def fill_row(kernel: Kernel, points: Points, location: float, row: Floats) -> None:
    """The likelihood of each point under one atom."""
    table, shift, last = kernel.table, location / kernel.step, len(kernel.table) // 2 - 1.5
    for point in range(len(row)):
        position = min(max(points.position[point] - shift, 0.0), last) + points.offset[point]
        index = np.uint32(position)
        row[point] = table[index] + (position - index) * (table[index + np.uint32(1)] - table[index])


@compiled
def mixtures(kernel: Kernel, points: Points, weights: Floats, locations: Floats) -> Floats:
    """The likelihood of each point, as (draw, point), for atoms given as (draw, atom)."""
    values, row = np.zeros((len(weights), len(points.position))), np.empty(len(points.position))
    for draw in range(len(weights)):
        total = values[draw]
        for atom, weight in enumerate(weights[draw]):
            if weight > 0:
                fill_row(kernel, points, locations[draw, atom], row)
                for point in range(len(row)):
                    total[point] += weight * row[point]
    return values
