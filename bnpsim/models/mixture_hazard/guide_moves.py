"""The size and the location of one cluster that a walk meets, each with its exact chance or density."""

import numpy as np

from bnpsim.arrays import Floats, Keys
from bnpsim.models.mixture_hazard.cluster_law import tilted_share
from bnpsim.models.mixture_hazard.guide_table import Band, Row, Sizes, mean_height
from bnpsim.models.mixture_hazard.state import Record
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import inlined
from bnpsim.numerics.search import count_below
from bnpsim.numerics.streams import uniform

# A cluster whose log weight varies by less than this over a block is placed uniformly.
_FLAT = 0.05


@inlined
def draw_size_between(sizes: Sizes, stream: Keys, least: int, most: int) -> tuple[int, float]:
    """A size above `least`, in proportion to c_l, and that weight."""
    totals = sizes.totals
    below = totals[np.uint64(least)]
    size = count_below(totals, least + 1, most, below + uniform(stream) * (totals[np.uint64(most)] - below))
    return size, totals[np.uint64(size)] - totals[np.uint64(size - 1)]


@inlined
def _draw_tilted_size(sizes: Sizes, stream: Keys, least: int, most: int, near: float, far: float) -> tuple[int, float]:
    """A size and its chance, with c_l multiplied by a line from `near` at `least` to `far` at `most`."""
    if most - least <= 1:
        return most, 1.0 * (most > least)
    (totals, moments), start, stop = sizes, np.uint64(least), np.uint64(most)
    slope, weights = (far - near) / (most - least), totals[stop] - totals[start]
    total = near * weights + slope * (moments[stop] - moments[start] - least * weights)
    while True:
        size, weight = draw_size_between(sizes, stream, least, most)
        height = near + slope * (size - least)
        if uniform(stream) * max(far, near + slope) <= height:
            return size, weight * height / total


@inlined
def _part_in_cell(band: Band, row: Row, node: int, upper: int, scale: float, upper_scale: float, cell: int) -> float:
    reach = scale * band.reach[np.uint64(node), np.uint64(cell)]
    reach += upper_scale * band.reach[np.uint64(upper), np.uint64(cell)]
    return reach * mean_height(band, row.heights, cell)


@inlined
def draw_size(
    sizes: Sizes, band: Band, row: Row, stream: Keys, walk: Record, node: int, slight: int, integral: float
) -> tuple[int, float]:
    """A size, and its part of the block's integral. The walk's own cell and the one below it count as one."""
    heights, upper, cell = row.heights, node + (walk.share > 0), max(node - 1, 0)
    scale, upper_scale = (1 - walk.share) * row.scales[np.uint64(node)], walk.share * row.scales[np.uint64(upper)]
    height, rise = heights[np.uint64(node)], heights[np.uint64(upper)] - heights[np.uint64(node)]
    part = upper_scale * band.excess[np.uint64(upper)] * rise + _part_in_cell(
        band, row, node, upper, 0.0, upper_scale, node
    )
    if node:
        part += scale * band.excess[np.uint64(node)] * (height - heights[np.uint64(cell)])
        part += _part_in_cell(band, row, node, upper, scale, upper_scale, cell)
    left, least, near = uniform(stream) * integral - part, slight, height + walk.share * rise
    if left > 0 and cell:
        while left > 0 and cell:
            cell -= 1
            part = _part_in_cell(band, row, node, upper, scale, upper_scale, cell)
            left -= part
        least, near = walk.unclaimed - band.nodes[np.uint64(cell + 1)], heights[np.uint64(cell + 1)]
    most = walk.unclaimed - band.nodes[np.uint64(cell)]
    size, chance = _draw_tilted_size(sizes, stream, least, most, near, heights[np.uint64(cell)])
    return size, part * chance


@inlined
def _roughly_exp(x: float) -> float:
    quarter = max(x / 4, -1.0)
    return (1 + quarter * (1 + quarter / 2)) ** 4


@inlined
def _pick_gap(edges: Floats, weights: Floats, slope: float, fall: float, rank: float) -> tuple[int, float, float]:
    """A gap between events, the rank that is left over, and the gap's chance."""
    total = 0.0
    for gap in range(len(weights)):
        low, high = edges[gap], edges[gap + 1]
        weights[gap] = (high - low) * _roughly_exp(slope * ((low + high) / 2 - edges[0]) - fall * np.int32(gap))
        total = elementary.accumulate(total, weights[gap])
    left, gap = rank * total, 0
    while left > weights[np.uint64(gap)] and gap < len(weights) - 1:
        left, gap = left - weights[np.uint64(gap)], gap + 1
    return gap, min(left / weights[gap], 1.0), weights[gap] / total


@inlined
def place(
    block: Record, stops: Floats, work: Floats, end: float, rank: float, size: int, unclaimed: int
) -> tuple[float, float]:
    """From a uniform rank, a location in the block before `end`, and its density: about as r^l j! / (j - l)!."""
    waiting, events, start = max(unclaimed - block.passed, 0.5), stops[block.first : block.last], block.start
    if size * (abs(block.rise) * waiting + len(events)) < _FLAT * waiting:
        return start + rank * (end - start), 1 / (end - start)
    slope, chance = size * block.rise / (block.end - start), 1.0
    if len(events):
        edges, fall = work[0], elementary.log((waiting + 0.5) / max(waiting - size + 0.5, 0.5))
        edges[0], edges[len(events) + 1] = start, end
        for event in range(len(events)):
            edges[event + 1] = min(events[event], end)
        gap, rank, chance = _pick_gap(edges, work[1, : len(events) + 1], slope, fall, rank)
        start, end = edges[gap], edges[gap + 1]
    share, density = tilted_share(rank, slope * (end - start))
    return start + share * (end - start), chance * density / (end - start)
