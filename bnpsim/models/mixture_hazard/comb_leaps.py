"""A Metropolis-Hastings move that gives the first comb another phase, and leaves the steps of h where they are.

The first tooth is the heaviest atom in about the first half period. Each later one is the heaviest near a period on.
New locations come from `leap_plan`. A tooth either takes its whole jump there, or swaps roles with a lighter partner
near its new location. The lighter of the first two teeth always goes whole. If c is its jump, or the latest since that
went whole, then

    tooth J at x, partner p near x'   become   remnant J - c near x, tooth p + c at x'.

Only the height c has then moved, which the data do not see. The same move undoes it.

Few leaps suit the light atoms, and a draw from the plan costs far more than finding that out. So the chain keeps a pool
of draws as auxiliary variables, and a leap exchanges the comb's locations with one of them.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.changes import ADD, REMOVE, accept_or_reject, heaviest_between, push, slot_for
from bnpsim.models.mixture_hazard.leap_plan import LeapPlan, draw_teeth, log_density
from bnpsim.models.mixture_hazard.state import ATOM, NO_ATOM, Record, Records, State, Target, size_of
from bnpsim.models.mixture_hazard.step_likelihood import StepLikelihood
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import below, exponential, uniform

# In periods. With these, nothing that one tooth's leap changes is near another tooth.
_NEAR, _LONGEST_LEAP = 0.08, 0.6
_SHORTEST_LEAP = 0.05  # of the last tooth; `comb_gibbs` makes the shorter ones
_LATEST_START = 0.55  # just past a half, since the first tooth need only cover the first event
_WHOLE_STIFFNESS = 0.3  # a factor on the stiffness, for a tooth that takes its excess along
_POOL = 1024


class Leaps(NamedTuple):
    plan: LeapPlan
    pool: Floats  # (draw, tooth)
    log_densities: Floats  # of the draws; -inf for one that failed
    teeth: Records  # each with its slot
    locations: Floats  # of the teeth
    partners: Ints  # for each tooth a slot, or NO_ATOM if it goes whole


class _Leap(NamedTuple):
    """Of one tooth."""

    start: float
    goal: float
    excess: float  # J - c
    stiffness: float  # the data let a step of height j move by d with a chance of about exp(-stiffness * j^2 * d)
    period: float


def leaps_for(plan: LeapPlan) -> Leaps:
    pool = np.empty((_POOL, plan.teeth)), np.empty(_POOL)
    return Leaps(plan, *pool, np.empty(plan.teeth, ATOM), np.empty(plan.teeth), np.empty(plan.teeth, np.int64))


@callee
def fill_pool(leaps: Leaps, stream: Keys) -> None:
    """Due before a chain takes its turn, since the chains share these arrays."""
    for draw in range(len(leaps.pool)):
        drawn = draw_teeth(leaps.plan, stream, leaps.pool[draw])
        leaps.log_densities[draw] = log_density(leaps.plan, leaps.pool[draw]) if drawn else -np.inf


@inlined
def _range_of_tooth(period: float, locations: Floats, index: int) -> tuple[float, float]:
    """Where it is looked for, given the tooth before."""
    if index == 0:
        return 0.0, _LATEST_START * period
    due = locations[index - 1] + period
    return due - _NEAR * period, due + _NEAR * period


@callee
def _find_teeth(leaps: Leaps, state: State) -> float:
    """Return the log density of their locations in the plan, which is -inf if one is missing."""
    for index in range(len(leaps.teeth)):
        low, high = _range_of_tooth(leaps.plan.routes.period, leaps.locations, index)
        slot = heaviest_between(state, low, high)
        if slot == NO_ATOM:
            return -np.inf
        leaps.teeth[index], leaps.locations[index] = state.atoms[slot], state.atoms[slot].location
        leaps.teeth[index].slot = slot
    return log_density(leaps.plan, leaps.locations)


@inlined
def _anchor(leaps: Leaps) -> int:
    """The lighter of the first two teeth, which a leap leaves the lighter."""
    return int(leaps.teeth[1].jump < leaps.teeth[0].jump)


@inlined
def _leap_of(leaps: Leaps, index: int, goal: float, carried: float) -> _Leap:
    tooth, stiffness = leaps.teeth[index], leaps.plan.at_risk[index] / (5 * carried)
    return _Leap(tooth.location, goal, tooth.jump - carried, stiffness, leaps.plan.routes.period)


@inlined
def _slack(leap: _Leap, jump: float) -> float:
    """How far a light atom can move before the data notice."""
    return 1 / (10 / leap.period + leap.stiffness * jump * jump)


@inlined
def _appeal(leap: _Leap, atom: Record) -> float:
    """As a partner. It is chosen so that the swap's odds and the prior's nearly cancel."""
    slack = _slack(leap, atom.jump)
    odds = atom.jump * _slack(leap, leap.excess) / (leap.excess * slack)
    return math.exp(-abs(atom.location - leap.goal) / slack) * min(odds, 1.0)


@inlined
def _weigh_options(state: State, leap: _Leap, until: float) -> tuple[int, float]:
    """Add up the appeal of going whole, and of each partner. Return the one that passes `until`, and the total."""
    total = math.exp(-_WHOLE_STIFFNESS * leap.stiffness * leap.excess**2 * abs(leap.goal - leap.start))
    if total > until or leap.excess <= 0:
        return NO_ATOM, total
    slot = slot_for(state, leap.goal - _NEAR * leap.period)
    while slot < state.tally[0].atoms and state.atoms[slot].location < leap.goal + _NEAR * leap.period:
        total += _appeal(leap, state.atoms[slot]) if state.atoms[slot].location != leap.start else 0.0
        if total > until:
            return slot, total
        slot += 1
    return NO_ATOM, total


@inlined
def _choose_partners(leaps: Leaps, state: State, goals: Floats) -> float:
    """Each option's chance is its appeal over max(1, total). Return the product of those divisors, or 0 to stop."""
    carried, divisors = leaps.teeth[_anchor(leaps)].jump, 1.0
    for index in range(len(goals)):
        leaps.partners[index] = NO_ATOM
        if index != _anchor(leaps):
            leap = _leap_of(leaps, index, goals[index], carried)
            total = _weigh_options(state, leap, np.inf)[1]
            drawn, divisors = uniform(state.stream) * max(total, 1.0), divisors * max(total, 1.0)
            if not drawn < total:
                return 0.0
            leaps.partners[index] = _weigh_options(state, leap, drawn)[0]
        carried = leaps.teeth[index].jump if leaps.partners[index] == NO_ATOM else carried
    return divisors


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


