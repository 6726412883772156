"""Metropolis-Hastings moves on the large atoms.

One atom, the driver, is born, dies or is perturbed, and helpers absorb the change. A driver that the data hardly
see gets few moves, but long ones. Its helpers must pass a random bar, set relative to its own size: the move then
works alike at every scale.
"""

import math
from typing import NamedTuple

from bnpsim.arrays import Floats, Ints
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.changes import ADD, KEEP, REMOVE, accept_or_reject, push, slot_for
from bnpsim.models.mixture_hazard.helpers import ALONE, NEW, OLD, propose_helpers
from bnpsim.models.mixture_hazard.quantiles import density_between, draw_between
from bnpsim.models.mixture_hazard.state import Record, State, Target, size_of
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import below, normal, uniform

BIRTH, DEATH, SHIFT, RESIZE, STRETCH = range(5)
_RUN = 8
# In units of 1 / gamma. The prior seldom allows more.
_LARGEST_NEWBORN_JUMP = 3.0


class Proposals(NamedTuple):
    recipes: Ints  # a cycle of rows of (what the driver does, who helps)
    pool: int  # the driver is among this many of the last atoms
    deaths_per_birth: float  # BIRTH in a recipe stands for either
    birth_quantiles: Floats
    birth_power: float  # a newborn's size to this power is uniform
    largest_newborn: float
    full_attention: float  # a driver of smaller size is often passed over,
    thin_exposure: float  # unless it lies where the exposure is about this low, and nothing is larger
    lone_exposure: float  # past this, a change of weight with no helper is often passed over
    location_steps: Floats  # for a driver of no size;
    halving_size: float  # one of this size takes half as much
    root_steps: Floats  # in the square root of the size
    bars: tuple[float, float]  # the least and the median of a helper's bar, over the driver's size


@inlined
def _visibility(atom: Record) -> float:
    """The size that sets a driver's attention and steps. It is more if the atom spreads over few events."""
    return size_of(atom) * atom.prominence


@inlined
def _attention(proposals: Proposals, atom: Record) -> float:
    return min(1.0, _visibility(atom) / proposals.full_attention + proposals.thin_exposure / atom.exposure)


@inlined
def _birth_span(proposals: Proposals, atom: Record) -> float:
    """The largest size that is born at this atom's location, to the birth power."""
    allowed = 2 + _LARGEST_NEWBORN_JUMP * atom.size_per_jump / (atom.rate - atom.exposure)
    return math.exp(math.log(min(proposals.largest_newborn, allowed)) * proposals.birth_power)


@inlined
def _birth_odds(proposals: Proposals, atom: Record, powered: float, span: float, atoms_with_it: int) -> float:
    """P(propose its death) / density(propose its birth). `powered` is its size to the birth power."""
    birth = density_between(proposals.birth_quantiles, atom.location) * proposals.birth_power * powered / (span - 1)
    return proposals.deaths_per_birth * _attention(proposals, atom) / min(atoms_with_it, proposals.pool) / birth


@inlined
def _propose_birth(target: Target, likelihood: Likelihood, proposals: Proposals, state: State) -> float:
    new = state.scratch[NEW]
    if not backend.place(target, likelihood, new, draw_between(proposals.birth_quantiles, state.stream)):
        return 0.0
    span = _birth_span(proposals, new)
    powered = 1 + uniform(state.stream) * (span - 1)
    new.jump = math.exp(math.log(powered) / proposals.birth_power) / new.size_per_jump
    state.scratch[OLD] = new
    state.scratch[OLD].jump = 0.0
    return _birth_odds(proposals, new, powered, span, state.tally[0].atoms + 1)


@inlined
def _propose_death(proposals: Proposals, state: State) -> float:
    old = state.scratch[OLD]
    state.scratch[NEW].jump = 0.0
    powered, span = math.exp(math.log(size_of(old)) * proposals.birth_power), _birth_span(proposals, old)
    return (powered < span) / _birth_odds(proposals, old, powered, span, state.tally[0].atoms)


