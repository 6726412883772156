"""Moves on combs: large atoms that stand one window's width apart.

Under a window of finite width, each tooth's hazard takes over where the last one's ends, so the data hardly see
the comb's position or its height, yet hold each tooth fast to its neighbours. A tooth is the only atom with a
jump above a random bar that lies within a random tolerance of where it is due.
"""

from typing import NamedTuple

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.changes import ADD, KEEP, REMOVE, accept_or_reject, push, slot_for
from bnpsim.models.mixture_hazard.state import MOST_CHANGES, State, Target, size_of
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import below, normal, uniform

_MOST_TEETH_EACH_WAY = (MOST_CHANGES // 2 - 1) // 2
_NONE, _SEVERAL = -1, -2
# Rows of the state's scratch array.
_MOVED, _NEW_DRIVER = range(2)


class Combs(NamedTuple):
    period: float
    tolerances: Floats  # equally likely
    steps: Floats
    typical_jump: float
    typical_size: float


@callee
def _tooth_near(state: State, due: float, tolerance: float, bar: float, ignored: int) -> int:
    found, slot = _NONE, slot_for(state, due - tolerance)
    while slot < state.tally[0].atoms and state.atoms[slot].location < due + tolerance:
        if state.atoms[slot].jump > bar and slot != ignored:
            found = slot if found == _NONE else _SEVERAL
        slot += 1
    return found


@inlined
def _shift_comb(target: Target, likelihood: Likelihood, combs: Combs, state: State, driver: int) -> bool:
    """Push the changes that move a comb as one. False unless the move back would find the same teeth."""
    stream, atoms, moved = state.stream, state.atoms, state.scratch[_MOVED]
    bar, tolerance = uniform(stream) * atoms[driver].jump, combs.tolerances[below(stream, len(combs.tolerances))]
    step = combs.steps[below(stream, len(combs.steps))] * normal(stream)
    if tolerance + abs(step) > combs.period / 2:
        return False
    for direction in (-1, 1):
        tooth = driver
        for count in range(_MOST_TEETH_EACH_WAY + 1):
            if count or direction > 0:
                location, moved.jump = atoms[tooth].location + step, atoms[tooth].jump
                if not (backend.place(target, likelihood, moved, location) and size_of(moved) > 1):
                    return False
                if tooth == driver:
                    state.scratch[_NEW_DRIVER] = moved
                push(state, atoms[tooth], tooth, REMOVE, -moved.jump)
                push(state, moved, slot_for(state, location), ADD, moved.jump)
            due = atoms[tooth].location + direction * combs.period
            tooth = _tooth_near(state, due, tolerance, bar, _NONE)
            rival = _tooth_near(state, due + step, tolerance, bar, tooth)
            if (tooth >= 0 and rival != _NONE) or (tooth < 0 and rival >= 0):
                return False
            if tooth < 0:
                break
    return state.tally[0].changes > 2


@inlined
def _trade_between_combs(combs: Combs, state: State, driver: int) -> float:
    """Push the changes that raise one comb and lower the next. Return the growth of the jumps, or 0 to stop."""
    stream, atoms = state.stream, state.atoms
    bar, tolerance = uniform(stream) ** 2 * combs.typical_jump, combs.tolerances[below(stream, len(combs.tolerances))]
    trade, partner = uniform(stream) ** 2 * combs.typical_jump * normal(stream) / 2, driver + 1
    while partner < state.tally[0].atoms and atoms[partner].jump <= bar:
        partner += 1
    if atoms[driver].jump <= bar or partner == state.tally[0].atoms:
        return 0.0
    growth, state.scratch[_NEW_DRIVER] = 1.0, atoms[driver]
    state.scratch[_NEW_DRIVER].jump += trade
    for direction in (-1, 1):
        raised, lowered = driver, partner
        for count in range(_MOST_TEETH_EACH_WAY + 1):
            # Teeth that are this far apart cannot be taken twice.
            if not 4 * tolerance < atoms[lowered].location - atoms[raised].location < combs.period - 4 * tolerance:
                break
            if count or direction > 0:
                for tooth, change in ((raised, trade), (lowered, -trade)):
                    jump = atoms[tooth].jump + change
                    if not (jump > bar and jump * atoms[tooth].size_per_jump > 1):
                        return 0.0
                    growth *= jump / atoms[tooth].jump
                    push(state, atoms[tooth], tooth, KEEP, change)
            raised = _tooth_near(state, atoms[raised].location + direction * combs.period, tolerance, bar, _NONE)
            lowered = _tooth_near(state, atoms[lowered].location + direction * combs.period, tolerance, bar, _NONE)
            if raised < 0 or lowered < 0:
                break
    return growth if state.tally[0].changes > 2 else 0.0


@callee
def move_combs(target: Target, likelihood: Likelihood, combs: Combs, state: State, moves: int) -> None:
    for _ in range(moves if state.tally[0].atoms else 0):
        driver, state.tally[0].changes = below(state.stream, state.tally[0].atoms), 0
        # Only combs of heavy atoms are slow, so lighter drivers are often passed over.
        attention = min(1.0, size_of(state.atoms[driver]) / combs.typical_size)
        if uniform(state.stream) > attention:
            continue
        if uniform(state.stream) < 0.85:
            growth = 1.0 if _shift_comb(target, likelihood, combs, state, driver) else 0.0
        else:
            growth = _trade_between_combs(combs, state, driver)
        if growth:
            odds = min(1.0, size_of(state.scratch[_NEW_DRIVER]) / combs.typical_size) / attention
            accept_or_reject(target, likelihood, state, odds / growth, growth)