@inlined
def _place_remnant(target: Target, likelihood: StepLikelihood, state: State, leap: _Leap, remnant: Record) -> bool:
    distance = exponential(state.stream) * _slack(leap, leap.excess)
    location = leap.start + math.copysign(distance, uniform(state.stream) - 0.5)
    remnant.jump = leap.excess
    return (
        distance < _NEAR * leap.period and backend.place(target, likelihood, remnant, location) and size_of(remnant) > 1
    )


@callee
def _propose_leap(
    target: Target, likelihood: StepLikelihood, leaps: Leaps, state: State, goals: Floats
) -> tuple[float, float]:
    """Push the changes. Return the odds of the way back (0 to stop), and the product of the new jumps over the old."""
    new, remnant, odds, growth, carried = state.scratch[0], state.scratch[1], 1.0, 1.0, leaps.teeth[_anchor(leaps)].jump
    for index in range(len(goals)):
        old, leap = leaps.teeth[index], _leap_of(leaps, index, goals[index], carried)
        partner, (low, high) = leaps.partners[index], _range_of_tooth(leap.period, goals, index)
        in_reach = low < leap.goal < high and abs(leap.goal - leap.start) < _LONGEST_LEAP * leap.period
        if not (in_reach and backend.place(target, likelihood, new, leap.goal)):
            return 0.0, 1.0
        _take_out(state, old.slot)
        excess = leap.excess if partner == NO_ATOM else state.atoms[partner].jump
        back, heaviest, total = _Leap(leap.goal, leap.start, excess, leap.stiffness, leap.period), 0.0, 0.0
        if partner == NO_ATOM:
            carried = new.jump = old.jump
        elif _place_remnant(target, likelihood, state, leap, remnant):
            _take_out(state, partner)
            push(state, remnant, slot_for(state, remnant.location), ADD, remnant.jump)
            new.jump, total = excess + carried, _appeal(back, remnant)
            odds, growth = odds * remnant.jump / excess, growth * new.jump * remnant.jump / (old.jump * excess)
            heaviest = remnant.jump * (low < remnant.location < high)
        else:
            return 0.0, 1.0
        odds /= max(total + _weigh_options(state, back, np.inf)[1], 1.0) if index != _anchor(leaps) else 1.0
        # The move back must find the new tooth.
        rival = heaviest_between(state, low, high)
        heaviest = max(heaviest, state.atoms[rival].jump if rival != NO_ATOM else 0.0)
        if not (new.jump > heaviest and size_of(new) > 1):
            return 0.0, 1.0
        push(state, new, slot_for(state, new.location), ADD, new.jump)
    return odds, growth


@callee
def leap_comb(target: Target, likelihood: StepLikelihood, leaps: Leaps, state: State, moves: int) -> None:
    present, shortest = _find_teeth(leaps, state), _SHORTEST_LEAP * leaps.plan.routes.period
    first = below(state.stream, len(leaps.pool))
    for move in range(moves if present > -np.inf else 0):
        draw = (first + move) % len(leaps.pool)
        goals, proposed = leaps.pool[draw], leaps.log_densities[draw]
        if proposed == -np.inf or abs(goals[-1] - leaps.locations[-1]) < shortest:
            continue
        divisors = _choose_partners(leaps, state, goals)
        if not divisors:
            continue
        state.tally[0].changes = 0
        odds, growth = _propose_leap(target, likelihood, leaps, state, goals)
        _put_back(state)
        odds *= divisors * math.exp(present - proposed) / growth
        if odds > 0 and accept_or_reject(target, likelihood, state, odds, growth):
            for index in range(len(goals)):
                goals[index] = leaps.locations[index]
            leaps.log_densities[draw], present = present, _find_teeth(leaps, state)
