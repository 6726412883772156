"""A proposed change to the large atoms: building it, judging it, and making it."""

import math

from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.state import NO_ATOM, Record, State, Target
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.search import count_below
from bnpsim.numerics.streams import exponential

ADD, REMOVE, KEEP = 1, -1, 0


@inlined
def slot_for(state: State, location: float) -> int:
    """The number of large atoms before a location."""
    return count_below(state.atoms["location"], 0, state.tally[0].atoms, location)


@callee
def heaviest_between(state: State, low: float, high: float) -> int:
    """The slot of the large atom with the greatest jump above 0 in [low, high), or NO_ATOM."""
    chosen, jump, slot = NO_ATOM, 0.0, slot_for(state, low)
    while slot < state.tally[0].atoms and state.atoms[slot].location < high:
        if state.atoms[slot].jump > jump:
            chosen, jump = slot, state.atoms[slot].jump
        slot += 1
    return chosen


@inlined
def push(state: State, atom: Record, slot: int, action: int, jump: float) -> None:
    """Add a change of `jump` at the atom's location to the proposal, which stays sorted."""
    changes, position = state.changes, state.tally[0].changes
    state.tally[0].changes += 1
    while position and changes[position - 1].location > atom.location:
        changes[position] = changes[position - 1]
        position -= 1
    changes[position] = atom
    changes[position].slot, changes[position].count, changes[position].jump = slot, action, jump


@inlined
def accept_or_reject(target: Target, likelihood: Likelihood, state: State, odds: float, growth: float) -> bool:
    """The Metropolis-Hastings step, for densities with respect to d(log J) d(location).

    `odds` is the proposal's own factor. `growth` is the product of the new jumps over the product of the old.
    The changes add or remove at most one atom on balance.
    """
    tally, log_odds, born = state.tally[0], 0.0, 0
    for index in range(tally.changes):
        change = state.changes[index]
        log_odds += change.count * change.log_base - change.rate * change.jump
        born += change.count
    if born:
        odds *= tally.mass / target.normaliser if born > 0 else target.normaliser / tally.mass
    if target.sigma:
        log_odds -= target.sigma * math.log(growth)
    accepted = math.log(odds) + log_odds + backend.log_ratio(likelihood, state) > -exponential(state.stream)
    if accepted:
        make_changes(likelihood, state)
    return accepted


@inlined
def require_room(state: State, births: int) -> None:
    if state.tally[0].atoms + births >= len(state.atoms):
        raise MemoryError("the sampler has run out of room for large atoms")


@inlined
def make_changes(likelihood: Likelihood, state: State) -> None:
    """Merge the changes whose `log_ratio` was found last."""
    atoms, merged, tally = state.atoms, state.scratch, state.tally[0]
    require_room(state, tally.changes)
    start = source = state.changes[0].slot
    length = 0
    for index in range(tally.changes):
        change = state.changes[index]
        while source < change.slot:
            merged[length] = atoms[source]
            length, source = length + 1, source + 1
        if change.count != REMOVE:
            merged[length] = change
            merged[length].jump += atoms[source].jump if change.count == KEEP else 0.0
            length += 1
        source += change.count != ADD
    born = start + length - source
    if born > 0:
        for index in range(tally.atoms - 1, source - 1, -1):
            atoms[index + born] = atoms[index]
    elif born < 0:
        for index in range(source, tally.atoms):
            atoms[index + born] = atoms[index]
    for index in range(length):
        atoms[start + index] = merged[index]
    tally.atoms += born
    backend.accept(likelihood, state, start, start + length)
