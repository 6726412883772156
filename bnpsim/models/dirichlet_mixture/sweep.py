"""One iteration: move the heavy atoms, allot the observations to atoms, and redraw the rest given the clusters.

Given clusters of sizes n_j, the weights are Dirichlet(n_1, ..., n_p, n0), and the last share is spread over a fresh
draw from the prior. That draw is broken like a stick until what is left is `dust`, which the last atom takes.
"""

import math

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.dirichlet_mixture.kernel import fill_row
from bnpsim.models.dirichlet_mixture.moves import Atoms, Target, Undo, log_likelihood, move
from bnpsim.numerics import streams
from bnpsim.numerics.jit import callee, compiled


@compiled
def advance(
    stream: Keys, target: Target, state: Floats, moves: int, dust: float, thinning: int, kept: Floats, clusters: Ints
) -> None:
    """Carry on from `state`, which has weights and locations as its rows, and fill `kept` with such states."""
    capacity, points = state.shape[1], len(target.counts)
    atoms = Atoms(state[0], state[1], np.zeros((capacity, points)), np.empty(points))
    undo = Undo(np.zeros(3, np.int64), np.zeros(3), np.zeros(3), np.zeros((3, points)), np.empty(points))
    light, sizes, tails = np.empty((2, capacity)), np.empty(capacity), np.empty((capacity + 1, points))
    for iteration in range(len(kept) * thinning):
        heavy, others = _set_light_atoms_aside(target, atoms, light)
        current = log_likelihood(target.counts, atoms.mixture)
        room = Atoms(atoms.weights[: capacity - others], atoms.locations, atoms.rows, atoms.mixture)
        for _ in range(moves):
            heavy, current = move(stream, target, room, undo, heavy, current)
        for atom in range(others):
            atoms.weights[heavy + atom], atoms.locations[heavy + atom] = light[0, atom], light[1, atom]
        _allot(stream, target, atoms, heavy, others, sizes, tails)
        draw = iteration // thinning
        clusters[draw] = _redraw(stream, target.n0, target.mu0, dust, sizes[: heavy + others], state)
        for atom in range(capacity):
            kept[draw, 0, atom], kept[draw, 1, atom] = state[0, atom], state[1, atom]


@compiled
def prior_draws(stream: Keys, n0: float, mu0: float, dust: float, kept: Floats) -> None:
    nobody = np.empty(0)
    for draw in range(len(kept)):
        _redraw(stream, n0, mu0, dust, nobody, kept[draw])


@callee
def _set_light_atoms_aside(target: Target, atoms: Atoms, light: Floats) -> tuple[int, int]:
    """Gather the heavy atoms at the front. The rows of the light ones go at the very back, out of the moves' way."""
    heavy = others = 0
    mixture = atoms.mixture
    for point in range(len(mixture)):
        mixture[point] = 0.0
    for atom in range(len(atoms.weights)):
        weight, location = atoms.weights[atom], atoms.locations[atom]
        if weight > target.least:
            atoms.weights[heavy], atoms.locations[heavy], row = weight, location, atoms.rows[heavy]
            heavy += 1
        elif weight > 0:
            light[0, others], light[1, others], row = weight, location, atoms.rows[len(atoms.rows) - 1 - others]
            others += 1
        else:
            continue
        fill_row(target.kernel, target.points, location, row)
        for point in range(len(mixture)):
            mixture[point] += weight * row[point]
    return heavy, others


@callee
def _allot(stream: Keys, target: Target, atoms: Atoms, heavy: int, others: int, sizes: Floats, tails: Floats) -> None:
    """Count the observations that each atom explains: a multinomial draw at each point.

    An observation is a uniform variate below tails[0], and atom k takes those between tails[k + 1] and tails[k].
    Going down from the largest variate skips the many atoms that take none.
    """
    total, last_row = heavy + others, len(atoms.rows) - 1
    for point in range(len(target.counts)):
        tails[total, point] = 0.0
    for atom in range(total - 1, -1, -1):
        row, weight = atoms.rows[atom if atom < heavy else last_row - (atom - heavy)], atoms.weights[atom]
        here, below, sizes[atom] = tails[atom], tails[atom + 1], 0.0
        for point in range(len(here)):
            here[point] = below[point] + weight * row[point]
    for point in range(len(target.counts)):
        left, atom, column = int(target.counts[point]), 0, tails[:, point]
        while left and column[atom] > 0:
            share = streams.uniform(stream) if left == 1 else math.exp(-streams.exponential(stream) / left)
            largest = column[atom] * share
            while column[atom + 1] > largest:
                atom += 1
            later = binomial(stream, left - 1, column[atom + 1] / largest) if left > 1 and largest > 0 else 0
            sizes[atom] += left - later
            left, atom = later, atom + 1


@callee
def binomial(stream: Keys, trials: int, chance: float) -> int:
    """Split at the order statistic nearest the mean until few successes or few failures are expected; then invert."""
    certain, sign = 0, 1
    while True:
        if chance > 0.5:
            certain, sign, chance = certain + sign * trials, -sign, 1 - chance
        if trials * chance < 20:
            break
        rank = int((trials + 1) * chance)
        below, above = streams.gamma(stream, rank), streams.gamma(stream, trials + 1 - rank)
        split = below / (below + above)
        if split <= chance:
            certain, trials, chance = certain + sign * rank, trials - rank, (chance - split) / (1 - split)
        else:
            trials, chance = rank - 1, chance / split
    left, successes = streams.uniform(stream), 0
    if left < 1 - trials * chance:
        return certain
    mass, odds = math.exp(trials * math.log1p(-chance)), chance / (1 - chance)
    while left > mass and successes < trials:
        left -= mass
        successes += 1
        mass *= odds * (trials + 1 - successes) / successes
    return certain + sign * successes


@callee
def _redraw(stream: Keys, n0: float, mu0: float, dust: float, sizes: Floats, state: Floats) -> int:
    """Redraw the weights and the unoccupied atoms, and return the number of clusters."""
    weights, locations = state[0], state[1]
    clusters, rest = 0, streams.gamma(stream, n0)
    total = rest
    for atom, size in enumerate(sizes):
        if size:
            weights[clusters], locations[clusters] = streams.gamma(stream, size), locations[atom]
            total, clusters = total + weights[clusters], clusters + 1
    for atom in range(clusters):
        weights[atom] /= total
    rest = rest / total if clusters else 1.0
    for atom in range(clusters, len(weights)):
        kept = math.exp(-streams.exponential(stream) / n0) if rest > dust and atom + 1 < len(weights) else 0.0
        weights[atom], locations[atom] = rest * (1 - kept), streams.log_gamma(stream, mu0) if rest else 0.0
        rest *= kept
    return clusters
