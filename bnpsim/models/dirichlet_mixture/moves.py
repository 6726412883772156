"""Metropolis-Hastings moves on the atoms of the mixing distribution, with the clusters summed out.

Among atoms whose total weight is fixed, the Dirichlet process has density prod n0 g0(location) / weight. A move changes
one atom: it is born, dies, shifts or changes weight. Up to two helpers absorb the change, so that the first two or
four moments of the mixing distribution stay as they were. Those are what a large sample pins down.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.dirichlet_mixture.kernel import Kernel, Points, fill_row
from bnpsim.numerics import elementary, gauss, streams
from bnpsim.numerics.jit import callee, inlined

_BIRTH, _DEATH, _SHIFT, _RESIZE = 0, 1, 2, 3
_BIRTH_SHARE, _SHIFT_SHARE = 0.25, 0.4
_TWO_HELPERS_SHARE = 0.55
_ALONE_SHARE = 0.3
# How fast an atom's steps shrink with its weight, by the number of helpers.
_SHIFT_POWER = (0.5, 0.4, 0.25)


class Target(NamedTuple):
    """The observations and the prior. Moves act only on atoms heavier than `least`, and keep them so."""

    kernel: Kernel
    points: Points
    counts: Floats
    n0: float
    mu0: float
    least: float


class Atoms(NamedTuple):
    """rows[k] is atom k's likelihood at each point. `mixture` sums those by weight, with the light atoms' too."""

    weights: Floats
    locations: Floats
    rows: Floats
    mixture: Floats


class Undo(NamedTuple):
    """The changed atom and its helpers as they were, and room for their new rows and the new mixture."""

    index: Ints  # type: ignore[assignment]
    weights: Floats
    locations: Floats
    rows: Floats
    mixture: Floats


@callee
def log_likelihood(counts: Floats, mixture: Floats) -> float:
    total = 0.0
    for point in range(len(counts)):
        total = elementary.accumulate(total, counts[point] * elementary.log(max(mixture[point], 1e-300)))
    return total


@callee
def move(stream: Keys, target: Target, atoms: Atoms, undo: Undo, size: int, current: float) -> tuple[int, float]:
    """Try one move on the first `size` atoms, whose log likelihood is `current`. Return the new values of both."""
    choice = streams.uniform(stream)
    helpers = 2 if streams.uniform(stream) < _TWO_HELPERS_SHARE else 1
    if choice < 2 * _BIRTH_SHARE:
        kind = _BIRTH if choice < _BIRTH_SHARE else _DEATH
    else:
        kind = _SHIFT if choice < 2 * _BIRTH_SHARE + _SHIFT_SHARE else _RESIZE
        helpers = 0 if kind == _SHIFT and streams.uniform(stream) < _ALONE_SHARE else helpers
    span = size + (kind == _BIRTH)
    if span <= helpers or span > len(atoms.weights):
        return size, current
    log_ratio = _propose(stream, target, atoms, undo, span, kind, helpers)
    if log_ratio > -np.inf:
        proposed = _evaluate(target, atoms, undo, helpers)
        if -streams.exponential(stream) < log_ratio + proposed - current:
            return _accept(atoms, undo, span, kind, helpers), proposed
    for role in range(helpers + 1):
        atoms.weights[undo.index[role]], atoms.locations[undo.index[role]] = undo.weights[role], undo.locations[role]
    return size, current


@callee
def _propose(stream: Keys, target: Target, atoms: Atoms, undo: Undo, span: int, kind: int, helpers: int) -> float:
    """Change the atoms in place, and return the log acceptance ratio without the likelihood."""
    weights, locations, index, spread = atoms.weights, atoms.locations, undo.index, target.kernel.spread
    changed = index[0] = span - 1 if kind == _BIRTH else streams.below(stream, span)
    if kind == _BIRTH:
        weights[changed] = 0.0
        index[1] = _choose(stream, atoms, span, index[:1], 0.0, np.inf)
        locations[changed] = locations[index[1]] + spread * streams.normal(stream)
    for role in range(1 + (kind == _BIRTH), helpers + 1):
        index[role] = _choose(stream, atoms, span, index[:role], locations[changed], spread)
    for role in range(helpers + 1):
        undo.weights[role], undo.locations[role] = weights[index[role]], locations[index[role]]
    members = index[: helpers + 1]
    before = _log_density(target, atoms, span, members)
    if kind == _BIRTH:
        weights[changed] = _helpers_weight(atoms, members) * streams.uniform(stream) ** 2
        before += _log_birth_weight(weights[changed], _helpers_weight(atoms, members))
    elif kind == _DEATH:
        weights[changed] = 0.0
    elif kind == _RESIZE:
        step = 2 * streams.normal(stream) * math.exp(-3 * streams.uniform(stream))
        weights[changed] *= math.exp(step)
        before -= step
    else:
        # Some steps ignore the weight, since past the last event even a heavy atom is free to roam.
        scale = (target.least / weights[changed]) ** (_SHIFT_POWER[helpers] * min(1.0, 2.5 * streams.uniform(stream)))
        locations[changed] += 2.5 * spread * scale * streams.normal(stream)
    if (kind != _DEATH and not weights[changed] > target.least) or not _absorb(atoms, undo, helpers, target.least):
        return -np.inf
    after = _log_density(target, atoms, span, members)
    if kind == _DEATH:
        after += _log_birth_weight(undo.weights[0], _helpers_weight(atoms, members))
    return after - before


@inlined
def _helpers_weight(atoms: Atoms, members: Ints) -> float:
    return atoms.weights[members[1]] + (atoms.weights[members[2]] if len(members) > 2 else 0.0)


@inlined
def _log_birth_weight(weight: float, available: float) -> float:
    """The log density of available * U^2."""
    return -math.log(2 * math.sqrt(weight * available))


@callee
def _log_density(target: Target, atoms: Atoms, span: int, members: Ints) -> float:
    """One side of the acceptance ratio: the prior of the members, times the chance of choosing them from this side,
    over the Jacobian from the helpers to their moments. A changed atom of weight 0 is about to be born."""
    weights, locations, spread, changed = atoms.weights, atoms.locations, target.kernel.spread, members[0]
    logs, factor = 0.0, 1.0
    for role, atom in enumerate(members):
        if weights[atom] > 0:
            logs += target.mu0 * locations[atom] - math.exp(locations[atom])
            factor /= weights[atom] ** 2 if role else weights[atom]
        if role:
            reach = np.inf if role == 1 and weights[changed] == 0 else spread
            total = _total_affinity(atoms, span, members[:role], locations[changed], reach)
            factor *= _affinity(atoms, atom, locations[changed], reach) / total
    if len(members) > 2:
        factor /= (locations[members[1]] - locations[members[2]]) ** 4
    if weights[changed] > 0:
        return logs + math.log(factor * target.n0 / span) - math.lgamma(target.mu0)
    distance = (locations[changed] - locations[members[1]]) / spread
    return logs + math.log(factor / (spread * math.sqrt(2 * math.pi))) - distance**2 / 2


@inlined
def _affinity(atoms: Atoms, atom: int, location: float, reach: float) -> float:
    """Good helpers are heavy and near."""
    return math.sqrt(atoms.weights[atom]) / (1 + ((atoms.locations[atom] - location) / (1.5 * reach)) ** 2) ** 2


@inlined
def _total_affinity(atoms: Atoms, span: int, taken: Ints, location: float, reach: float) -> float:
    total = 0.0
    for atom in range(span):
        free = (atom != taken[0]) & (atom != taken[-1])
        total = elementary.accumulate(total, _affinity(atoms, atom, location, reach) if free else 0.0)
    return total


@callee
def _choose(stream: Keys, atoms: Atoms, span: int, taken: Ints, location: float, reach: float) -> int:
    """An atom, by affinity, other than the one or two that are taken."""
    left, chosen = streams.uniform(stream) * _total_affinity(atoms, span, taken, location, reach), 0
    for atom in range(span):
        if atom != taken[0] and atom != taken[-1]:
            left, chosen = left - _affinity(atoms, atom, location, reach), atom
            if left <= 0:
                break
    return chosen


@callee
def _absorb(atoms: Atoms, undo: Undo, helpers: int, least: float) -> bool:
    """Give the helpers the moments that the changed atom leaves over, by Gauss's rule. False if none can have them."""
    if not helpers:
        return True
    weights, locations, first, origin = atoms.weights, atoms.locations, undo.index[1], undo.locations[1]
    weight, offset = -weights[undo.index[0]], locations[undo.index[0]] - origin
    mass, m1, m2, m3 = weight, weight * offset, weight * offset**2, weight * offset**3
    for role in range(helpers + 1):
        weight, offset = undo.weights[role], undo.locations[role] - origin
        mass, m1, m2, m3 = mass + weight, m1 + weight * offset, m2 + weight * offset**2, m3 + weight * offset**3
    if not mass > least:
        return False
    mean = m1 / mass
    if helpers == 1:
        weights[first], locations[first] = mass, origin + mean
        return True
    variance = m2 / mass - mean**2
    if not variance > 0:
        return False
    half_skew, half_gap = gauss.two_points(variance, m3 / mass - 3 * mean * variance - mean**3)
    half_gap = math.copysign(half_gap, undo.locations[2] - origin)
    second = undo.index[2]
    locations[first], locations[second] = origin + mean + half_skew - half_gap, origin + mean + half_skew + half_gap
    weights[first] = mass * (1 + half_skew / half_gap) / 2
    weights[second] = mass - weights[first]
    return min(weights[first], weights[second]) > least


