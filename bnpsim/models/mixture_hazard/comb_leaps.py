"""A Metropolis-Hastings move that gives the first comb another phase, and leaves the steps of h where they are.

The first tooth is the heaviest atom in the first half period. Each later one is the heaviest near a period on. New
locations come from `leap_plan`. A tooth either takes its whole jump there, or swaps roles with a lighter partner near
its new location: if c is the last jump that went whole, then

    tooth J at x, partner p near x'   become   remnant J - c near x, tooth p + c at x'.

Only the height c has then moved, which the data do not see. The same move undoes it.
"""

import math
from typing import NamedTuple

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.changes import ADD, REMOVE, accept_or_reject, heaviest_between, push, slot_for
from bnpsim.models.mixture_hazard.comb_routes import Routes, cell_of
from bnpsim.models.mixture_hazard.leap_plan import LeapPlan, draw_teeth, log_density
from bnpsim.models.mixture_hazard.state import NO_ATOM, Record, Records, State, Target, size_of
from bnpsim.models.mixture_hazard.step_likelihood import StepLikelihood
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import exponential, uniform

# In periods. With these, nothing that one tooth's leap changes is near another tooth.
_NEAR, _LONGEST_LEAP = 0.08, 0.6
_SHORTEST_LEAP = 0.05  # of the last tooth; `comb_gibbs` makes the shorter ones


class Leaps(NamedTuple):
    plan: LeapPlan
    swap_chances: Floats  # for each tooth; 0 for the first
    old: Records  # the teeth, each with its slot, and its cell as `count`
    new: Records


@inlined
def _range_of_tooth(period: float, teeth: Records, index: int) -> tuple[float, float]:
    """Where it is looked for, given the tooth before."""
    if index == 0:
        return 0.0, period / 2
    due = teeth[index - 1].location + period
    return due - _NEAR * period, due + _NEAR * period


@callee
def _find_teeth(routes: Routes, state: State, teeth: Records) -> bool:
    for index in range(len(teeth)):
        low, high = _range_of_tooth(routes.period, teeth, index)
        slot = heaviest_between(state, low, high)
        if slot == NO_ATOM:
            return False
        teeth[index] = state.atoms[slot]
        teeth[index].slot, teeth[index].count = slot, cell_of(routes, teeth[index].location)
    return True


@inlined
def _slack(period: float, tooth: Record, carried: float, jump: float) -> float:
    """How far a light atom can stand from the tooth's place before the data notice."""
    return period / (10 + jump * jump * tooth.exposure / (2 * carried))


@inlined
def _appeal(period: float, tooth: Record, carried: float, atom: Record) -> float:
    """As the tooth's partner: the atom's jump, times the density that a remnant of that jump has at its location."""
    slack = _slack(period, tooth, carried, atom.jump)
    return atom.jump * math.exp(-abs(atom.location - tooth.location) / slack) / slack


@callee
def _choose_partner(period: float, state: State, tooth: Record, carried: float) -> tuple[int, float]:
    """Among the atoms near the tooth, by their appeal. Return its slot, and the total appeal."""
    chosen, total = NO_ATOM, 0.0
    for slot in range(
        slot_for(state, tooth.location - _NEAR * period), slot_for(state, tooth.location + _NEAR * period)
    ):
        appeal = _appeal(period, tooth, carried, state.atoms[slot])
        total += appeal
        chosen = slot if uniform(state.stream) * total < appeal else chosen
    return chosen, total


@inlined
def _take_out(state: State, slot: int) -> None:
    """The atom has no jump until `_put_back`, so that no search finds it."""
    push(state, state.atoms[slot], slot, REMOVE, -state.atoms[slot].jump)
    state.atoms[slot].jump = 0.0


@inlined
def _put_back(state: State) -> None:
    for index in range(state.tally[0].changes):
        change = state.changes[index]
        if change.count == REMOVE:
            state.atoms[change.slot].jump = -change.jump


@callee
def _swap_roles(
    target: Target, likelihood: StepLikelihood, period: float, state: State, old: Record, new: Record, carried: float
) -> tuple[float, float]:
    """Take out a partner, and add the first scratch row as the remnant. Return the odds (0 to stop) and the growth."""
    remnant, (slot, forward) = state.scratch[0], _choose_partner(period, state, new, carried)
    distance = exponential(state.stream) * _slack(period, old, carried, old.jump - carried)
    location = old.location + math.copysign(distance, uniform(state.stream) - 0.5)
    if not (slot != NO_ATOM and distance < _NEAR * period and backend.place(target, likelihood, remnant, location)):
        return 0.0, 1.0
    partner_jump = state.atoms[slot].jump
    remnant.jump, new.jump = old.jump - carried, partner_jump + carried
    if not size_of(remnant) > 1:
        return 0.0, 1.0
    _take_out(state, slot)
    push(state, remnant, slot_for(state, location), ADD, remnant.jump)
    backward = _choose_partner(period, state, old, carried)[1] + _appeal(period, old, carried, remnant)
    return (forward / partner_jump) / (backward / remnant.jump), new.jump * remnant.jump / (old.jump * partner_jump)


@callee
def _propose_leap(target: Target, likelihood: StepLikelihood, leaps: Leaps, state: State) -> tuple[float, float]:
    """Push the changes. Return the odds of the swaps (0 to stop), and the product of the new jumps over the old."""
    period, remnant, odds, growth, carried = leaps.plan.routes.period, state.scratch[0], 1.0, 1.0, 0.0
    for index in range(len(leaps.old)):
        old, new, (low, high) = leaps.old[index], leaps.new[index], _range_of_tooth(period, leaps.new, index)
        in_reach = low < new.location < high and abs(new.location - old.location) < _LONGEST_LEAP * period
        if not (in_reach and backend.place(target, likelihood, new, new.location)):
            return 0.0, 1.0
        _take_out(state, old.slot)
        heaviest = 0.0
        if uniform(state.stream) < leaps.swap_chances[index]:
            swap_odds, swap_growth = _swap_roles(target, likelihood, period, state, old, new, carried)
            odds, growth = odds * swap_odds, growth * swap_growth
            heaviest = remnant.jump * (low < remnant.location < high)
        else:
            carried = new.jump = old.jump
        # The move back must find the new tooth.
        rival = heaviest_between(state, low, high)
        heaviest = max(heaviest, state.atoms[rival].jump if rival != NO_ATOM else 0.0)
        if not (odds > 0 and new.jump > heaviest and size_of(new) > 1):
            return 0.0, 1.0
        push(state, new, slot_for(state, new.location), ADD, new.jump)
    return odds, growth


@callee
def leap_comb(target: Target, likelihood: StepLikelihood, leaps: Leaps, state: State, moves: int) -> None:
    plan, last = leaps.plan, leaps.old[len(leaps.old) - 1]
    found = _find_teeth(plan.routes, state, leaps.old)
    for _ in range(moves if found else 0):
        if not draw_teeth(plan, state.stream, leaps.new, last.location, _SHORTEST_LEAP * plan.routes.period):
            continue
        state.tally[0].changes = 0
        odds, growth = _propose_leap(target, likelihood, leaps, state)
        _put_back(state)
        if odds > 0:
            odds *= math.exp(log_density(plan, leaps.old) - log_density(plan, leaps.new)) / growth
            if accept_or_reject(target, likelihood, state, odds, growth):
                _find_teeth(plan.routes, state, leaps.old)
