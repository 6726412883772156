"""Proposals for `guided`: walks back through `guide_table`, each with its exact density.

Between two nodes, a walk takes the rates of both, in linear proportion. The walks go side by side, so each stage of
the table is fetched once.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Keys
from bnpsim.models.mixture_hazard.clusterings import Clusterings
from bnpsim.models.mixture_hazard.guide_moves import draw_size, draw_size_between, place
from bnpsim.models.mixture_hazard.guide_table import (
    BLOCKS_IN_STAGE,
    Band,
    Guide,
    band_of,
    room_for_band,
    row_of,
    steps_in,
)
from bnpsim.models.mixture_hazard.sorting import sort_by_draw
from bnpsim.models.mixture_hazard.state import Record, Records
from bnpsim.numerics import elementary
from bnpsim.numerics.branches import select, usually
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.numerics.streams import exponential

_CLUSTER = np.dtype([("location", "f8"), ("walk", "i4"), ("size", "i4")])
# A walk stands `share` of the way from `node` to the next. It meets an atom when the rate has used up its `patience`.
# One that goes astray gets an infinite density, so it is never held.
_WALK = np.dtype([("unclaimed", "i8"), ("node", "i8"), ("share", "f8"), ("patience", "f8"), ("log_density", "f8")])
_MOST_CLUSTERS = 10_000  # in a walk, on average


class Walks(NamedTuple):
    stream: Keys
    each: Records
    clusters: Records  # of all the walks, roughly from the last location to the first
    node_below: np.ndarray  # for each number of unclaimed events
    stops: Floats  # the last location that covers each event
    work: Floats


def propose(guide: Guide, stops: Floats, stream: Keys, count: int) -> tuple[Clusterings, Floats]:
    """Independent proposals, and the log density of each."""
    node_below = np.repeat(np.arange(len(guide.nodes), dtype=np.int32), np.diff(guide.nodes, append=len(stops) + 1))
    work = np.empty((2, (guide.blocks["last"] - guide.blocks["first"]).max() + 2))
    # Memory that is never touched costs nothing.
    room = np.empty(count * min(2 * len(stops), _MOST_CLUSTERS), _CLUSTER)
    walks = Walks(stream, np.zeros(count, _WALK), room, node_below, stops, work)
    used = _walk_back(guide, room_for_band(guide), walks)
    clusterings = Clusterings(*sort_by_draw(count, *(room[name][:used] for name in ("walk", "location", "size"))))
    return clusterings, walks.each["log_density"] if used < len(room) else np.full(count, np.inf)


@compiled
def _walk_back(guide: Guide, room: Band, walks: Walks) -> int:
    count = 0
    for walk in walks.each:
        _stand_at(guide, walks, walk, len(walks.stops))
        _renew_patience(walks, walk)
    for index in range(len(guide.stages) - 1, -1, -1):
        count = _cross_stage(guide, index, room, walks, count)
        count = _add_slight_clusters(guide, index, walks, count)
    return count


@inlined
def _stand_at(guide: Guide, walks: Walks, walk: Record, unclaimed: int) -> None:
    walk.unclaimed, walk.node = unclaimed, walks.node_below[np.uint64(unclaimed)]
    below = guide.nodes[np.uint64(walk.node)]
    walk.share = (unclaimed - below) / max(guide.nodes[np.uint64(min(walk.node + 1, len(guide.nodes) - 1))] - below, 1)


@inlined
def _renew_patience(walks: Walks, walk: Record) -> None:
    walk.patience = exponential(walks.stream) if walk.unclaimed else 0.0
    walk.log_density -= walk.patience


@inlined
def _claim(guide: Guide, walks: Walks, count: int, number: int, location: float, size: int) -> int:
    cluster, walk = walks.clusters[np.uint64(count)], walks.each[np.uint64(number)]
    cluster.location, cluster.walk, cluster.size = location, number, size
    _stand_at(guide, walks, walk, max(walk.unclaimed - size, 0))
    return count + 1


@inlined
def _integral_to(integrals: Floats, index: int, share: float) -> float:
    low = integrals[np.uint64(index)]
    return low + share * (integrals[np.uint64(index + 1)] - low)


@inlined
def _step_that_passes(integrals: Floats, width: int, node: int, share: float, steps: int, level: float) -> int:
    step = 0
    while steps > 1:
        half = steps >> 1
        step = select(_integral_to(integrals, (step + half) * width + node, share) <= level, step + half, step)
        steps -= half
    return step


@callee
def _cross_stage(guide: Guide, index: int, room: Band, walks: Walks, count: int) -> int:
    stage, blocks = guide.stages[index], guide.blocks[BLOCKS_IN_STAGE * index :]
    band, integrals = band_of(guide, stage, room), guide.integrals[stage.start :]
    width = len(band.nodes)
    for number in range(len(walks.each)):
        # The walk is at `end`, with the share `ahead` of the block at `step` still to cross.
        walk, step, ahead, end = walks.each[number], steps_in(guide, index), 0.0, 0.0
        while True:
            node, share = walk.node - stage.low, walk.share
            if not usually(node >= 0 and node + (share > 0) < width and count < len(walks.clusters)):
                walk.log_density = np.inf
                break
            before = here = _integral_to(integrals, step * width + node, share)
            if ahead > 0:
                here += ahead * (_integral_to(integrals, (step + 1) * width + node, share) - before)
            if not here > walk.patience:
                walk.patience -= here
                break
            level = here - walk.patience
            if level < before:
                step = _step_that_passes(integrals, width, node, share, step, level)
                ahead, end, before = (
                    1.0,
                    blocks[np.uint64(step)].end,
                    _integral_to(integrals, step * width + node, share),
                )
            block, row = blocks[np.uint64(step)], row_of(guide, stage, step)
            integral = _integral_to(row.after, node, share) - before
            size, part = draw_size(guide.sizes, band, row, walks.stream, walk, node, stage.slight, integral)
            rank = (level - before) / (integral * ahead)
            end, density = place(block, walks.stops, walks.work, end, rank, size, walk.unclaimed)
            density *= part * ahead
            walk.log_density += elementary.log(density) if usually(1e-300 < density < 1e300) else np.inf
            count, ahead = (
                _claim(guide, walks, count, number, end, size),
                (end - block.start) / (block.end - block.start),
            )
            _renew_patience(walks, walk)
    return count


@callee
def _add_slight_clusters(guide: Guide, index: int, walks: Walks, count: int) -> int:
    """One Poisson process, through each walk's copy of the stage in turn.

    A walk feels them only after the stage, so it never takes too few events to be unclaimed and misses a clustering.
    """
    blocks, slight = guide.blocks[BLOCKS_IN_STAGE * index :][:BLOCKS_IN_STAGE], guide.stages[index].slight
    if slight == 0:
        return count
    base, width = 0.0, blocks[-1].end - blocks[0].start
    for block in blocks:
        base += block.base
    expected, log_base = base * guide.sizes.totals[slight], math.log(base / width)
    for walk in walks.each:
        walk.log_density -= expected
    position = exponential(walks.stream) / expected
    while position < len(walks.each) and count < len(walks.clusters):
        number, (size, weight) = int(position), draw_size_between(guide.sizes, walks.stream, 0, slight)
        walks.each[np.uint64(number)].log_density += log_base + elementary.log(weight)
        count = _claim(guide, walks, count, number, blocks[-1].end - (position - number) * width, size)
        position += exponential(walks.stream) / expected
    return count
