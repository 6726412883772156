"""An approximate posterior for the places of one heavy comb's teeth, worked out once for all chains.

When a narrow window holds many events, one comb carries nearly all the hazard. Chance gaps and crowds among the events
leave it a few routes, far apart. To find them, take the other atoms' hazard b to be a fixed small share of a local
estimate of h. A tooth over n events, with its jump integrated out, then has the weight

    mass / Gamma(1 - sigma) * Gamma(n - sigma) / rate^(n - sigma)  over  prod b(Y_i) * exp(-(b's expected events)),

and an event under two teeth adds a factor share * (2 - share). Locations are cut into cells in which a window holds
the same events, so no gap or crowd is too narrow to see. Only proposals and starts come from this law.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.mixture_hazard.junctions import EDGE, log_overlap, log_sum, sum_out_earlier
from bnpsim.models.mixture_hazard.state import NO_ATOM, Records
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.numerics.search import count_below
from bnpsim.numerics.streams import new_keys, uniform

NO_TOOTH = NO_ATOM
# A block is half a period long, and a tooth follows one in any of this many blocks before its own.
_BLOCKS_BACK = 3
_LEAST_CELLS_PER_BLOCK = 8
_MOST_WINDOWS = 20_000
_CANDIDATE_STARTS = 100


class Routes(NamedTuple):
    period: float
    bounds: Floats  # of the cells
    blocks: Ints  # the first cell of each, after some empty blocks
    openings: Records  # for each cell, as in `junctions`, with ranks among all the events
    closings: Records
    log_arrivals: Floats  # the total weight of the teeth that can come before one in this cell
    log_weights: Floats  # the same, times that tooth's own weight
    log_heads: Floats  # the total weight from the start of the block to this cell
    minus_log_tails: Floats  # and from this cell to the block's end, with each closing's shared terms


def crowded_windows(terrain: StepTerrain, crowd: int) -> float:
    """The windows, end to end, that hold this many events; one with fewer counts in part. 0 if too many are needed."""
    if not (terrain.events and terrain.event_times[-1] < _MOST_WINDOWS * terrain.comb_period):
        return 0.0
    events = np.bincount((terrain.event_times / terrain.comb_period).astype(int))
    return float(np.minimum(events / crowd, 1).sum())


def plan_routes(terrain: StepTerrain) -> Routes:
    """The last bound is a period past the last event, where a tooth leaves the comb free."""
    period, times, measure = terrain.comb_period, terrain.event_times, terrain.measure
    # The data hide atoms of up to about 1 / sqrt(crowd) of the hazard.
    crowd = terrain.events_in(times - period / 2, times + period / 2)
    share = np.minimum((0.2 + 0.6 * measure.sigma) / np.sqrt(crowd) + 3 / crowd, 0.5)

    def over_jumps(locations: Floats, events: Ints) -> Floats:
        shape = np.maximum(events - measure.sigma, 0.5)
        log_mass = math.log(measure.mean_mass / math.gamma(1 - measure.sigma))
        return log_mass + special.gammaln(shape) - shape * np.log(terrain.rate_at(locations))

    return tabulate_routes(
        times,
        period,
        end=times[-1] + period,
        gains=-np.log(share * crowd / terrain.rate_at(times)),
        costs=-np.minimum(np.diff(times, prepend=0) / period, 1) * share * crowd,
        shared=np.log(share * (2 - share)),
        more=over_jumps,
    )


def tabulate_routes(
    times: Floats,
    period: float,
    end: float,
    gains: Floats,
    costs: Floats,
    shared: Floats,
    more: Callable[[Floats, Ints], Floats] | None = None,
) -> Routes:
    """From terms in the log weight, one for each event.

    A tooth gains from each event under it, and pays for the time under it: `costs` is for that since the event before.
    An event under two teeth adds `shared`. `more` gives a further term from a tooth's location and its events.
    """
    half = period / 2
    grid = np.append(np.arange(0, end, half / _LEAST_CELLS_PER_BLOCK), end)
    bounds = np.union1d(grid, np.clip(np.append(times - half, times + half), 0, end))
    middles, log_weights = (bounds[:-1] + bounds[1:]) / 2, np.log(np.diff(bounds))
    gains_before, shared_before = (np.cumulative_sum(terms, include_initial=True) for terms in (gains, shared))
    (openings, closings), costs_through = np.zeros((2, len(middles)), EDGE), np.cumsum(costs)
    for edges, side in ((openings, -1), (closings, 1)):
        edges["rank"] = ranks = np.searchsorted(times, middles + side * half)
        edges["shared"] = shared_before[ranks]
        log_weights += side * (gains_before[ranks] - np.interp(middles + side * half, times, costs_through, left=0))
    if more:
        log_weights += more(middles, closings["rank"] - openings["rank"])

    cells_in_block = np.bincount((bounds[:-1] * (2 / period)).astype(int))
    blocks = np.append(np.zeros(_BLOCKS_BACK + 1, int), np.cumsum(cells_in_block))
    log_arrivals, log_heads, minus_log_tails = np.zeros((3, len(middles)))
    routes = Routes(period, bounds, blocks, openings, closings, log_arrivals, log_weights, log_heads, minus_log_tails)
    _sum_forwards(routes)
    return routes


@compiled
def _sum_forwards(routes: Routes) -> None:
    _, _, blocks, openings, closings, log_arrivals, log_weights, log_heads, minus_log_tails = routes
    for block in range(_BLOCKS_BACK, len(blocks) - 1):
        first, start, stop = blocks[block - _BLOCKS_BACK], blocks[block], blocks[block + 1]
        sum_out_earlier(log_weights[first:start], closings[first:start], openings[start:stop], log_arrivals[start:stop])
        head = tail = -np.inf
        for cell in range(start, stop):
            # The comb may also begin here.
            log_arrivals[cell] = log_sum(log_arrivals[cell], 0.0)
            log_weights[cell] += log_arrivals[cell]
            log_heads[cell] = head = log_sum(head, log_weights[cell])
        for cell in range(stop - 1, start - 1, -1):
            tail = log_sum(tail, log_weights[cell] + closings[cell].shared)
            minus_log_tails[cell] = -tail


@inlined
def cell_of(routes: Routes, location: float) -> int:
    return count_below(routes.bounds, 1, len(routes.bounds) - 1, location) - 1


@inlined
def location_in(routes: Routes, stream: Keys, cell: int) -> float:
    return routes.bounds[cell] + uniform(stream) * (routes.bounds[cell + 1] - routes.bounds[cell])


@inlined
def _first_block_before(routes: Routes, cell: int) -> int:
    return int(routes.bounds[cell] * (2 / routes.period))


@inlined
def log_chance_before(routes: Routes, earlier: int, cell: int) -> float:
    """That `draw_cell_before` returns `earlier`."""
    if earlier == NO_TOOTH:
        return -routes.log_arrivals[cell]
    block = _first_block_before(routes, cell)
    if not routes.blocks[block] <= earlier < routes.blocks[block + _BLOCKS_BACK]:
        return -np.inf
    overlap = log_overlap(routes.closings[earlier], routes.openings[cell])
    return routes.log_weights[earlier] + overlap - routes.log_arrivals[cell]


@callee
def draw_cell_before(routes: Routes, stream: Keys, cell: int) -> int:
    """The previous tooth's cell, or NO_TOOTH. A block's head shares no event with this cell, and its tail does."""
    opening, left, first = routes.openings[cell], uniform(stream), _first_block_before(routes, cell)
    head_scale, tail_scale = routes.log_arrivals[cell], routes.log_arrivals[cell] + opening.shared
    for block in range(first + _BLOCKS_BACK - 1, first - 1, -1):
        start, stop = routes.blocks[block], routes.blocks[block + 1]
        split = count_below(routes.closings["rank"], start, stop, opening.rank + 1)
        head = math.exp(routes.log_heads[split - 1] - head_scale) if split > start else 0.0
        tail = math.exp(-routes.minus_log_tails[split] - tail_scale) if split < stop else 0.0
        if left < head:
            return count_below(routes.log_heads, start, split - 1, math.log(left) + head_scale)
        if left - head < tail:
            return count_below(routes.minus_log_tails, split + 1, stop, -math.log(left - head) - tail_scale) - 1
        left -= head + tail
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
