"""The coarse grid on which `guide_table` is worked out. It affects speed only. Times are on the kernel's clock."""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Flags, Floats, Ints
from bnpsim.models.mixture_hazard.state import Records
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import compiled

# A block of locations has the events first, ..., last - 1 inside it. `passed`, the number of events before a location,
# and `log_r` are means over it. `rise` is that of log r, and `base` is the integral of mass * b^sigma.
_MEASURES = ("start", "end", "passed", "log_r", "rise", "base")
BLOCK = np.dtype([*((name, "f8") for name in _MEASURES), ("first", "i8"), ("last", "i8")])
# The first block is cut at these shares, so that hardly an atom lies in what is left of it.
_NEAR_ZERO = np.geomspace(1e-10, 1, 64)
_MOST_BLOCKS = 400_000


class Coarseness(NamedTuple):
    """N is the number of events that tell of the hazard at a place."""

    nodes: float  # their spacing, over N^(2/3), which is about the size of a large cluster
    events: float  # in a block, over the root of N, which keeps the error of all the blocks alike at every N
    clusters: float  # in a block


class GuideGrid(NamedTuple):
    blocks: Records
    nodes: Ints  # the numbers of unclaimed events that are tabulated, from none to all


@compiled
def waiting_if_flat(times: Floats, decay: float) -> Floats:
    """How many events would wait at each one under a flat hazard.

    Event e waits at time t with the chance exp(-decay (t_e - t)) h(t) / h(t_e), so few do if the decay is quick.
    """
    waiting = np.ones(len(times))
    for event in range(len(times) - 2, -1, -1):
        waiting[event] += waiting[event + 1] * elementary.floored_exp(decay * (times[event] - times[event + 1]))
    return waiting


def make_grid(terrain: StepTerrain, waiting: Floats, coarseness: Coarseness) -> GuideGrid | None:
    """None if it takes too many blocks."""
    stops = terrain.last_locations
    edges = np.append(terrain.cells.edges, stops[_events_that_end_blocks(waiting, coarseness.events)])
    edges = np.unique(np.append(edges[edges < stops[-1]], stops[-1]))
    parts = _parts(terrain, edges, waiting, coarseness)
    if not parts.sum() <= _MOST_BLOCKS:
        return None
    before = np.searchsorted(stops, edges[1:])
    ties = np.searchsorted(stops, edges[1:], "right") - before
    edges = _cut(edges, parts.astype(np.int64), ties > 2)
    heaps = np.append(0, before[ties > 2 * waiting[before] ** (2 / 3)])
    return GuideGrid(
        _blocks(terrain, np.union1d(edges, edges[1] * _NEAR_ZERO)), _nodes(waiting, heaps, coarseness.nodes)
    )


def _cut(edges: Floats, parts: Ints, tied: Flags) -> Floats:
    """Into equal blocks, but for ever shorter ones before tied events, where the atoms that claim them crowd."""
    stretch = np.repeat(np.arange(len(parts)), parts)
    left = (np.cumsum(parts)[stretch] - np.arange(1, len(stretch) + 1)) / parts[stretch]
    return np.append(0.0, edges[1:][stretch] - np.diff(edges)[stretch] * np.where(tied[stretch], left**2, left))


@compiled
def _nodes(waiting: Floats, heaps: Ints, spacing: float) -> Ints:
    """`heaps` counts the events before each large tie. One atom may claim all of a tie, so nodes crowd above these."""
    events = len(waiting)
    nodes, first, event, heap = np.empty(events + 1, np.int64), events, events - 1, len(heaps) - 1
    nodes[first] = unclaimed = events
    while unclaimed:
        while event and event - 1 + waiting[event - 1] >= unclaimed:
            event -= 1
        while heaps[heap] >= unclaimed:
            heap -= 1
        fewest = min(unclaimed - heaps[heap], events - unclaimed, waiting[event])
        first, unclaimed = first - 1, unclaimed - max(1, int(spacing * fewest ** (2 / 3)))
        nodes[first] = unclaimed
    return nodes[first:]


@compiled
def _events_that_end_blocks(waiting: Floats, spacing: float) -> Ints:
    ends, count, event = np.empty(len(waiting), np.int64), 0, 0
    while event < len(waiting):
        ends[count], count = event, count + 1
        event += max(1, int(spacing * math.sqrt(min(event, waiting[event]))))
    return ends[:count]


def _log_b_and_r(terrain: StepTerrain, edges: Floats) -> tuple[Floats, Floats]:
    # Just inside the range, since gamma may be 0 or infinite at 0.
    log_b = np.log(terrain.rate_at(np.maximum(edges, edges[1] / 2)))
    return log_b, terrain.window.decay * edges - log_b


def _parts(terrain: StepTerrain, edges: Floats, waiting: Floats, coarseness: Coarseness) -> Floats:
    """Into how many blocks each stretch between these edges is cut."""
    (log_b, log_r), event = _log_b_and_r(terrain, edges), np.searchsorted(terrain.last_locations, edges[1:])
    waiting, sigma = waiting[event], terrain.measure.sigma
    telling = np.minimum(event + 1, waiting)
    # About rise * waiting events are due in a stretch, even where there are none, as between ties.
    for_due_events = np.abs(np.diff(log_r)) * np.sqrt(waiting) / (1.3 * coarseness.events)
    for_few_events = np.minimum(0.8 / (coarseness.events * np.sqrt(telling)), 3)
    # The sum of c_l, roughly, over the sizes that are not slight.
    sizes = (1 + np.log(waiting)) / (1 + sigma * np.log(waiting)) / np.maximum(telling / 200, 1) ** (2 * sigma / 3)
    for_clusters = terrain.measure.mean_mass * np.diff(edges) * np.exp(sigma * log_b[1:]) * sizes / coarseness.clusters
    return np.ceil(np.max([for_due_events, for_few_events, for_clusters], axis=0))


def _blocks(terrain: StepTerrain, edges: Floats) -> Records:
    stops, widths, (log_b, log_r) = terrain.last_locations, np.diff(edges), _log_b_and_r(terrain, edges)
    blocks, sums = np.empty(len(widths), BLOCK), np.cumulative_sum(stops, include_initial=True)
    blocks["start"], blocks["end"] = edges[:-1], edges[1:]
    blocks["first"] = first = np.searchsorted(stops, edges[:-1], "right")
    blocks["last"] = last = np.searchsorted(stops, edges[1:])
    blocks["passed"] = np.clip(first + ((last - first) * edges[1:] - (sums[last] - sums[first])) / widths, first, last)
    blocks["log_r"], blocks["rise"] = (log_r[:-1] + log_r[1:]) / 2, np.diff(log_r)
    blocks["base"] = terrain.measure.mean_mass * widths * np.exp(terrain.measure.sigma * (log_b[:-1] + log_b[1:]) / 2)
    return blocks
