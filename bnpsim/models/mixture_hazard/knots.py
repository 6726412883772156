"""The events before any time and the exposure after it, for a step kernel. Times are on the kernel's clock."""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard.state import Record, Records
from bnpsim.numerics.branches import prefetch
from bnpsim.numerics.jit import compiled, inlined
from bnpsim.numerics.search import count_below

# A knot is a distinct entry or exit time. `at_risk` holds just before it, and `remaining` is the exposure after it:
# Q(t) = int_t^inf R(s) exp(-decay (s - t)) ds.
_KNOT = np.dtype([("time", "f8"), ("remaining", "f8"), ("at_risk", "i4"), ("events_before", "i4")])
_CACHED_BUCKETS = 8192
_LONGEST_WALK = 1024


class Knots(NamedTuple):
    rows: Records
    end: float  # the last one's time
    events: int
    decay: float
    buckets_per_time: float
    bucket_starts: np.ndarray  # the first knot in or after each of some equal stretches of time


def tabulate_knots(exits: Floats, entries: Floats, event_times: Floats, decay: float) -> Knots:
    """From three sorted arrays."""
    # NumPy, unlike Numba, asks for huge pages, which make a look-up among a million knots quicker.
    rows = _merge_times(exits, entries, event_times, decay, np.empty(2 * len(exits) + 1, _KNOT))
    end, buckets = float(rows["time"][-1]), min(len(rows), max(_CACHED_BUCKETS, len(rows) // 8))
    buckets_per_time = buckets / end if end else 0.0
    crowding = np.bincount((rows["time"] * buckets_per_time).astype(np.int64), minlength=buckets + 1)
    bucket_starts = np.concatenate([[0], np.cumsum(crowding)]).astype(np.int32)
    return Knots(rows, end, len(event_times), decay, buckets_per_time, bucket_starts)


@compiled
def _merge_times(exits: Floats, entries: Floats, event_times: Floats, decay: float, knots: Records) -> Records:
    """Into the start of `knots`. The first knot is at 0."""
    used = exited = entered = ended = 0
    time = 0.0
    while True:
        knots[used].time, knots[used].at_risk = time, entered - exited
        while ended < len(event_times) and event_times[ended] < time:
            ended += 1
        knots[used].events_before = ended
        used += 1
        while entered < len(entries) and entries[entered] <= time:
            entered += 1
        while exited < len(exits) and exits[exited] <= time:
            exited += 1
        if exited == len(exits):
            break
        time = min(exits[exited], entries[entered]) if entered < len(entries) else exits[exited]
    knots[used - 1].remaining = 0.0
    for index in range(used - 2, -1, -1):
        knots[index].remaining = _remaining_before(knots[index + 1], knots[index].time, decay)
    return knots[:used]


@inlined
def _remaining_before(knot: Record, time: float, decay: float) -> float:
    gap = knot.time - time
    if decay == 0:
        return knot.remaining + knot.at_risk * gap
    scaled = decay * gap
    lost = (
        scaled * (1 - scaled / 2 * (1 - scaled * (1 / 3) * (1 - scaled / 4))) if scaled < 1e-3 else -math.expm1(-scaled)
    )
    return knot.remaining * (1 - lost) + knot.at_risk * lost / decay


@inlined
def _guess_knot(knots: Knots, time: float) -> tuple[int, int, int]:
    """The least, the likeliest and the greatest index of the first knot at or after a time in the data's range."""
    position = time * knots.buckets_per_time
    bucket = int(position)
    start, stop = knots.bucket_starts[bucket], knots.bucket_starts[bucket + 1]
    return start, start + int((position - bucket) * (stop - start)), stop


@inlined
def expect_look_up(knots: Knots, time: float) -> None:
    """Fetch what `look_up` will need. In a large sample, waiting for it is most of the cost."""
    guess = _guess_knot(knots, min(max(time, 0.0), knots.end))[1]
    prefetch(knots.rows, guess - 1)
    prefetch(knots.rows, guess + 1)


@inlined
def look_up(knots: Knots, time: float) -> tuple[int, float]:
    """The number of events before `time`, and the exposure after it."""
    if time >= knots.end and time > 0:
        return knots.events, 0.0
    rows, time = knots.rows, max(time, 0.0)
    start, index, stop = _guess_knot(knots, time)
    if stop - start > _LONGEST_WALK:
        index = count_below(rows["time"], start, stop, time)
    else:  # A walk from a good guess waits for memory once, and bisection at every step.
        while rows[index].time < time:
            index += 1
        while index > start and rows[index - 1].time >= time:
            index -= 1
    return rows[index].events_before, _remaining_before(rows[index], time, knots.decay)
