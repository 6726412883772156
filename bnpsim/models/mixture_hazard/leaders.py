"""The exact law of the events' clusters, for a step kernel whose windows never close.

An atom then covers all the events after the first in its cluster, which leads it. So only the leaders and the sizes
matter (Ho's S-paths). Let Q_i(j) be the total weight of clustering the first i events together with j given
later ones, which wait for a leader. Event i either waits too, or leads l of them:

    Q_i(j) = Q_(i-1)(j + 1) + sum_l C(j, l) W_i(l + 1) Q_(i-1)(j - l),      Q_0(j) = [j = 0],

where W_i(k) is a cluster's weight in `cluster_law`. For Q_i(j) / j! the sum is a convolution. The table holds the
logarithm of that over r^j, with r taken at event i, and a draw walks back through it from Q_n(0).
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.mixture_hazard.junctions import NEGLIGIBLE
from bnpsim.numerics import elementary
from bnpsim.numerics.branches import usually
from bnpsim.numerics.convolution import PADDING, convolve
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.numerics.streams import exponential, uniform

# A row can span thousands of powers of e, so it is summed in stretches over which it rises by at most this many.
_STRETCH = 100.0


class Table(NamedTuple):
    starts: Ints  # of each event's row in the next two arrays; a row has one entry for each event from its own on
    weights: Floats  # from `cluster_law.weigh_clusters`
    log_totals: Floats  # each row up to a constant
    rises: Floats  # in log r, from the event before to this one
    log_counts: Floats  # log(j + 1)


@inlined
def _row_of(table: Table, event: int) -> slice:
    return slice(table.starts[event], table.starts[event + 1])


@inlined
def _row_before(table: Table, event: int, row: Floats) -> None:
    """The totals of the events before this one, measured against this one's r."""
    earlier = table.log_totals[_row_of(table, max(event - 1, 0))][: len(row) if event else 0]
    for waiting in range(len(earlier)):
        row[waiting] = earlier[waiting] - waiting * table.rises[event]
    for waiting in range(len(earlier), len(row)):
        row[waiting] = -np.inf if waiting else 0.0


@callee
def _log_convolve(log_row: Floats, weights: Floats, work: Floats, result: Floats) -> None:
    """The weights fall, but slowly. So a sum is on the scale of the row's highest value so far."""
    shares, scaled, length = work[0], work[1], len(result)
    for index in range(length):
        shares[PADDING + index] = weights[index] / weights[0]
    reach = NEGLIGIBLE + math.log(length / shares[PADDING + length - 1])
    first = stop = 0
    while stop < length:
        start, scale = stop, log_row[stop]
        while stop < length and log_row[stop] <= scale + _STRETCH:
            stop += 1
        while log_row[first] < scale - reach:
            first += 1
        inputs, sums = log_row[first:stop], result[start:stop]
        for index in range(len(inputs)):
            scaled[index] = elementary.floored_exp(inputs[index] - scale)
        convolve(scaled, len(inputs), shares, sums)
        scale += math.log(weights[0])
        for index in range(len(sums)):
            sums[index] = elementary.log(sums[index]) + scale


@compiled
def sum_over_leaders(table: Table) -> None:
    """Fill in the totals."""
    events = len(table.rises)
    before, work = np.empty(events + 1), np.zeros((2, events + PADDING))
    for event in range(events):
        row = table.log_totals[_row_of(table, event)]
        _row_before(table, event, before[: len(row) + 1])
        _log_convolve(before, table.weights[_row_of(table, event)], work, row)
        for waiting in range(len(row)):
            leads, waits = row[waiting], table.log_counts[waiting] + before[waiting + 1]
            row[waiting] = max(leads, waits) + elementary.log1p(elementary.floored_exp(-abs(leads - waits)))


@inlined
def _draw_followers(
    weights: Floats, before: Floats, ratios: Floats, waiting: int, log_total: float, chance: float
) -> int:
    share = 0.0
    for followers in range(waiting):
        left = np.uint64(waiting - followers)
        # A product saves an exponential, but cannot climb back from 0.
        share = share * ratios[left] if usually(share > 1e-100) else elementary.floored_exp(before[left] - log_total)
        chance -= weights[np.uint64(followers)] * share
        if chance < 0:
            return followers
    return waiting


@compiled
def draw_clusters(table: Table, stream: Keys, draws: int, clusters: np.ndarray) -> int:
    """List each cluster's draw, leader and size in three rows, latest leaders first, and return how many there are.

    The draws walk back side by side, so each row of the table is fetched once.
    """
    events, count = len(table.rises), 0
    before, ratios, hazards = np.empty(events + 1), np.empty(events), np.empty(events)
    waiting, patience = np.zeros(draws, np.int64), np.empty(draws)
    for draw in range(draws):
        patience[draw] = exponential(stream)
    for event in range(events - 1, -1, -1):
        row, weights = table.log_totals[_row_of(table, event)], table.weights[_row_of(table, event)]
        _row_before(table, event, before[: len(row) + 1])
        for index in range(len(row)):
            hazards[index] = row[index] - table.log_counts[index] - before[index + 1]  # -log P(it waits)
            ratios[index] = elementary.floored_exp(before[index] - before[index + 1])
        for draw in range(draws):
            patience[draw] -= hazards[np.uint64(waiting[draw])]
            if usually(patience[draw] > 0):
                waiting[draw] += 1
                continue
            own = waiting[draw]
            chance = -elementary.expm1(-hazards[own]) * uniform(stream)
            followers = _draw_followers(weights, before, ratios, own, row[own], chance)
            clusters[0, count], clusters[1, count], clusters[2, count] = draw, event, followers + 1
            waiting[draw], patience[draw], count = own - followers, exponential(stream), count + 1
    return count
