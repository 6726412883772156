"""Letting the atom behind one of the last events cross the threshold.

Such an atom may be the whole hazard there, and it is as often large as small. Regrouping lets it cross too, but in a
large sample that is rare. Here an event's atom has its jump redrawn as if it explained that event alone. If that
takes it across, the event joins or leaves the urn with it. All else cancels from the Metropolis-Hastings ratio but
the change in prod h_L(Y_i) over the other events. A small jump that stays small is simply kept.
"""

from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.changes import ADD, REMOVE, make_changes, push, slot_for
from bnpsim.models.mixture_hazard.regroup import draw_explaining_atom
from bnpsim.models.mixture_hazard.state import OUTSIDE, State, Target, size_of
from bnpsim.models.mixture_hazard.urn import open_cluster, reassign, redraw_jump
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import exponential, log_uniform_rank

_LAST_EVENTS = 30


@inlined
def _position_in_urn(state: State, event: int) -> int:
    position = state.tally[0].members - 1
    while state.members[position] != event:
        position -= 1
    return position


@callee
def cross_threshold(target: Target, likelihood: Likelihood, state: State, moves: int) -> None:
    """The likelihood must be fresh, and is left so."""
    stream, redrawn = state.stream, state.scratch[0]
    for _ in range(moves if target.events else 0):
        event = target.events - log_uniform_rank(stream, min(target.events, _LAST_EVENTS))
        was_large = state.owner[event] == OUTSIDE
        if not was_large and state.clusters[state.owner[event]].count > 1:
            continue
        slot = draw_explaining_atom(likelihood, state, event) if was_large else -1
        location = state.atoms[slot].location if was_large else state.clusters[state.owner[event]].location
        backend.place(target, likelihood, redrawn, location)
        redrawn.count = 1
        redrawn.jump = redraw_jump(target, state, redrawn)
        if (size_of(redrawn) > 1) == was_large:
            if not was_large:
                state.clusters[state.owner[event]].jump = redrawn.jump
            continue

        # The ratio is worked out with the event in the urn.
        state.tally[0].changes = 0
        if was_large:
            reassign(likelihood, state, event, -1, open_cluster(state, redrawn))
            backend.recount(likelihood, state, event)
            push(state, state.atoms[slot], slot, REMOVE, -state.atoms[slot].jump)
        else:
            push(state, redrawn, slot_for(state, location), ADD, redrawn.jump)
        accepted = backend.log_ratio(likelihood, state) > -exponential(stream)
        if accepted:
            make_changes(likelihood, state)
        if accepted != was_large:
            reassign(likelihood, state, event, _position_in_urn(state, event), OUTSIDE)
            backend.recount(likelihood, state, event)
