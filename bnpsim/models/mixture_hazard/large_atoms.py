"""Metropolis-Hastings moves on the large atoms.

One atom, the driver, is born, dies or is perturbed. The data pin down the total weight nearby and its mean
location, so helpers absorb the change to keep these fixed. A helper is the nearest atom on one side whose size
passes a random bar, set relative to the driver's: the move then works alike at every scale.
"""

import math
from typing import NamedTuple

from bnpsim.arrays import Floats, Ints
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.changes import ADD, KEEP, REMOVE, accept_or_reject, push, slot_for
from bnpsim.models.mixture_hazard.quantiles import density_between, draw_between
from bnpsim.models.mixture_hazard.state import Record, State, Target, size_of
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import below, normal, uniform

BIRTH, DEATH, SHIFT, RESIZE, SHIFT_AND_RESIZE, STRETCH = range(6)
# No helper; one that changes its jump; one that changes its jump and location; two that change their jumps.
ALONE, ONE_FIXED, ONE_MOVING, TWO_FIXED = range(4)
# Rows of the state's scratch array while a proposal is being built.
_OLD, _NEW, _HELPER = range(3)
_RUN = 8


class Proposals(NamedTuple):
    recipes: Ints  # a cycle of rows of (what the driver does, who helps)
    deaths_per_birth: float  # BIRTH in a recipe stands for either
    birth_quantiles: Floats
    birth_power: float  # a newborn's size to this power is uniform
    birth_span: float  # from 1 to this
    full_attention: float  # a driver of smaller size is often passed over,
    thin_exposure: float  # unless it lies where the exposure is about this low, and nothing is larger
    lone_exposure: float  # past this, a birth or death with no helper is often passed over
    location_steps: Floats
    jump_steps: Floats
    bars: tuple[float, float]  # the range of a helper's bar, over the driver's size


@inlined
def _attention(proposals: Proposals, atom: Record) -> float:
    return min(1.0, math.sqrt(size_of(atom) / proposals.full_attention + proposals.thin_exposure / atom.exposure))


@inlined
def _birth_odds(proposals: Proposals, state: State, atom: Record, powered: float, atoms_with_it: int) -> float:
    """P(propose its death) / density(propose its birth). `powered` is its size to the birth power."""
    of_log_size = proposals.birth_power * powered / (proposals.birth_span - 1)
    birth = density_between(proposals.birth_quantiles, atom.location) * of_log_size
    return proposals.deaths_per_birth * _attention(proposals, atom) / atoms_with_it / birth


@inlined
def _propose_driver(
    target: Target, likelihood: Likelihood, proposals: Proposals, state: State, kind: int
) -> tuple[float, int]:
    """Fill the scratch rows of the old and the new driver. Return the proposal odds (0 to stop) and the old's slot.

    A driver that is absent on one side of the move has the other side's location and no jump.
    """
    stream, count = state.stream, state.tally[0].atoms
    old, new = state.scratch[_OLD], state.scratch[_NEW]
    if kind == BIRTH:
        if not backend.place(target, likelihood, new, draw_between(proposals.birth_quantiles, stream)):
            return 0.0, -1
        powered = 1 + uniform(stream) * (proposals.birth_span - 1)
        new.jump = math.exp(math.log(powered) / proposals.birth_power) / new.size_per_jump
        state.scratch[_OLD] = new
        old.jump = 0.0
        return _birth_odds(proposals, state, new, powered, count + 1), -1
    slot = below(stream, count)
    if count == 0 or uniform(stream) > _attention(proposals, state.atoms[slot]):
        return 0.0, -1
    state.scratch[_OLD] = state.scratch[_NEW] = state.atoms[slot]
    if kind == DEATH:
        new.jump = 0.0
        powered = math.exp(math.log(size_of(old)) * proposals.birth_power)
        could_be_born = powered < proposals.birth_span
        return could_be_born / _birth_odds(proposals, state, old, powered, count), slot
    step, stretch = below(stream, len(proposals.jump_steps)), 1.0
    if kind != RESIZE:
        # A stretch multiplies the location, which suits an atom that must stay ahead of a very early event.
        stretch = math.exp(normal(stream)) if kind == STRETCH else 1.0
        shift = 0.0 if kind == STRETCH else proposals.location_steps[step] * normal(stream)
        if not backend.place(target, likelihood, new, old.location * stretch + shift):
            return 0.0, -1
        new.jump *= backend.leverage(likelihood, old, old.location) / backend.leverage(likelihood, new, old.location)
    if kind not in (SHIFT, STRETCH):
        new.jump *= math.exp(proposals.jump_steps[step] * normal(stream))
    return (size_of(new) > 1) * stretch * _attention(proposals, new) / _attention(proposals, old), slot


@inlined
def _next_above(state: State, slot: int, direction: int, bar: float, driver: int) -> int:
    """The first atom from `slot` on in this direction, other than the driver, whose size passes the bar; or -1."""
    while 0 <= slot < state.tally[0].atoms:
        if size_of(state.atoms[slot]) > bar and slot != driver:
            return slot
        slot += direction
    return -1


