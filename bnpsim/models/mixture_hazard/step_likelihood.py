"""The likelihood for a step kernel, at a cost that does not depend on n.

Apart from a factor exp(-decay t), h_L is constant between the atoms' edges, so its log likelihood is the sum over
those steps of (events outside the urn) * log(level). `backend` says what each function here is for.
Times are on the kernel's clock.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.mixture_hazard.knots import Knots, look_up
from bnpsim.models.mixture_hazard.state import OUTSIDE, Record, Records, State
from bnpsim.numerics import elementary
from bnpsim.numerics.branches import select
from bnpsim.numerics.jit import inlined
from bnpsim.numerics.search import count_below
from bnpsim.numerics.streams import uniform

_ROUNDING = 1e-13


class StepLikelihood(NamedTuple):
    height: float
    decay: float
    lead: float
    lag: float
    middle: float  # of the locations
    tame: bool  # whether exp(decay * (location - middle)) is safe from overflow
    event_times: Floats
    knots: Knots
    cell_edges: Floats
    urn_bits: Keys  # one bit for each event
    urn_before: Ints  # members before each word of `urn_bits`


@inlined
def locate(likelihood: StepLikelihood, atom: Record, location: float) -> bool:
    if not 0 < location < likelihood.knots.end + likelihood.lead:
        return False
    first, opening = look_up(likelihood.knots, location - likelihood.lead)
    last, closing = look_up(likelihood.knots, location + likelihood.lag)
    atom.location, atom.first, atom.last, atom.log_base, atom.prominence = location, first, last, 0.0, 1.0
    _rank_edges(likelihood, atom)
    atom.growth = _growth(likelihood, location - likelihood.middle) if likelihood.tame else np.nan
    atom.exposure = likelihood.height * max(opening - closing, 0.0)
    return True


@inlined
def leverage(likelihood: StepLikelihood, atom: Record, origin: float) -> float:
    return atom.growth if likelihood.tame else _growth(likelihood, atom.location - origin)


@inlined
def coordinate(likelihood: StepLikelihood, location: float) -> tuple[float, float]:
    return location, 1.0


location_at = coordinate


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
def _rank_edges(likelihood: StepLikelihood, atom: Record) -> None:
    atom.opens, atom.closes = _outside_before(likelihood, atom.first), _outside_before(likelihood, atom.last)


@inlined
def atoms_reaching(likelihood: StepLikelihood, state: State, event: int) -> tuple[int, int]:
    started = count_below(state.atoms["first"], 0, state.tally[0].atoms, event + 1)
    return (count_below(state.atoms["last"], 0, started, event + 1) if likelihood.lag < np.inf else 0), started


@inlined
def events_reached(likelihood: StepLikelihood, state: State, atom: Record) -> tuple[int, int]:
    return atom.first, atom.last


@inlined
def level_through(likelihood: StepLikelihood, atom: Record, origin: float) -> float:
    """The total weight of the atoms up to this one."""
    return atom.level * leverage(likelihood, atom, origin)


@inlined
def level_of(likelihood: StepLikelihood, atoms: Records, ended: int, started: int, origin: float) -> float:
    """The total weight of the atoms ended, ..., started - 1."""
    if started == ended:
        return 0.0
    return level_through(likelihood, atoms[started - 1], origin) - (atoms[ended - 1].level if ended else 0.0)


@inlined
def log_of_ratio(level: float, difference: float) -> float:
    """log(1 + difference / level). Most changes are small enough for a series that is exact to rounding."""
    ratio = difference / (2 * level + difference)
    square = ratio * ratio
    if not square < 0.004:
        # An overflow must not outweigh the prior of the vast jump behind it.
        return math.log(min(1 + difference / level, 1e300))
    return ratio * elementary.polynomial(square, (2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3, 2.0))


@inlined
def _end_list(records: Records, length: int, outside: int) -> None:
    """An entry past the last, whose edges are never reached, saves a test at each step of a merge."""
    records[length].opens = records[length].closes = outside


@inlined
def log_ratio(likelihood: StepLikelihood, state: State) -> float:
    """Merge the edges of the atoms and of the changes, and add up the steps between them."""
    atoms, changes, tally = state.atoms, state.changes, state.tally[0]
    outside, origin = len(likelihood.event_times) - tally.members, changes[0].location
    for index in range(tally.changes):
        changes[index].level = changes[index].jump * leverage(likelihood, changes[index], origin)
    _end_list(changes, tally.changes, outside)
    total = difference = 0.0
    extra_cover = opened = closed = 0
    edge, started = changes[0].opens, changes[0].slot
    finite_window = likelihood.lag < np.inf
    ended = count_below(atoms["closes"], 0, started, edge) if finite_window else 0
    while edge < outside:
        opening = changes[opened].opens == edge
        difference += select(opening, changes[opened].level, 0.0)
        extra_cover += select(opening, changes[opened].count, 0)
        opened, started = opened + opening, started + (atoms[started].opens == edge)
        next_change, next_atom = changes[opened].opens, atoms[started].opens
        if finite_window:
            closing = changes[closed].closes == edge
            difference -= select(closing, changes[closed].level, 0.0)
            extra_cover -= select(closing, changes[closed].count, 0)
            closed, ended = closed + closing, ended + (atoms[ended].closes == edge)
            next_change, next_atom = min(next_change, changes[closed].closes), min(next_atom, atoms[ended].closes)
        level = level_of(likelihood, atoms, ended, started, origin)
        if abs(difference) <= _ROUNDING * level:
            # The changes cancel from here to their next edge.
            edge = next_change
            if edge < outside:
                started = count_below(atoms["opens"], started, tally.atoms, edge)
                ended = count_below(atoms["closes"], ended, started, edge)
            continue
        step_end = min(next_change, next_atom)
        if step_end > edge:
            # Counting the cover finds a hazard of exactly 0, which adding and subtracting would miss.
            if started - ended + extra_cover == 0:
                return -np.inf
            total += (step_end - edge) * log_of_ratio(level, difference)
        edge = step_end
    return total


@inlined
def accept(likelihood: StepLikelihood, state: State, start: int, stop: int) -> None:
    atoms, tally = state.atoms, state.tally[0]
    _end_list(atoms, tally.atoms, len(likelihood.event_times) - tally.members)
    for index in range(start, tally.atoms):
        atom = atoms[index]
        carried = level_of(likelihood, atoms, 0, index, atom.location)
        level = atom.jump + (carried * (1 / leverage(likelihood, atom, atom.location)) if likelihood.decay else carried)
        if index >= stop and abs(level - atom.level) <= _ROUNDING / 10 * level:
            break
        atom.level = level


@inlined
def refresh(likelihood: StepLikelihood, state: State) -> None:
    members = 0
    for word in range(len(likelihood.urn_bits)):
        likelihood.urn_before[word] = members
        members += _ones(likelihood.urn_bits[word])
    for index in range(state.tally[0].atoms):
        _rank_edges(likelihood, state.atoms[index])
    accept(likelihood, state, 0, state.tally[0].atoms)


@inlined
def recount(likelihood: StepLikelihood, state: State, event: int) -> None:
    atoms, tally, gained = state.atoms, state.tally[0], 1 if state.owner[event] == OUTSIDE else -1
    for word in range((event >> 6) + 1, len(likelihood.urn_bits)):
        likelihood.urn_before[word] -= gained
    for index in range(tally.atoms):
        atoms[index].opens += gained * (atoms[index].first > event)
        atoms[index].closes += gained * (atoms[index].last > event)
    _end_list(atoms, tally.atoms, len(likelihood.event_times) - tally.members)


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
def _fading(likelihood: StepLikelihood, cluster: Record) -> float:
    """About how much the kernel decays from one of the cluster's first events to the next."""
    if likelihood.decay == 0:
        return 0.0
    events = min(cluster.last - cluster.first, 16)
    return likelihood.decay * (likelihood.event_times[cluster.first + events - 1] - cluster.location) / events


@inlined
def pick_member(likelihood: StepLikelihood, state: State, cluster: Record) -> int:
    """Among those that it covers. The j-th has a chance in proportion to 1 / ((1 + a j) (1 + a j + a))."""
    share, covered = uniform(state.stream), cluster.last - cluster.first
    return cluster.first + int(share * covered / (1 + _fading(likelihood, cluster) * covered * (1 - share)))


@inlined
def member_chance(likelihood: StepLikelihood, state: State, event: int, cluster: Record) -> float:
    fading, covered = _fading(likelihood, cluster), cluster.last - cluster.first
    faded = 1 + fading * (event - cluster.first)
    return (1 + fading * covered) / (covered * faded * (faded + fading))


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
