"""A Metropolis-Hastings move that sends the heavy comb along another of its routes.

The comb runs back from a pin, which is a large atom or the end of the data: before each tooth comes the heaviest atom
between a half and one and a half periods earlier. New teeth are drawn back from the pin by `comb_routes`, until one
falls in an old tooth's cell. That tooth, the anchor, stays too. The new jumps are fitted to the events under them.
"""

import math
from typing import NamedTuple

from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.changes import ADD, REMOVE, heaviest_between, make_changes, push, slot_for
from bnpsim.models.mixture_hazard.comb_routes import (
    NO_TOOTH,
    Routes,
    cell_of,
    draw_cell_before,
    location_in,
    log_chance_before,
)
from bnpsim.models.mixture_hazard.state import Record, Records, State, Target, size_of
from bnpsim.models.mixture_hazard.step_likelihood import StepLikelihood
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import below, exponential, gamma, uniform

# A pin explains at least this share of the events under it.
_LIGHTEST_PIN = 0.3
_FROM_END = 0.1


class Hops(NamedTuple):
    routes: Routes
    full_attention: int  # a pin with fewer events under it is often passed over
    old: Records  # the teeth between the pin and the anchor, latest first, each with its cell as `count`
    new: Records


@inlined
def _range_before(routes: Routes, location: float) -> tuple[float, float]:
    return location - 1.5 * routes.period, location - 0.5 * routes.period


@inlined
def _comes_before(routes: Routes, earlier: float, later: float) -> bool:
    low, high = _range_before(routes, later)
    return low <= earlier < high


@inlined
def _heaviest_before(routes: Routes, state: State, location: float) -> int:
    low, high = _range_before(routes, location)
    return heaviest_between(state, low, high)


@callee
def _list_teeth(
    target: Target, likelihood: StepLikelihood, hops: Hops, state: State, pin: float
) -> tuple[int, int, int]:
    """Find the old teeth and place the new. Return their numbers, which are 0 to stop, and the anchor's slot."""
    routes, atoms, olds, news = hops.routes, state.atoms, 0, 0
    slot, cell = _heaviest_before(routes, state, pin), cell_of(routes, pin)
    while news < len(hops.new):
        cell = draw_cell_before(routes, state.stream, cell)
        while slot != NO_TOOTH and (cell == NO_TOOTH or atoms[slot].location > routes.bounds[cell + 1]):
            if olds == len(hops.old) - 1:
                return 0, 0, NO_TOOTH
            hops.old[olds] = atoms[slot]
            hops.old[olds].slot, hops.old[olds].count = slot, cell_of(routes, atoms[slot].location)
            slot, olds = _heaviest_before(routes, state, atoms[slot].location), olds + 1
        if cell == NO_TOOTH or (slot != NO_TOOTH and atoms[slot].location > routes.bounds[cell]):
            return olds, news, slot
        if not backend.place(target, likelihood, hops.new[news], location_in(routes, state.stream, cell)):
            break
        hops.new[news].count, news = cell, news + 1
    return 0, 0, NO_TOOTH


@inlined
def _events_shared(first: Record, second: Record) -> int:
    return max(min(first.closes, second.closes) - max(first.opens, second.opens), 0)


@inlined
def _jump_law(target: Target, routes: Routes, state: State, teeth: Records, index: int) -> tuple[float, float]:
    """The tooth's jump plus the other atoms' mean level is proposed from Gamma(shape, its rate). Return both."""
    tooth, rest = teeth[index], 0.0
    events, slot = tooth.closes - tooth.opens, slot_for(state, tooth.location - routes.period)
    while slot < state.tally[0].atoms and state.atoms[slot].location < tooth.location + routes.period:
        rest, slot = rest + state.atoms[slot].jump * _events_shared(tooth, state.atoms[slot]), slot + 1
    shared = _events_shared(tooth, teeth[index - 1]) if index else 0
    shared += _events_shared(tooth, teeth[index + 1]) if index + 1 < len(teeth) else 0
    return max(events - shared / 2 - target.sigma, 0.5), rest / max(events, 1)


