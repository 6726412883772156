"""An approximate posterior for the places of one heavy comb's teeth, worked out once for all chains.

When a narrow window holds many events, one comb carries nearly all the hazard. Chance gaps and crowds among the events
leave it a few routes, far apart. To find them, take the other atoms' hazard b to be a fixed small share of a local
estimate of h. A tooth over n events, with its jump integrated out, then has the weight

    mass / Gamma(1 - sigma) * Gamma(n - sigma) / rate^(n - sigma)  over  prod b(Y_i) * exp(-(b's expected events)),

and an event under two teeth adds a factor share * (2 - share). Locations are cut into cells in which a window holds
the same events, so no gap or crowd is too narrow to see. Only proposals and starts come from this law.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.mixture_hazard.junctions import EDGE, log_overlap, log_sum, sum_out_earlier
from bnpsim.models.mixture_hazard.state import Records
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.numerics.search import count_below
from bnpsim.numerics.streams import new_keys, uniform

NO_TOOTH = -1
# A block is half a period long, and a tooth follows one in any of this many blocks before its own.
_BLOCKS_BACK = 3
_LEAST_CELLS_PER_BLOCK = 8
_MOST_WINDOWS = 20_000
_CANDIDATE_STARTS = 100


class Routes(NamedTuple):
    period: float
    bounds: Floats  # of the cells. The last is a period past the last event, where a tooth leaves the comb free
    blocks: Ints  # the first cell of each, after some empty blocks
    openings: Records  # for each cell, as in `junctions`, with ranks among all the events
    closings: Records
    log_arrivals: Floats  # the total weight of the teeth that can come before one in this cell
    log_weights: Floats  # the same, times that tooth's own weight


def crowded_windows(terrain: StepTerrain, crowd: int) -> float:
    """The windows, end to end, that hold this many events; one with fewer counts in part. 0 if too many are needed."""
    if not (terrain.events and terrain.event_times[-1] < _MOST_WINDOWS * terrain.comb_period):
        return 0.0
    events = np.bincount((terrain.event_times / terrain.comb_period).astype(int))
    return float(np.minimum(events / crowd, 1).sum())


def plan_routes(terrain: StepTerrain) -> Routes:
    period, times, measure = terrain.comb_period, terrain.event_times, terrain.measure
    half, end = period / 2, times[-1] + period
    grid = np.append(np.arange(0, end, half / _LEAST_CELLS_PER_BLOCK), end)
    bounds = np.union1d(grid, np.maximum(np.append(times - half, times + half), 0))
    middles = (bounds[:-1] + bounds[1:]) / 2

    # The data hide atoms of up to about 1 / sqrt(crowd) of the hazard.
    crowd = np.maximum(np.searchsorted(times, times + half) - np.searchsorted(times, times - half), 1)
    share = np.minimum((0.2 + 0.6 * measure.sigma) / np.sqrt(crowd) + 3 / crowd, 0.5)
    # Totals over the events so far.
    log_rest = np.append(0, np.cumsum(np.log(share * crowd / terrain.rate_at(times))))
    shared = np.append(0, np.cumsum(np.log(share * (2 - share))))
    expected = np.cumsum(share * crowd * np.minimum(np.diff(times, prepend=0) / period, 1))

    log_weights = np.log(np.diff(bounds) * measure.mean_mass / math.gamma(1 - measure.sigma))
    openings, closings = np.zeros((2, len(middles)), EDGE)
    for edges, side in ((openings, -1), (closings, 1)):
        edges["rank"] = ranks = np.searchsorted(times, middles + side * half)
        edges["shared"] = shared[ranks]
        log_weights += side * (np.interp(middles + side * half, times, expected, left=0) - log_rest[ranks])
    shape = np.maximum(closings["rank"] - openings["rank"] - measure.sigma, 0.5)
    log_weights += special.gammaln(shape) - shape * np.log(terrain.rate_at(middles))

    cells_in_block = np.bincount((bounds[:-1] * (2 / period)).astype(int))
    blocks = np.append(np.zeros(_BLOCKS_BACK + 1, int), np.cumsum(cells_in_block))
    routes = Routes(period, bounds, blocks, openings, closings, np.zeros(len(middles)), log_weights)
    _sum_forwards(routes)
    return routes


@compiled
def _sum_forwards(routes: Routes) -> None:
    _, _, blocks, openings, closings, log_arrivals, log_weights = routes
    for block in range(_BLOCKS_BACK, len(blocks) - 1):
        first, start, stop = blocks[block - _BLOCKS_BACK], blocks[block], blocks[block + 1]
        sum_out_earlier(log_weights[first:start], closings[first:start], openings[start:stop], log_arrivals[start:stop])
        for cell in range(start, stop):
            # The comb may also begin here.
            log_arrivals[cell] = log_sum(log_arrivals[cell], 0.0)
            log_weights[cell] += log_arrivals[cell]


@inlined
def cell_of(routes: Routes, location: float) -> int:
    return count_below(routes.bounds, 1, len(routes.bounds) - 1, location) - 1


@inlined
def location_in(routes: Routes, stream: Keys, cell: int) -> float:
    return routes.bounds[cell] + uniform(stream) * (routes.bounds[cell + 1] - routes.bounds[cell])


@inlined
def _cells_before(routes: Routes, cell: int) -> tuple[int, int]:
    block = int(routes.bounds[cell] * (2 / routes.period))
    return routes.blocks[block], routes.blocks[block + _BLOCKS_BACK]


@inlined
def _log_step(routes: Routes, earlier: int, cell: int) -> float:
    overlap = log_overlap(routes.closings[earlier], routes.openings[cell])
    return routes.log_weights[earlier] + overlap - routes.log_arrivals[cell]


@inlined
def log_chance_before(routes: Routes, earlier: int, cell: int) -> float:
    """That `draw_cell_before` returns `earlier`."""
    if earlier == NO_TOOTH:
        return -routes.log_arrivals[cell]
    first, stop = _cells_before(routes, cell)
    return _log_step(routes, earlier, cell) if first <= earlier < stop else -np.inf


@callee
def draw_cell_before(routes: Routes, stream: Keys, cell: int) -> int:
    """The previous tooth's cell, or NO_TOOTH. The search starts where the windows meet, near most of the weight."""
    (first, stop), opening = _cells_before(routes, cell), routes.openings[cell]
    earlier, direction = count_below(routes.closings["rank"], first, stop, opening.rank + 1), 1
    left = uniform(stream) - math.exp(opening.apart - routes.log_arrivals[cell])
    if left < 0:
        earlier, direction, left = earlier - 1, -1, -left
    while first <= earlier < stop:
        left -= math.exp(_log_step(routes, earlier, cell))
        if left < 0:
            return earlier
        earlier += direction
    return NO_TOOTH


@compiled
def _draw_route(routes: Routes, stream: Keys) -> Floats:
    """The locations of a whole comb, latest first."""
    locations, count = np.empty(len(routes.blocks)), 0
    cell = draw_cell_before(routes, stream, len(routes.log_weights) - 1)
    while cell != NO_TOOTH:
        locations[count] = location_in(routes, stream, cell)
        cell, count = draw_cell_before(routes, stream, cell), count + 1
    return locations[:count]


def dispersed_routes(routes: Routes, count: int, rng: np.random.Generator) -> list[Floats]:
    """The two extremes of many draws, and some between. Chains then disagree if they cannot cross between rivals."""
    stream = new_keys(rng, 1)
    drawn = sorted((_draw_route(routes, stream)[::-1].copy() for _ in range(_CANDIDATE_STARTS)), key=tuple)
    return [drawn[round(rank)] for rank in np.linspace(0, len(drawn) - 1, count)]