@inlined
def _resize_helper(state: State, slot: int, change: float, bar: float) -> float:
    """Propose that a helper's jump changes. Return new jump / old jump, or 0 if it could not help the move back."""
    helper = state.atoms[slot]
    push(state, helper, slot, KEEP, change)
    jump = helper.jump + change
    return jump / helper.jump if jump * helper.size_per_jump > bar else 0.0


@inlined
def _propose_helpers(
    target: Target, likelihood: Likelihood, proposals: Proposals, state: State, helping: int, driver: int
) -> tuple[float, float]:
    """Push the helpers' changes. Return the Jacobian (0 to stop) and the product of their new jumps over their old."""
    atoms, old, new = state.atoms, state.scratch[_OLD], state.scratch[_NEW]
    lowest, highest = proposals.bars
    bar = max(1.0, (lowest + uniform(state.stream) * (highest - lowest)) * max(size_of(old), size_of(new)))
    origin, sides = old.location, (min(old.location, new.location), max(old.location, new.location))
    # What the driver takes, in total weight and in first moment about the origin.
    new_weight = new.jump * backend.leverage(likelihood, new, origin)
    weight, moment = (
        new_weight - old.jump * backend.leverage(likelihood, old, origin),
        new_weight * (new.location - origin),
    )
    before, after = min(old.slot, new.slot) - 1, max(old.slot, new.slot)

    if helping == TWO_FIXED:
        left, right = _next_above(state, before, -1, bar, driver), _next_above(state, after, 1, bar, driver)
        if left < 0 or right < 0:
            return 0.0, 1.0
        from_right = (moment - weight * (atoms[left].location - origin)) / (
            atoms[right].location - atoms[left].location
        )
        left_change = (from_right - weight) / backend.leverage(likelihood, atoms[left], origin)
        right_change = -from_right / backend.leverage(likelihood, atoms[right], origin)
        growth = _resize_helper(state, left, left_change, bar)
        growth *= _resize_helper(state, right, right_change, bar)
        return (1 / growth if growth else 0.0), growth

    direction = 2 * below(state.stream, 2) - 1
    slot = _next_above(state, after if direction > 0 else before, direction, bar, driver)
    if slot < 0:
        return 0.0, 1.0
    helper, leverage = atoms[slot], backend.leverage(likelihood, atoms[slot], origin)
    if helping == ONE_FIXED:
        growth = _resize_helper(state, slot, -weight / leverage, bar)
        return (1 / growth if growth else 0.0), growth

    moved, held = state.scratch[_HELPER], helper.jump * leverage
    location = origin + (held * (helper.location - origin) - moment) / (held - weight)
    beyond = _next_above(state, slot + direction, direction, bar, driver)
    # The move back must find the same helper.
    same_side = location > sides[1] if direction > 0 else location < sides[0]
    still_nearest = beyond < 0 or (atoms[beyond].location - location) * direction > 0
    if not (held > weight and same_side and still_nearest and backend.place(target, likelihood, moved, location)):
        return 0.0, 1.0
    moved.jump = (held - weight) / backend.leverage(likelihood, moved, origin)
    if not size_of(moved) > bar:
        return 0.0, 1.0
    push(state, helper, slot, REMOVE, -helper.jump)
    push(state, moved, slot_for(state, location), ADD, moved.jump)
    return (held / (held - weight)) ** 2, moved.jump / helper.jump


@callee
def move_large_atoms(target: Target, likelihood: Likelihood, proposals: Proposals, state: State, moves: int) -> None:
    old, new, tally = state.scratch[_OLD], state.scratch[_NEW], state.tally[0]
    recipe = below(state.stream, len(proposals.recipes))
    for move in range(moves):
        # A recipe is used several times running, so that the processor can predict its branches.
        if move % _RUN == 0:
            recipe = recipe + 1 if recipe + 1 < len(proposals.recipes) else 0
        kind, helping = proposals.recipes[recipe, 0], proposals.recipes[recipe, 1]
        if kind == BIRTH and uniform(state.stream) * (1 + proposals.deaths_per_birth) > 1:
            kind = DEATH
        odds, driver = _propose_driver(target, likelihood, proposals, state, kind)
        if not odds > 0:
            continue
        lone = helping == ALONE and kind in (BIRTH, DEATH)
        if lone and uniform(state.stream) * new.exposure > proposals.lone_exposure:
            continue
        new.slot = driver if kind in (DEATH, RESIZE) else slot_for(state, new.location)
        old.slot = new.slot if kind == BIRTH else driver
        tally.changes, growth = 0, 1.0
        if helping != ALONE:
            jacobian, growth = _propose_helpers(target, likelihood, proposals, state, helping, driver)
            if not jacobian > 0:
                continue
            odds *= jacobian
        if kind == RESIZE:
            push(state, old, driver, KEEP, new.jump - old.jump)
        if kind not in (RESIZE, BIRTH):
            push(state, old, driver, REMOVE, -old.jump)
        if kind not in (RESIZE, DEATH):
            push(state, new, new.slot, ADD, new.jump)
        growth *= (new.jump or 1.0) / (old.jump or 1.0)
        accept_or_reject(target, likelihood, state, odds, growth)