@callee
def _log_prior_over_proposal(
    target: Target, routes: Routes, state: State, teeth: Records, pin: float, anchor: int, draw_jumps: bool
) -> float:
    """The old teeth's jumps must be 0 among the state's atoms."""
    total, cell = 0.0, cell_of(routes, pin)
    for index in range(len(teeth)):
        tooth, (shape, rest) = teeth[index], _jump_law(target, routes, state, teeth, index)
        if draw_jumps:
            tooth.jump = gamma(state.stream, shape) / tooth.rate - rest
        width, scaled = routes.bounds[tooth.count + 1] - routes.bounds[tooth.count], (tooth.jump + rest) * tooth.rate
        total += math.log(state.tally[0].mass / target.normaliser * width / tooth.rate)
        total -= (1 + target.sigma) * math.log(tooth.jump) + tooth.rate * tooth.jump
        total -= (shape - 1) * math.log(scaled) - scaled - math.lgamma(shape)
        total, cell = total - log_chance_before(routes, tooth.count, cell), tooth.count
    earlier = NO_TOOTH if anchor == NO_TOOTH else cell_of(routes, state.atoms[anchor].location)
    return total - log_chance_before(routes, earlier, cell)


@callee
def _would_be_the_comb(routes: Routes, state: State, teeth: Records, pin: float, anchor: int) -> bool:
    """Whether the move back would find these teeth. The old teeth's jumps must be 0."""
    later = pin
    for index in range(len(teeth)):
        tooth, rival = teeth[index], _heaviest_before(routes, state, later)
        heaviest = 0.0 if rival == NO_TOOTH else state.atoms[rival].jump
        if index + 1 < len(teeth) and _comes_before(routes, teeth[index + 1].location, later):
            heaviest = max(heaviest, teeth[index + 1].jump)
        if not (_comes_before(routes, tooth.location, later) and tooth.jump > heaviest and size_of(tooth) > 1):
            return False
        later = tooth.location
    return _heaviest_before(routes, state, later) == anchor


@inlined
def _push_teeth(state: State, old: Records, new: Records) -> None:
    """In order of location, which `push` is quickest at."""
    state.tally[0].changes, leaving, arriving = 0, len(old) - 1, len(new) - 1
    while max(leaving, arriving) >= 0:
        if arriving < 0 or (leaving >= 0 and old[leaving].location < new[arriving].location):
            push(state, old[leaving], old[leaving].slot, REMOVE, -old[leaving].jump)
            leaving -= 1
        else:
            push(state, new[arriving], slot_for(state, new[arriving].location), ADD, new[arriving].jump)
            arriving -= 1


@callee
def hop_comb(target: Target, likelihood: StepLikelihood, hops: Hops, state: State, moves: int) -> None:
    atoms, tally = state.atoms, state.tally[0]
    for _ in range(moves if tally.atoms else 0):
        pin, from_end = hops.routes.bounds[-1], uniform(state.stream) < _FROM_END
        if not from_end:
            atom = atoms[below(state.stream, tally.atoms)]
            pin, events = atom.location, atom.closes - atom.opens
            if not uniform(state.stream) * hops.full_attention < events < atom.jump * atom.exposure / _LIGHTEST_PIN:
                continue
        olds, news, anchor = _list_teeth(target, likelihood, hops, state, pin)
        if olds == 0 or news == 0:
            continue
        old, new = hops.old[:olds], hops.new[:news]
        for index in range(olds):
            atoms[old[index].slot].jump = 0.0
        log_odds = _log_prior_over_proposal(target, hops.routes, state, new, pin, anchor, True)
        reversible = _would_be_the_comb(hops.routes, state, new, pin, anchor)
        if reversible:
            log_odds -= _log_prior_over_proposal(target, hops.routes, state, old, pin, anchor, False)
        for index in range(olds):
            atoms[old[index].slot].jump = old[index].jump
        if reversible:
            _push_teeth(state, old, new)
            log_odds += 0.0 if from_end else math.log(tally.atoms / (tally.atoms + news - olds))
            if log_odds + backend.log_ratio(likelihood, state) > -exponential(state.stream):
                make_changes(likelihood, state)
