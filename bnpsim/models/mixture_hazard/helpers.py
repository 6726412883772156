"""The helpers of a move on the large atoms.

The data pin down the total weight near the driver, and its first few moments along the kernel's coordinate. Helpers
absorb the driver's change, and keep as many of these fixed as they have free numbers. A helper is among the nearest
atoms whose size passes a bar.

Each function pushes its helpers' changes. It returns the Jacobian, in log J and location, or 0 to stop, and the
product of the helpers' new jumps over their old. The state's scratch rows hold the old and the new driver.
"""

from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.changes import ADD, KEEP, REMOVE, push, slot_for
from bnpsim.models.mixture_hazard.state import Record, State, Target, size_of
from bnpsim.numerics import gauss
from bnpsim.numerics.jit import inlined
from bnpsim.numerics.streams import below

# No helper; one or two that change their jumps; one or two that change their jumps and locations.
ALONE, ONE_FIXED, TWO_FIXED, ONE_MOVING, TWO_MOVING = range(5)
# Rows of the state's scratch array while a proposal is being built.
OLD, NEW, _MOVED = range(3)
_STOP = 0.0, 1.0


@inlined
def _next_above(state: State, slot: int, direction: int, bar: float, driver: int) -> int:
    """The first atom from `slot` on in this direction, other than the driver, whose size passes the bar; or -1."""
    while 0 <= slot < state.tally[0].atoms:
        if size_of(state.atoms[slot]) > bar and slot != driver:
            return slot
        slot += direction
    return -1


@inlined
def _nearest(state: State, direction: int, bar: float, driver: int) -> int:
    """The same, from the driver's farther position on that side."""
    old, new = state.scratch[OLD].slot, state.scratch[NEW].slot
    return _next_above(state, max(old, new) if direction > 0 else min(old, new) - 1, direction, bar, driver)


@inlined
def _weight(likelihood: Likelihood, state: State, atom: Record) -> float:
    return atom.jump * backend.leverage(likelihood, atom, state.scratch[OLD].location)


@inlined
def _resize(likelihood: Likelihood, state: State, slot: int, weight: float, bar: float) -> float:
    """Add to a helper's weight. Return new jump / old jump, or 0 if it could not help the move back."""
    helper = state.atoms[slot]
    growth = 1 + weight / _weight(likelihood, state, helper)
    push(state, helper, slot, KEEP, (growth - 1) * helper.jump)
    return growth if growth * size_of(helper) > bar else 0.0


@inlined
def _resize_helpers(likelihood: Likelihood, state: State, count: int, bar: float, driver: int) -> tuple[float, float]:
    old, new = state.scratch[OLD], state.scratch[NEW]
    old_weight, new_weight = _weight(likelihood, state, old), _weight(likelihood, state, new)
    direction = -1 if count == 2 else 2 * below(state.stream, 2) - 1
    first, owed, growth = _nearest(state, direction, bar, driver), old_weight - new_weight, 1.0
    second = _nearest(state, 1, bar, driver) if count == 2 else first
    if min(first, second) < 0:
        return _STOP
    if count == 2:
        start = backend.coordinate(likelihood, state.atoms[first].location)[0]
        moment = old_weight * (backend.coordinate(likelihood, old.location)[0] - start)
        moment -= new_weight * (backend.coordinate(likelihood, new.location)[0] - start)
        share = moment / (backend.coordinate(likelihood, state.atoms[second].location)[0] - start)
        owed, growth = owed - share, _resize(likelihood, state, second, share, bar)
    growth *= _resize(likelihood, state, first, owed, bar)
    return (1 / growth, growth) if growth else _STOP


@inlined
def _two_points(
    weights: tuple[float, float, float, float], offsets: tuple[float, float, float, float], total: float
) -> tuple[float, float, float]:
    """Gauss's rule: two offsets, and the first one's weight, with the moments 0 to 3 of these. Their mean is 0."""
    second = third = 0.0
    for index in range(4):
        second += weights[index] * offsets[index] ** 2
        third += weights[index] * offsets[index] ** 3
    centre, radius = gauss.two_points(second / total, third / total)
    return centre - radius, centre + radius, total * (radius + centre) / (2 * radius)


