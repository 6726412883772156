"""The likelihood for a step kernel, at a cost that does not depend on n.

Apart from a factor exp(-decay t), h_L is constant between the atoms' edges, so its log likelihood is the sum over
those steps of (events outside the urn) * log(level). `backend` says what each function here is for.
Times are on the kernel's clock.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.mixture_hazard.state import Record, Records, State, count_below
from bnpsim.numerics.jit import compiled, inlined
from bnpsim.numerics.streams import uniform

# A knot is a distinct entry or exit time. `at_risk` holds just before it, and `remaining` is the exposure after it:
# Q(t) = int_t^inf R(s) exp(-decay (s - t)) ds.
KNOT = np.dtype([("time", "f8"), ("at_risk", "f8"), ("remaining", "f8"), ("events_before", "i8")])
_ROUNDING = 1e-13


class StepLikelihood(NamedTuple):
    height: float
    decay: float
    lead: float
    lag: float
    tame: bool  # whether exp(decay * location) is safe from overflow
    event_times: Floats
    knots: Records
    buckets_per_time: float
    bucket_starts: np.ndarray  # the first knot in or after each of some equal stretches of time
    cell_edges: Floats
    urn_bits: Keys  # one bit for each event
    urn_before: Ints  # members before each word of `urn_bits`


@compiled
def tabulate_knots(exits: Floats, entries: Floats, event_times: Floats, decay: float) -> Records:
    """From three sorted arrays. The first knot is at 0."""
    knots = np.empty(len(exits) + len(entries) + 1, KNOT)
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
    lost = scaled * (1 - scaled / 2 * (1 - scaled / 3 * (1 - scaled / 4))) if scaled < 1e-3 else -math.expm1(-scaled)
    return knot.remaining * (1 - lost) + knot.at_risk * lost / decay


@inlined
def _look_up(likelihood: StepLikelihood, time: float) -> tuple[int, float]:
    """The number of events before `time`, and the exposure after it."""
    knots = likelihood.knots
    if time >= knots[len(knots) - 1].time and time > 0:
        return len(likelihood.event_times), 0.0
    time = max(time, 0.0)
    bucket = int(time * likelihood.buckets_per_time)
    index = np.int64(likelihood.bucket_starts[bucket])
    length = likelihood.bucket_starts[bucket + 1] - index
    while length > 0:
        half = length >> 1
        index += (length - half) * (knots[index + half].time < time)
        length = half
    return knots[index].events_before, _remaining_before(knots[index], time, likelihood.decay)


@inlined
def locate(likelihood: StepLikelihood, atom: Record, location: float) -> bool:
    if not 0 < location < likelihood.knots[len(likelihood.knots) - 1].time + likelihood.lead:
        return False
    first, opening = _look_up(likelihood, location - likelihood.lead)
    last, closing = _look_up(likelihood, location + likelihood.lag)
    atom.location, atom.first, atom.last, atom.log_base = location, first, last, 0.0
    atom.growth = _growth(likelihood, location) if likelihood.tame else np.nan
    atom.exposure = likelihood.height * max(opening - closing, 0.0)
    return True


@inlined
def leverage(likelihood: StepLikelihood, atom: Record, origin: float) -> float:
    return atom.growth if likelihood.tame else _growth(likelihood, atom.location - origin)


@inlined
def _growth(likelihood: StepLikelihood, distance: float) -> float:
    return math.exp(likelihood.decay * distance) if likelihood.decay else 1.0


@inlined
def _ones(word: np.uint64) -> int:
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@inlined
def _outside_before(likelihood: StepLikelihood, event: int) -> int:
    earlier = likelihood.urn_bits[event >> 6] & ((np.uint64(1) << np.uint64(event & 63)) - np.uint64(1))
    return event - likelihood.urn_before[event >> 6] - _ones(earlier)


@inlined
def atoms_reaching(likelihood: StepLikelihood, state: State, event: int) -> tuple[int, int]:
    atoms, ended, started = state.atoms, 0, 0
    length = state.tally[0].atoms
    while length > 0:
        half = length >> 1
        started += (length - half) * (atoms[started + half].first <= event)
        if likelihood.lag < np.inf:
            ended += (length - half) * (atoms[ended + half].last <= event)
        length = half
    return ended, started


@inlined
def _level(likelihood: StepLikelihood, atoms: Records, ended: int, started: int, origin: float) -> float:
    """The total weight of the atoms ended, ..., started - 1."""
    if started == ended:
        return 0.0
    latest = atoms[started - 1]
    return latest.level * leverage(likelihood, latest, origin) - (atoms[ended - 1].level if ended else 0.0)


@inlined
def _log_of_ratio(level: float, difference: float) -> float:
    """log(1 + difference / level). Most changes are small enough for a series that is exact to rounding."""
    ratio = difference / (2 * level + difference)
    square = ratio * ratio
    if not square < 0.004:
        return math.log(1 + difference / level)
    return ratio * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9 + square * (2 / 11))))))


@inlined
def log_ratio(likelihood: StepLikelihood, state: State) -> float:
    atoms, changes, tally = state.atoms, state.changes, state.tally[0]
    events, origin = len(likelihood.event_times), changes[0].location
    total = difference = 0.0
    extra_cover = opened = closed = 0
    event = changes[0].first
    ended, started = atoms_reaching(likelihood, state, event)
    outside = _outside_before(likelihood, event)
    while event < events:
        while opened < tally.changes and changes[opened].first <= event:
            changes[opened].level = changes[opened].jump * leverage(likelihood, changes[opened], origin)
            difference += changes[opened].level
            extra_cover += changes[opened].count
            opened += 1
        while closed < opened and changes[closed].last <= event:
            difference -= changes[closed].level
            extra_cover -= changes[closed].count
            closed += 1
        if closed == tally.changes:
            break
        while started < tally.atoms and atoms[started].first <= event:
            started += 1
        while ended < started and atoms[ended].last <= event:
            ended += 1
        level = _level(likelihood, atoms, ended, started, origin)
        step_end = changes[closed].last
        # Where the helpers have absorbed the change, nothing differs until the windows close.
        absorbed = opened == tally.changes and closed == 0 and abs(difference) <= _ROUNDING * level
        if not absorbed:
            if opened < tally.changes:
                step_end = min(step_end, changes[opened].first)
            if started < tally.atoms:
                step_end = min(step_end, atoms[started].first)
            if ended < started:
                step_end = min(step_end, atoms[ended].last)
        outside_next = _outside_before(likelihood, step_end)
        if not absorbed and outside_next > outside:
            # Counting the cover finds a hazard of exactly 0, which adding and subtracting would miss.
            if started - ended + extra_cover == 0:
                return -np.inf
            total += (outside_next - outside) * _log_of_ratio(level, difference)
        event, outside = step_end, outside_next
    return total


@inlined
def accept(likelihood: StepLikelihood, state: State, start: int, stop: int) -> None:
    atoms = state.atoms
    for index in range(start, state.tally[0].atoms):
        atom = atoms[index]
        carried = _level(likelihood, atoms, 0, index, atom.location)
        level = atom.jump + (carried * (1 / leverage(likelihood, atom, atom.location)) if likelihood.decay else carried)
        if index >= stop and abs(level - atom.level) <= _ROUNDING / 10 * level:
            break
        atom.level = level


@inlined
def refresh(likelihood: StepLikelihood, state: State) -> None:
    accept(likelihood, state, 0, state.tally[0].atoms)
    members = 0
    for word in range(len(likelihood.urn_bits)):
        likelihood.urn_before[word] = members
        members += _ones(likelihood.urn_bits[word])


@inlined
def note_membership(likelihood: StepLikelihood, event: int, joining: bool) -> None:
    likelihood.urn_bits[event >> 6] ^= np.uint64(1) << np.uint64(event & 63)


@inlined
def large_hazard(likelihood: StepLikelihood, state: State, event: int) -> float:
    ended, started = atoms_reaching(likelihood, state, event)
    if started == ended:
        return 0.0
    latest = state.atoms[started - 1]
    return (latest.level - (state.atoms[ended - 1].level if ended else 0.0)) * kernel_at(likelihood, event, latest)


@inlined
def kernel_at(likelihood: StepLikelihood, event: int, atom: Record) -> float:
    if not atom.first <= event < atom.last:
        return 0.0
    return likelihood.height * _growth(likelihood, atom.location - likelihood.event_times[event])


@inlined
def _reach(likelihood: StepLikelihood, time: float) -> float:
    """The integral of k(time, x) / height over x."""
    if likelihood.decay:
        return -math.expm1(-likelihood.decay * time) / likelihood.decay
    return likelihood.lead + min(time, likelihood.lag)


@inlined
def draw_location(likelihood: StepLikelihood, stream: Keys, event: int) -> float:
    """In proportion to the kernel at the event."""
    time = likelihood.event_times[event]
    distance = uniform(stream) * _reach(likelihood, time)
    if likelihood.decay:
        return time + math.log1p(-likelihood.decay * distance) / likelihood.decay
    return time + likelihood.lead - distance


@inlined
def kernel_over_proposal(likelihood: StepLikelihood, event: int, atom: Record) -> float:
    covered = atom.first <= event < atom.last
    return likelihood.height * _reach(likelihood, likelihood.event_times[event]) if covered else 0.0


@inlined
def cell_of(likelihood: StepLikelihood, location: float) -> int:
    return count_below(likelihood.cell_edges, 1, len(likelihood.cell_edges) - 1, location) - 1


@inlined
def deposit(likelihood: StepLikelihood, cluster: Record, cells: Floats) -> None:
    cells[cluster.slot] += cluster.jump
