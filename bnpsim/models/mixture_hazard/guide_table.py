"""An approximation to the law in `clusterings`, cheap enough for a million events. Only proposals come from it.

Let F(x, a) be the total weight of the ways in which atoms before x can claim a events: those before x, and j given
later ones. With P = F / (j! r^j) and c_l = Gamma(l - sigma) / (Gamma(1 - sigma) l!),

    d log F(x, a) / dx = mass * b^sigma * sum_l c_l P(x, a - l) / P(x, a),      F(0, a) = [a = 0].

Term l is the rate at which a walk back through x meets an atom that claims l events. Here x moves in blocks, and P is
linear in a between nodes. A stage of blocks keeps only a band of the nodes. Sizes far below the nodes' spacing are
slight: their rate hardly depends on a, so the table leaves them out of its rates.
"""

from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.models.mixture_hazard.guide_grid import GuideGrid
from bnpsim.models.mixture_hazard.state import Record, Records
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import callee, compiled, inlined

BLOCKS_IN_STAGE = 32
# A stage has the nodes low, ..., high - 1, and sizes up to `slight` are slight. Its rows of the table begin at `start`.
_STAGE = np.dtype([(name, "i8") for name in ("low", "high", "slight", "start")])
_DEEPEST = 550.0  # below the peak of log P
_IMPOSSIBLE, _TINY = -1e300, 1e-280


class Sizes(NamedTuple):
    totals: Floats  # c_1 + ... + c_l
    moments: Floats  # the same for l c_l


class Guide(NamedTuple):
    blocks: Records
    nodes: Ints
    sizes: Sizes
    stages: Records
    integrals: Floats  # this and the next two hold each stage's rows, and one to spare
    heights: Floats
    scales: Floats


class Row(NamedTuple):
    """One block's part of the table, from the first node of its band on."""

    before: Floats  # the integral of the rate, from the start of the stage to that of the block
    after: Floats  # and to its end
    heights: Floats  # P, over its peak
    scales: Floats  # the integral of the rate over the block, over sum_l c_l P(a - l)


class Band(NamedTuple):
    """A cell is the values of a from one node up to the next."""

    nodes: Ints
    reach: Floats  # (node, cell): the sum of c_l over the sizes that lead from one to the other
    leans: Floats  # of each cell, the weight of its upper node in its mean P
    excess: Floats  # of each node, the further weight that it has in the cell below, since small sizes are likelier


def tabulate_sizes(sigma: float, events: int) -> Sizes:
    sizes = np.arange(1.0, events + 1)
    weights = np.cumulative_prod((sizes[:-1] - sigma) / sizes[1:], include_initial=True)
    return Sizes(*(np.cumulative_sum(terms, include_initial=True) for terms in (weights, weights * sizes)))


def plan_stages(grid: GuideGrid, fewest: np.ndarray, most: np.ndarray, slight_share: float) -> Records:
    """For this range of unclaimed events in each block. Sizes up to this share of the spacing are slight."""
    firsts, spacings = np.arange(0, len(grid.blocks), BLOCKS_IN_STAGE), np.diff(grid.nodes)
    stages = np.empty(len(firsts), _STAGE)
    low = np.searchsorted(grid.nodes, np.minimum.reduceat(fewest, firsts), "right") - 1
    stages["low"] = low = low.clip(0, len(grid.nodes) - 2)
    high = np.searchsorted(grid.nodes, np.maximum.reduceat(most, firsts)) + 1
    stages["high"] = high = high.clip(low + 2, len(grid.nodes))
    stages["slight"] = [slight_share * spacings[first : last - 1].min() for first, last in zip(low, high, strict=True)]
    stages["start"] = (BLOCKS_IN_STAGE + 1) * (np.cumsum(high - low) - (high - low))
    return stages


def tabulate_guide(grid: GuideGrid, sizes: Sizes, stages: Records) -> Guide:
    cells = (BLOCKS_IN_STAGE + 1) * (stages["high"] - stages["low"]).sum()
    guide = Guide(*grid, sizes, stages, *np.zeros((3, cells + 1)))
    _fill(guide, room_for_band(guide))
    return guide


def room_for_band(guide: Guide) -> Band:
    width = (guide.stages["high"] - guide.stages["low"]).max()
    return Band(guide.nodes, np.zeros((width, width)), *np.zeros((2, width)))


@inlined
def steps_in(guide: Guide, index: int) -> int:
    """The number of blocks in a stage."""
    return min(BLOCKS_IN_STAGE, len(guide.blocks) - BLOCKS_IN_STAGE * index)


@inlined
def row_of(guide: Guide, stage: Record, step: int) -> Row:
    start = stage.start + step * (stage.high - stage.low)
    after = guide.integrals[start + stage.high - stage.low :]
    return Row(guide.integrals[start:], after, guide.heights[start:], guide.scales[start:])


