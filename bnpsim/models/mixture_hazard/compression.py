"""Sums of a smooth function over many times, as weighted sums over a few nodes.

The times are cut into panels of equal width in log(time + shift). A crowded panel is interpolated on Chebyshev
nodes. A sparse one keeps its own times as nodes, and is exact.
"""

from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Flags, Floats, Ints
from bnpsim.numerics.jit import compiled, inlined

ORDER = 12
_ANGLES = (np.arange(ORDER)[::-1] + 0.5) * np.pi / ORDER
_CHEBYSHEV = (1 + np.cos(_ANGLES)) / 2
_BARYCENTRIC = np.sin(_ANGLES) * (-1.0) ** np.arange(ORDER)


class Compression(NamedTuple):
    """sum_i f(time_i) = sum_q weights_q f(times_q), to interpolation error."""

    times: Floats
    weights: Floats
    first_node: Ints  # for each of the original times
    position: Floats  # in its panel, from 0 to 1; or -1 if the time is itself that node

    def weights_without(self, left_out: Flags) -> Floats:
        return self.weights - _total_weights(self.first_node[left_out], self.position[left_out], len(self.times))


def compress(times: Floats, shift: float, panels: int) -> Compression:
    """`times` are sorted."""
    scaled = np.log1p(times / shift)
    nodes: list[Floats] = [np.empty(0)]
    first_node, position = np.empty(len(times), np.int64), np.full(len(times), -1.0)
    cuts = np.linspace(scaled[0], scaled[-1], panels + 1)[1:-1] if len(times) else np.empty(0)
    bounds = np.unique([0, *np.searchsorted(scaled, cuts), len(times)])
    used = 0
    for panel in map(slice, bounds[:-1], bounds[1:], strict=True):
        is_new = np.diff(times[panel], prepend=-1) > 0
        low, high = scaled[panel][[0, -1]]
        if np.count_nonzero(is_new) <= ORDER:
            nodes.append(times[panel][is_new])
            first_node[panel] = used + np.cumsum(is_new) - 1
        else:
            nodes.append(shift * np.expm1(low + (high - low) * _CHEBYSHEV))
            first_node[panel], position[panel] = used, (scaled[panel] - low) / (high - low)
        used += len(nodes[-1])
    return Compression(np.concatenate(nodes), _total_weights(first_node, position, used), first_node, position)


@inlined
def interpolation_row(position: float, row: Floats) -> int:
    """Fill `row` with the coefficients of a time's nodes, and return how many there are."""
    if position < 0:
        row[0] = 1.0
        return 1
    total = 0.0
    for node in range(ORDER):
        # The tiny offset gives a time that falls on a node all the weight, not 0 / 0.
        row[node] = _BARYCENTRIC[node] / (position - _CHEBYSHEV[node] + 1e-200)
    for node in range(ORDER):
        total += row[node]
    for node in range(ORDER):
        row[node] /= total
    return ORDER


@compiled
def _total_weights(first_node: Ints, position: Floats, nodes: int) -> Floats:
    weights, row = np.zeros(nodes), np.empty(ORDER)
    for index in range(len(position)):
        for node in range(interpolation_row(position[index], row)):
            weights[first_node[index] + node] += row[node]
    return weights