@inlined
def _move_helpers(
    target: Target, likelihood: Likelihood, state: State, count: int, bar: float, driver: int
) -> tuple[float, float]:
    """A lone helper is both the first and the last."""
    atoms, old, new, moved = state.atoms, state.scratch[OLD], state.scratch[NEW], state.scratch[_MOVED]
    on_left = below(state.stream, count + 1)
    first = last = _nearest(state, -1 if on_left else 1, bar, driver)
    if count == 2 and first >= 0:
        if on_left == 2:
            first = _next_above(state, last - 1, -1, bar, driver)
        else:
            last = _nearest(state, 1, bar, driver) if on_left else _next_above(state, first + 1, 1, bar, driver)
    if min(first, last) < 0:
        return _STOP

    # The moments of the helpers and the old driver, less the new driver's, are what the helpers must have.
    weights = (
        _weight(likelihood, state, atoms[first]),
        _weight(likelihood, state, atoms[last]) * (count - 1),
        _weight(likelihood, state, old),
        -_weight(likelihood, state, new),
    )
    total = weights[0] + weights[1] + weights[2] + weights[3]
    if not total > 0:
        return _STOP
    u0, first_slope = backend.coordinate(likelihood, atoms[first].location)
    u1, last_slope = backend.coordinate(likelihood, atoms[last].location)
    u2, u3 = backend.coordinate(likelihood, old.location)[0], backend.coordinate(likelihood, new.location)[0]
    mean = u0 + (weights[1] * (u1 - u0) + weights[2] * (u2 - u0) + weights[3] * (u3 - u0)) / total
    low, high, low_weight, jacobian = 0.0, 0.0, total, 1.0
    if count == 2:
        low, high, low_weight = _two_points(weights, (u0 - mean, u1 - mean, u2 - mean, u3 - mean), total)
        jacobian = ((u1 - u0) / (high - low)) ** 4
    lowest, highest = backend.location_at(likelihood, mean + low), backend.location_at(likelihood, mean + high)

    # The move back must find the same helpers: on the same sides, and still the nearest.
    left, right = min(old.location, new.location), max(old.location, new.location)
    if not (
        (lowest[0] < left if on_left else lowest[0] > right)
        and (highest[0] > right if on_left < count else highest[0] < left)
    ):
        return _STOP
    before = _next_above(state, first - 1, -1, bar, driver) if on_left else -1
    after = _next_above(state, last + 1, 1, bar, driver) if on_left < count else -1
    if (before >= 0 and atoms[before].location > lowest[0]) or (after >= 0 and atoms[after].location < highest[0]):
        return _STOP

    growth = 1.0
    for index in range(count):
        slot, weight, old_slope = (last, total - low_weight, last_slope) if index else (first, low_weight, first_slope)
        location, slope = highest if index else lowest
        if not backend.place(target, likelihood, moved, location):
            return _STOP
        moved.jump = weight / backend.leverage(likelihood, moved, old.location)
        if not size_of(moved) > bar:
            return _STOP
        push(state, atoms[slot], slot, REMOVE, -atoms[slot].jump)
        push(state, moved, slot_for(state, location), ADD, moved.jump)
        growth *= moved.jump / atoms[slot].jump
        jacobian *= (weights[index] / weight) ** 2 * old_slope / slope
    return jacobian, growth


@inlined
def propose_helpers(
    target: Target, likelihood: Likelihood, state: State, helping: int, bar: float, driver: int
) -> tuple[float, float]:
    if helping >= ONE_MOVING:
        return _move_helpers(target, likelihood, state, 1 + (helping == TWO_MOVING), bar, driver)
    return _resize_helpers(likelihood, state, 1 + (helping == TWO_FIXED), bar, driver)
