"""Put the atoms of each draw in order of location."""

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.numerics.jit import callee, compiled


@callee
def sort_by_location(locations: Floats, values: np.ndarray) -> None:
    """Shell's sort, in place, and `values` go along. Most of a short list is in order already."""
    gap = 1
    while 9 * gap < len(locations):
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, len(locations)):
            location, value, position = locations[index], values[index], index
            while position >= gap and locations[position - gap] > location:
                locations[position], values[position] = locations[position - gap], values[position - gap]
                position -= gap
            locations[position], values[position] = location, value
        gap //= 3


@compiled
def sort_by_draw(draws: int, owners: Ints, locations: Floats, values: np.ndarray) -> tuple[Ints, Floats, np.ndarray]:
    """Where each draw's atoms start, and the atoms. It is quickest if they come from the last location to the first."""
    starts = np.zeros(draws + 1, np.int64)
    for draw in owners:
        starts[draw] += 1
    for draw in range(draws):
        starts[draw + 1] += starts[draw]
    new_locations, new_values = np.empty(len(owners)), np.empty(len(owners), values.dtype)
    for atom in range(len(owners)):
        starts[owners[atom]] = position = starts[owners[atom]] - 1
        new_locations[position], new_values[position] = locations[atom], values[atom]
    for draw in range(draws):
        sort_by_location(new_locations[starts[draw] : starts[draw + 1]], new_values[starts[draw] : starts[draw + 1]])
    return starts, new_locations, new_values
