"""Summing over the places of a comb's teeth, which form a Markov chain.

Two successive teeth interact only through the events that lie under both. Each adds a term to the log likelihood, and
an edge carries the total of those terms over the events before it.
"""

import math

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard.state import Record, Records
from bnpsim.numerics.jit import callee, inlined

# For an opening edge, `apart` is the log weight of the earlier tooth's places that share no event with it.
EDGE = np.dtype([("rank", "i8"), ("shared", "f8"), ("apart", "f8")])
# A term this far below another, in logarithms, is lost to rounding.
NEGLIGIBLE = 37.0


@inlined
def log_sum(first: float, second: float) -> float:
    high, gap = max(first, second), abs(first - second)
    return high + math.log(1 + math.exp(-gap)) if gap < NEGLIGIBLE else high


@inlined
def log_overlap(closing: Record, opening: Record) -> float:
    return closing.shared - opening.shared if closing.rank > opening.rank else 0.0


@callee
def sum_out_earlier(earlier: Floats, closings: Records, openings: Records, later: Floats) -> None:
    """Add to the log weight of each place of the later tooth the log of its sum over the earlier tooth's places."""
    source, total = 0, -np.inf
    for point in range(len(later)):
        while source < len(earlier) and closings[source].rank <= openings[point].rank:
            total, source = log_sum(total, earlier[source]), source + 1
        openings[point].apart = total
    source, total = len(earlier) - 1, -np.inf
    for point in range(len(later) - 1, -1, -1):
        while source >= 0 and closings[source].rank > openings[point].rank:
            total, source = log_sum(total, earlier[source] + closings[source].shared), source - 1
        later[point] += log_sum(openings[point].apart, total - openings[point].shared)