@inlined
def _propose_shift(target: Target, likelihood: Likelihood, proposals: Proposals, state: State, kind: int) -> float:
    """The driver keeps its weight. A stretch suits an atom that must stay ahead of a very early event."""
    stream, old, new = state.stream, state.scratch[OLD], state.scratch[NEW]
    share, caution = 2 * uniform(stream) - 1, 1 + _visibility(old) / proposals.halving_size
    if kind == STRETCH:
        location = old.location * math.exp(normal(stream))
    else:
        step = proposals.location_steps[below(stream, len(proposals.location_steps))]
        location = old.location + share * step / caution
    if not backend.place(target, likelihood, new, location):
        return 0.0
    new.jump *= backend.leverage(likelihood, old, old.location) / backend.leverage(likelihood, new, old.location)
    if kind == STRETCH:
        return location / old.location
    narrowing = (1 + _visibility(new) / proposals.halving_size) / caution
    return (abs(share) * narrowing < 1) * narrowing


@inlined
def _propose_resize(proposals: Proposals, state: State, helping: int) -> float:
    """By one to two steps, up or down: less would achieve little. With no helper, half the steps are the shortest."""
    new, share, rungs = state.scratch[NEW], 2 * uniform(state.stream) - 1, len(proposals.root_steps)
    step = proposals.root_steps[min(below(state.stream, rungs * (1 + (helping == ALONE))), rungs - 1)]
    factor = 1 + (share + math.copysign(1.0, share)) * step / math.sqrt(_visibility(new))
    new.jump *= factor * factor
    return (factor > 0) / factor


@inlined
def _propose_driver(
    target: Target, likelihood: Likelihood, proposals: Proposals, state: State, kind: int, helping: int
) -> tuple[float, int]:
    """Fill the scratch rows of the old and the new driver. Return the proposal odds (0 to stop) and the old's slot.

    A driver that is absent on one side of the move has the other side's location and no jump.
    """
    if kind == BIRTH:
        return _propose_birth(target, likelihood, proposals, state), -1
    slot = state.tally[0].atoms - 1 - below(state.stream, min(state.tally[0].atoms, proposals.pool))
    attention = _attention(proposals, state.atoms[slot]) if state.tally[0].atoms else 0.0
    if uniform(state.stream) > attention:
        return 0.0, -1
    state.scratch[OLD] = state.scratch[NEW] = state.atoms[slot]
    if kind == DEATH:
        return _propose_death(proposals, state), slot
    if kind == RESIZE:
        odds = _propose_resize(proposals, state, helping)
    else:
        odds = _propose_shift(target, likelihood, proposals, state, kind)
    new = state.scratch[NEW]
    return (size_of(new) > 1) * odds * _attention(proposals, new) / attention, slot


@inlined
def _draw_bar(proposals: Proposals, state: State) -> float:
    """Its tail is long, so that a small driver can reach a giant."""
    (lowest, median), rank = proposals.bars, uniform(state.stream)
    size = max(size_of(state.scratch[OLD]), size_of(state.scratch[NEW]))
    return max(1.0, size * (lowest + (median - lowest) * rank / math.sqrt(2 - 2 * rank) * 2))


@callee
def move_large_atoms(target: Target, likelihood: Likelihood, proposals: Proposals, state: State, moves: int) -> None:
    old, new, tally = state.scratch[OLD], state.scratch[NEW], state.tally[0]
    recipe = below(state.stream, len(proposals.recipes))
    for move in range(moves):
        # A recipe is used several times running, so that the processor can predict its branches.
        if move % _RUN == 0:
            recipe = recipe + 1 if recipe + 1 < len(proposals.recipes) else 0
        kind, helping = proposals.recipes[recipe, 0], proposals.recipes[recipe, 1]
        if kind == BIRTH and uniform(state.stream) * (1 + proposals.deaths_per_birth) > 1:
            kind = DEATH
        odds, driver = _propose_driver(target, likelihood, proposals, state, kind, helping)
        if not odds > 0:
            continue
        lone = helping == ALONE and kind in (BIRTH, DEATH, RESIZE)
        if lone and uniform(state.stream) * new.exposure > proposals.lone_exposure:
            continue
        new.slot = driver if kind in (DEATH, RESIZE) else slot_for(state, new.location)
        # The move back must be able to pick the new driver.
        if tally.atoms - new.slot - (new.slot <= driver) >= proposals.pool and kind not in (DEATH, RESIZE):
            continue
        old.slot = new.slot if kind == BIRTH else driver
        tally.changes, growth = 0, 1.0
        if helping != ALONE:
            bar = _draw_bar(proposals, state)
            jacobian, growth = propose_helpers(target, likelihood, state, helping, bar, driver)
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
