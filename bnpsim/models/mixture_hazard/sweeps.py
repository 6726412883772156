"""Quick Metropolis-Hastings moves for a step kernel whose windows never close.

A round draws a bar. The atoms whose size passes it are posts, and every move must leave them so. A move passes weight
among two neighbouring posts and perhaps a driver between them. The hazard then changes only between those posts, and
the move costs a few logarithms. The atoms beyond the first and last post are left to `large_atoms`.

Locations are proposed by their rank in a law that warm-up has learned. Weights are measured from the left post, as in
`step_likelihood.leverage`.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.changes import require_room
from bnpsim.models.mixture_hazard.knots import expect_look_up
from bnpsim.models.mixture_hazard.large_atoms import Proposals
from bnpsim.models.mixture_hazard.quantiles import density_between, quantile_between, rank_between
from bnpsim.models.mixture_hazard.state import Record, Records, State, Target, size_of
from bnpsim.models.mixture_hazard.step_likelihood import (
    StepLikelihood,
    level_through,
    leverage,
    log_of_ratio,
)
from bnpsim.numerics import elementary
from bnpsim.numerics.branches import select
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import below, exponential, uniform

PLACE = np.dtype([("location", "f8"), ("rank", "f8"), ("density", "f8")])

_LEVEL_STEP = 1.5  # in standard errors
_SHIFT_STEP = 0.55  # of the room between a post's neighbours, if the data hardly see it
_SHIFT_CAUTION = 0.007
# Births and deaths get a higher bar, which lets a post of the other moves come and go.
_BAR_FOR_BIRTHS = 2.3
_MOST_TO_SLIDE = 32
# In decay lengths. With one helper, rounding in a driver's weight would swamp a first post that is much farther back.
_FARTHEST_ALONE = 10


class Sweeps(NamedTuple):
    bars: Floats  # equally likely
    smallest_newborn: float  # over the bar
    both_help: float  # the chance that both posts absorb a driver's change, and not just one
    quantiles: Floats  # of the law of locations
    posts: Ints  # their slots
    places: Records  # of the posts
    proposed: Records  # a place for each post, or for the gap before it
    tail: Proposals  # for the last few atoms, where the data are too thin to hold posts


@inlined
def _stay_posts(first: Record, last: Record, first_jump: float, last_jump: float, bar: float) -> bool:
    return min(first_jump * first.size_per_jump, last_jump * last.size_per_jump) > bar


@inlined
def _list_posts(sweeps: Sweeps, state: State, bar: float) -> int:
    count = 0
    for slot in range(state.tally[0].atoms):
        sweeps.posts[count] = slot
        count += size_of(state.atoms[slot]) > bar
    for post in range(count):
        place = sweeps.places[post]
        place.rank, place.density = rank_between(sweeps.quantiles, state.atoms[sweeps.posts[post]].location)
    return count


@inlined
def _propose_place(likelihood: StepLikelihood, sweeps: Sweeps, post: int, rank: float) -> None:
    place = sweeps.proposed[post]
    place.rank, (place.location, place.density) = rank, quantile_between(sweeps.quantiles, min(max(rank, 0.0), 1.0))
    expect_look_up(likelihood.knots, place.location - likelihood.lead)


@inlined
def _log_prior_ratio(target: Target, first: Record, last: Record, first_jump: float, last_jump: float) -> float:
    """For two posts' new jumps, with respect to dJ."""
    power = (1 + target.sigma) * elementary.log(first_jump * last_jump / (first.jump * last.jump))
    return first.rate * (first.jump - first_jump) + last.rate * (last.jump - last_jump) - power


@inlined
def _redraw_level(
    target: Target, likelihood: StepLikelihood, sweeps: Sweeps, state: State, post: int, bar: float, mirror: bool
) -> None:
    """Pass weight between a post and the next. Mirroring the level about its best fit undoes most of its memory."""
    atoms, left, right = state.atoms, sweeps.posts[post], sweeps.posts[post + 1]
    first, last, origin = atoms[left], atoms[right], atoms[left].location
    near, far = leverage(likelihood, first, origin), leverage(likelihood, last, origin)
    events = last.opens - first.opens
    if mirror:
        best = events / (first.rate / near - last.rate / far)
        change = (
            2 * best - level_through(likelihood, first, origin) - level_through(likelihood, atoms[right - 1], origin)
        )
    else:
        step = min(_LEVEL_STEP * last.level * far / math.sqrt(1 + events), (first.jump * near + last.jump * far) / 2)
        change = (2 * uniform(state.stream) - 1) * step
    first_jump, last_jump = first.jump + change / near, last.jump - change / far
    if not _stay_posts(first, last, first_jump, last_jump, bar):
        return
    log_odds = _log_prior_ratio(target, first, last, first_jump, last_jump)
    for slot in range(left, right):
        level = level_through(likelihood, atoms[slot], origin)
        log_odds += (atoms[slot + 1].opens - atoms[slot].opens) * log_of_ratio(level, change)
    if log_odds > -exponential(state.stream):
        first.jump, last.jump = first_jump, last_jump
        for slot in range(left, right):
            atoms[slot].level += change / leverage(likelihood, atoms[slot], origin)