@inlined
def band_of(guide: Guide, stage: Record, room: Band) -> Band:
    nodes, (totals, moments), (_, reach, leans, excess) = guide.nodes[stage.low : stage.high], guide.sizes, room
    for node in range(1, len(nodes)):
        width, row, nearer = nodes[node] - nodes[node - 1], reach[node], totals[stage.slight]
        leans[node - 1] = lean = (width - 1) / (2 * width)
        excess[node] = (totals[width] - nearer) * (1 - lean) - (moments[width] - moments[stage.slight]) / width
        for cell in range(node - 1, -1, -1):
            total = totals[np.uint64(nodes[node] - nodes[np.uint64(cell)])]
            row[np.uint64(cell)], nearer = total - nearer, total
    return Band(nodes, reach, leans, excess)


@inlined
def mean_height(band: Band, heights: Floats, cell: int) -> float:
    low = heights[np.uint64(cell)]
    return low + band.leans[np.uint64(cell)] * (heights[np.uint64(cell + 1)] - low)


@inlined
def _find_heights(block: Record, nodes: Ints, log_totals: Floats, heights: Floats) -> int:
    """From log F, which is raised wherever P would be too small. Return the node of the peak."""
    passed, log_r = block.passed, block.log_r
    for node in range(len(nodes)):
        waiting = max(np.int32(nodes[node]) - passed, 0.0)
        log_factorial = (waiting + 0.5) * elementary.log(waiting + 1) - waiting + 1 / (12 * waiting + 12)
        heights[node] = log_factorial + waiting * log_r
    top, peak = 0, -np.inf
    for node in range(len(nodes)):
        if log_totals[node] - heights[node] > peak:
            top, peak = node, log_totals[node] - heights[node]
    for node in range(len(nodes)):
        log_totals[node] = max(log_totals[node], heights[node] + peak - _DEEPEST)
        heights[node] = elementary.exp(min(log_totals[node] - heights[node] - peak, 0.0))
    return top


@inlined
def _sum_over_sizes(band: Band, heights: Floats, first: int, means: Floats, sums: Floats) -> None:
    """sum_l c_l P(a - l), at the nodes from `first` on."""
    for cell in range(len(band.nodes) - 1):
        means[cell] = mean_height(band, heights, cell)
    for node in range(max(first, 1), len(band.nodes)):
        reach, total = band.reach[node, :node], band.excess[node] * (heights[node] - heights[node - 1])
        for cell in range(len(reach)):
            total = elementary.accumulate(total, reach[cell] * means[cell])
        sums[node] = total


@callee
def _cross_stage(guide: Guide, index: int, room: Band, log_totals: Floats, work: Floats) -> None:
    stage, first = guide.stages[index], 0
    band = band_of(guide, stage, room)
    for step in range(steps_in(guide, index)):
        block, (before, after, heights, scales) = (
            guide.blocks[BLOCKS_IN_STAGE * index + step],
            row_of(guide, stage, step),
        )
        # The events before the block are all unclaimed.
        while first < len(band.nodes) - 1 and band.nodes[first] < block.first:
            first += 1
        top = first + _find_heights(block, band.nodes[first:], log_totals[first:], heights[first:])
        _sum_over_sizes(band, heights, first, work, scales)
        # Atoms come at about the peak's rate wherever they lead. One that is overdue comes only once.
        base, usual = block.base, min(block.base * scales[top], 0.5)
        for node in range(len(log_totals)):
            rate = base * scales[node] / max(heights[node], _TINY)
            integral = min(rate, usual) + elementary.log1p(max(rate - usual, 0.0))
            after[node], scales[node] = before[node] + integral, integral / max(scales[node], _TINY)
        for node in range(len(log_totals)):
            log_totals[node] += after[node] - before[node]
        # Of the slight sizes' terms, only the part that varies with a matters.
        drift = base * guide.sizes.moments[stage.slight]
        for node in range(np.uint64(1), np.uint64(len(log_totals) if drift else 0)):
            below = node - np.uint64(1)
            ratio = min(heights[below] / max(heights[node], _TINY), 4.0)
            log_totals[node] += drift * (ratio - 1) / np.int32(band.nodes[node] - band.nodes[below])


@compiled
def _fill(guide: Guide, room: Band) -> None:
    log_totals, work = np.full(len(guide.nodes), _IMPOSSIBLE), np.empty(len(guide.nodes))
    log_totals[0] = 0.0
    for index, stage in enumerate(guide.stages):
        log_totals[: stage.low] = log_totals[stage.high :] = _IMPOSSIBLE
        _cross_stage(guide, index, room, log_totals[stage.low : stage.high], work)