@callee
def _evaluate(target: Target, atoms: Atoms, undo: Undo, helpers: int) -> float:
    mixture, source = undo.mixture, atoms.mixture
    for role in range(helpers + 1):
        atom = undo.index[role]
        new, old, new_weight, old_weight = undo.rows[role], atoms.rows[atom], atoms.weights[atom], undo.weights[role]
        if new_weight > 0:
            fill_row(target.kernel, target.points, atoms.locations[atom], new)
        for point in range(len(mixture)):
            mixture[point] = source[point] + (new_weight * new[point] - old_weight * old[point])
        source = mixture
    return log_likelihood(target.counts, mixture)


@callee
def _accept(atoms: Atoms, undo: Undo, span: int, kind: int, helpers: int) -> int:
    copy(undo.mixture, atoms.mixture)
    for role in range(helpers + 1):
        copy(undo.rows[role], atoms.rows[undo.index[role]])
    if kind != _DEATH:
        return span
    gap, last = undo.index[0], span - 1
    atoms.weights[gap], atoms.locations[gap] = atoms.weights[last], atoms.locations[last]
    copy(atoms.rows[last], atoms.rows[gap])
    return last


@inlined
def copy(source: Floats, destination: Floats) -> None:
    for index in range(len(source)):
        destination[index] = source[index]