@inlined
def _swap_driver(state: State, driver: int, new: Record, position: int) -> int:
    """Take out the atom at `driver`, put `new` before `position`, and return its slot. Either may be the end."""
    atoms = state.atoms
    position -= position > driver
    for slot in range(driver, position):
        atoms[slot] = atoms[slot + 1]
    for slot in range(driver, position, -1):
        atoms[slot] = atoms[slot - 1]
    atoms[position] = new
    return position


@inlined
def _try_driver(
    target: Target,
    likelihood: StepLikelihood,
    sweeps: Sweeps,
    state: State,
    slots: tuple[int, int, int],
    bar: float,
    log_odds: float,
) -> int:
    """Replace the driver by the first scratch row, keeping the total weight. Return its slot.

    If both posts help, they keep its mean location too. The slots are the left post's, the driver's and the right
    post's. An absent old driver has the right post's slot, and an absent new one has no jump.
    """
    atoms, tally, (left, driver, right) = state.atoms, state.tally[0], slots
    first, old, new, last, origin = atoms[left], atoms[driver], state.scratch[0], atoms[right], atoms[left].location
    old_jump = old.jump if driver < right else 0.0
    old_weight, new_weight = old_jump * leverage(likelihood, old, origin), new.jump * leverage(likelihood, new, origin)
    to_last = (old_weight * (old.location - origin) - new_weight * (new.location - origin)) / (last.location - origin)
    alone = (uniform(state.stream) > sweeps.both_help) & (likelihood.decay * (last.location - origin) < _FARTHEST_ALONE)
    to_last = select(alone, (old_weight - new_weight) * below(state.stream, 2), to_last)
    to_first = old_weight - new_weight - to_last
    first_jump = first.jump + to_first / leverage(likelihood, first, origin)
    last_jump = last.jump + to_last / leverage(likelihood, last, origin)
    if not _stay_posts(first, last, first_jump, last_jump, bar):
        return driver

    log_odds += _log_prior_ratio(target, first, last, first_jump, last_jump) + old.rate * old_jump - new.rate * new.jump
    level_at_new, position = 1.0, left
    for slot in range(left, right):
        level, later = level_through(likelihood, atoms[slot], origin), atoms[slot].location > new.location
        change = to_first - select(slot >= driver, old_weight, 0.0) + select(later, new_weight, 0.0)
        log_odds += (atoms[slot + 1].opens - atoms[slot].opens) * log_of_ratio(level, change)
        level_at_new, position = select(later, level_at_new, level + change), position + (not later)
    # The new driver cuts one step in two.
    log_odds += (atoms[position].opens - new.opens) * log_of_ratio(level_at_new, new_weight)
    if not log_odds > -exponential(state.stream):
        return driver

    first.jump, last.jump, end = first_jump, last_jump, tally.atoms
    born = (new.jump > 0) - (old_jump > 0)
    position = _swap_driver(state, end if born > 0 else driver, new, end if born < 0 else position)
    tally.atoms += born
    backend.accept(likelihood, state, left, right + born)
    return position


@inlined
def _shift_posts(
    target: Target, likelihood: StepLikelihood, sweeps: Sweeps, state: State, start: int, count: int, bar: float
) -> None:
    """Every other post. No move changes another's step, so all the locations can be drawn, and looked for, at once."""
    atoms, posts, places, new = state.atoms, sweeps.posts, sweeps.places, state.scratch[0]
    for post in range(start, count - 1, 2):
        first, old, last = atoms[posts[post - 1]], atoms[posts[post]], atoms[posts[post + 1]]
        share = old.jump * leverage(likelihood, old, old.location) / level_through(likelihood, last, old.location)
        caution = 1 + _SHIFT_CAUTION * (last.opens - first.opens) * share**2
        step = _SHIFT_STEP * (places[post + 1].rank - places[post - 1].rank) / caution
        _propose_place(likelihood, sweeps, post, places[post].rank + (2 * uniform(state.stream) - 1) * step)
    for post in range(start, count - 1, 2):
        slots, place = (posts[post - 1], posts[post], posts[post + 1]), sweeps.proposed[post]
        first, old, last, location = atoms[slots[0]], atoms[slots[1]], atoms[slots[2]], place.location
        if first.location < location < last.location and backend.place(target, likelihood, new, location):
            new.jump = old.jump * leverage(likelihood, old, old.location) / leverage(likelihood, new, old.location)
            if size_of(new) > bar:
                # The driver keeps its weight, and this is the change in J^-sigma.
                log_odds = target.sigma * likelihood.decay * (location - old.location)
                log_odds += elementary.log(places[post].density / place.density)
                posts[post] = _try_driver(target, likelihood, sweeps, state, slots, bar, log_odds)
                if atoms[posts[post]].location == location:
                    places[post] = place


