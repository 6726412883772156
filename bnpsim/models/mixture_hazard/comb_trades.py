"""Trading height between two combs: rows of large atoms that stand one window's width apart.

Under a window of finite width, each tooth's hazard takes over where the last one's ends, so the data hardly see
a comb's height, yet hold each tooth fast to its neighbours. Here a tooth is the only atom with a jump above a
random bar that lies within a random tolerance of where it is due.
"""

from typing import NamedTuple

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard.changes import KEEP, accept_or_reject, push, slot_for
from bnpsim.models.mixture_hazard.state import State, Target
from bnpsim.models.mixture_hazard.step_likelihood import StepLikelihood
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import below, normal, uniform

_MOST_TEETH_EACH_WAY = 7
_NONE, _SEVERAL = -1, -2


class Trades(NamedTuple):
    period: float
    tolerances: Floats  # equally likely
    typical_jump: float


@callee
def _tooth_near(state: State, due: float, tolerance: float, bar: float) -> int:
    found, slot = _NONE, slot_for(state, due - tolerance)
    while slot < state.tally[0].atoms and state.atoms[slot].location < due + tolerance:
        if state.atoms[slot].jump > bar:
            found = slot if found == _NONE else _SEVERAL
        slot += 1
    return found


@inlined
def _propose_trade(trades: Trades, state: State) -> float:
    """Push the changes that raise one comb and lower the next. Return the growth of the jumps, or 0 to stop."""
    stream, atoms, driver = state.stream, state.atoms, below(state.stream, state.tally[0].atoms)
    bar, partner = uniform(stream) ** 2 * trades.typical_jump, driver + 1
    if atoms[driver].jump <= bar:
        return 0.0
    while partner < state.tally[0].atoms and atoms[partner].jump <= bar:
        partner += 1
    if partner == state.tally[0].atoms:
        return 0.0
    tolerance = trades.tolerances[below(stream, len(trades.tolerances))]
    trade, growth = uniform(stream) ** 2 * trades.typical_jump * normal(stream) / 2, 1.0
    for direction in (-1, 1):
        raised, lowered = driver, partner
        for count in range(_MOST_TEETH_EACH_WAY + 1):
            # Teeth that are this far apart cannot be taken twice.
            if not 4 * tolerance < atoms[lowered].location - atoms[raised].location < trades.period - 4 * tolerance:
                break
            if count or direction > 0:
                for tooth, change in ((raised, trade), (lowered, -trade)):
                    jump = atoms[tooth].jump + change
                    if not (jump > bar and jump * atoms[tooth].size_per_jump > 1):
                        return 0.0
                    growth *= jump / atoms[tooth].jump
                    push(state, atoms[tooth], tooth, KEEP, change)
            raised = _tooth_near(state, atoms[raised].location + direction * trades.period, tolerance, bar)
            lowered = _tooth_near(state, atoms[lowered].location + direction * trades.period, tolerance, bar)
            if raised < 0 or lowered < 0:
                break
    return growth if state.tally[0].changes > 2 else 0.0


@callee
def trade_between_combs(target: Target, likelihood: StepLikelihood, trades: Trades, state: State, moves: int) -> None:
    for _ in range(moves if state.tally[0].atoms else 0):
        state.tally[0].changes = 0
        growth = _propose_trade(trades, state)
        if growth:
            accept_or_reject(target, likelihood, state, 1 / growth, growth)
