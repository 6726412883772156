"""Where walks back through a `guide_table` go, worked out for all of them at once."""

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.models.mixture_hazard.guide_table import BLOCKS_IN_STAGE, Band, Guide, Row, band_of, row_of, steps_in
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import callee, compiled, inlined


@inlined
def _spread_over_block(band: Band, row: Row, drift: float, chances: Floats, low: int, high: int, work: Floats) -> None:
    """Move the chances at the nodes low, ..., high - 1 back through a block."""
    (before, after, heights, scales), flows, into_cells, down = row, work[0], work[1], work[2]
    for node in range(np.uint64(low), np.uint64(high)):
        integral = max(after[node] - before[node], 1e-200)
        leaving = -chances[node] * elementary.expm1(-integral)
        flows[node] = flow = leaving * scales[node] / integral
        slipping = (chances[node] - leaving) * min(
            drift / np.int32(band.nodes[node] - band.nodes[node - np.uint64(1)]), 0.5
        )
        down[node] = slipping - flow * band.excess[node] * heights[node - np.uint64(1)]
        chances[node] += flow * band.excess[node] * heights[node] - leaving - slipping
    for node in range(np.uint64(low), np.uint64(high)):
        chances[node - np.uint64(1)] += down[node]
    for cell in range(high):
        into_cells[cell] = 0.0
    for node in range(low, high):
        flow, reach = flows[node], band.reach[node, :node]
        for cell in range(len(reach)):
            into_cells[cell] += flow * reach[cell]
    for cell in range(high - 1):
        chances[cell] += into_cells[cell] * (1 - band.leans[cell]) * heights[cell]
    for cell in range(high - 1):
        chances[cell + 1] += into_cells[cell] * band.leans[cell] * heights[cell + 1]


@inlined
def _span_above(chances: Floats, least: float) -> tuple[int, int]:
    low, high = 0, len(chances) - 1
    while low < high and not chances[low] > least:
        low += 1
    while high > low and not chances[high] > least:
        high -= 1
    return low, high


@callee
def _spread_back(
    guide: Guide, index: int, room: Band, least: float, chances: Floats, work: Floats, spans: Ints
) -> None:
    stage = guide.stages[index]
    band = band_of(guide, stage, room)
    for step in range(steps_in(guide, index) - 1, -1, -1):
        block, (low, high) = BLOCKS_IN_STAGE * index + step, _span_above(chances, least)
        spans[block, 0], spans[block, 1] = stage.low + low, stage.low + high
        low, high = _span_above(chances, least / 1000)
        drift = guide.blocks[block].base * guide.sizes.moments[stage.slight]
        _spread_over_block(band, row_of(guide, stage, step), drift, chances, max(low, 1), high + 1, work)


@compiled
def likely_nodes(guide: Guide, room: Band, least: float) -> Ints:
    """For each block, the lowest and the highest node at which a walk enters it with more than this chance."""
    chances, work = np.zeros(len(guide.nodes)), np.empty((3, len(guide.nodes)))
    chances[-1], spans = 1.0, np.empty((len(guide.blocks), 2), np.int64)
    for index in range(len(guide.stages) - 1, -1, -1):
        stage = guide.stages[index]
        _spread_back(guide, index, room, least, chances[stage.low : stage.high], work, spans)
    return spans