@inlined
def _set_aside(state: State, start: int, aside: int) -> int:
    """Move the atoms from `start` on to the scratch rows, so that births and deaths need not slide them along."""
    for slot in range(state.tally[0].atoms - 1, start - 1, -1):
        aside += 1
        state.scratch[aside] = state.atoms[slot]
    state.tally[0].atoms = start
    return aside


@inlined
def _bring_back(likelihood: StepLikelihood, state: State, aside: int) -> None:
    start = state.tally[0].atoms
    for index in range(aside):
        state.atoms[start + index] = state.scratch[aside - index]
    state.tally[0].atoms += aside
    backend.accept(likelihood, state, start, start)


@inlined
def _fill_gaps(target: Target, likelihood: StepLikelihood, sweeps: Sweeps, state: State, bar: float) -> None:
    """In each gap between posts, an atom is born as the largest there, or the largest dies.

    The root of a newborn's size is uniform. Going backwards leaves the slots that are still to come as they were.
    """
    atoms, posts, places, new = state.atoms, sweeps.posts, sweeps.places, state.scratch[0]
    count = _list_posts(sweeps, state, bar)
    require_room(state, count)
    lowest = math.sqrt(max(1.0, bar * sweeps.smallest_newborn))
    span = math.sqrt(bar) - lowest
    for post in range(1, count):
        start, stop = places[post - 1].rank, places[post].rank
        _propose_place(likelihood, sweeps, post, start + uniform(state.stream) * (stop - start))
    aside = 0
    for post in range(count - 1, 0, -1):
        left, driver, right, largest = posts[post - 1], posts[post], posts[post], 1.0
        if state.tally[0].atoms > right + _MOST_TO_SLIDE:
            aside = _set_aside(state, right + 1, aside)
        for slot in range(left + 1, right):
            driver, largest = select(size_of(atoms[slot]) > largest, slot, driver), max(size_of(atoms[slot]), largest)
        if uniform(state.stream) < 0.5:
            root, driver, sign = lowest + uniform(state.stream) * span, right, 1.0
            location, density = sweeps.proposed[post].location, sweeps.proposed[post].density
            inside = atoms[left].location < location < atoms[right].location
            if not (root * root > largest and inside and backend.place(target, likelihood, new, location)):
                continue
            new.jump = jump = root * root / new.size_per_jump
        else:
            root, sign = math.sqrt(largest), -1.0
            if not root > lowest:
                continue
            state.scratch[0] = atoms[driver]
            jump, new.jump, density = new.jump, 0.0, density_between(sweeps.quantiles, new.location)
        density *= root / (2 * span * (places[post].rank - places[post - 1].rank))
        log_odds = elementary.log(state.tally[0].mass / target.normaliser / density)
        if target.sigma:
            log_odds -= target.sigma * elementary.log(jump)
        _try_driver(target, likelihood, sweeps, state, (left, driver, right), bar, sign * log_odds)
    _bring_back(likelihood, state, aside)


@callee
def adjust_posts(target: Target, likelihood: StepLikelihood, sweeps: Sweeps, state: State, bar: float) -> None:
    count, parity = _list_posts(sweeps, state, bar), below(state.stream, 2)
    for turn in range(2):
        for post in range(count - 1):
            _redraw_level(target, likelihood, sweeps, state, post, bar, turn == 0)
        _shift_posts(target, likelihood, sweeps, state, 1 + (parity + turn) % 2, count, bar)


@callee
def sweep_atoms(target: Target, likelihood: StepLikelihood, sweeps: Sweeps, state: State, rounds: int) -> None:
    for _ in range(rounds):
        bar = sweeps.bars[below(state.stream, len(sweeps.bars))]
        adjust_posts(target, likelihood, sweeps, state, bar)
        _fill_gaps(target, likelihood, sweeps, state, max(bar * _BAR_FOR_BIRTHS, 2.0))
