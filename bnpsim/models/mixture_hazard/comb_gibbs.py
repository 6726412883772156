"""A Gibbs step for the locations of all the teeth of a comb at once.

Where one tooth's window closes and the next one's opens, a chance gap or crowd among the events can hold the comb
a thousand times harder than anything nearby. A random step seldom finds such a place or leaves it. This one weighs
every place in a stretch.

The stretches are one period apart, and each one's heaviest atom is its tooth. A tooth may take any point of a
lattice through its present location. Neither choice changes when the teeth move, so the step needs no correction.
Let b be the other atoms' hazard. The log likelihood is a sum of two kinds of term:

    alone:   log(1 + J_k / b),                             for each event under tooth k;
    shared:  log(1 + J_k / (b + J_(k+1))) - log(1 + J_k / b),   for each event under both k and k + 1.

So the teeth are a Markov chain, which is filtered forwards and sampled backwards.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard import backend, step_likelihood
from bnpsim.models.mixture_hazard.junctions import NEGLIGIBLE, log_overlap, sum_out_earlier
from bnpsim.models.mixture_hazard.state import Records, State, Target, size_of, sort_atoms
from bnpsim.models.mixture_hazard.step_likelihood import StepLikelihood
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.search import count_below
from bnpsim.numerics.streams import below, uniform

TOOTH = np.dtype([("slot", "i8"), ("jump", "f8"), ("first_point", "f8")])
_OPENING, _CLOSING = range(2)
_NO_HAZARD = 1e-100


class Lattices(NamedTuple):
    period: float
    widths: Floats  # of a stretch; equally likely
    highest_bar: float  # an atom is no tooth if its jump is below a random share of this
    full_attention: float  # a comb is often passed over if no tooth explains this many events
    teeth: Records
    edges: Records  # (opening or closing, tooth, point)
    log_weights: Floats  # (tooth, point), with the earlier teeth summed out


@callee
def _sum_to_edges(
    likelihood: StepLikelihood, state: State, lattices: Lattices, side: int, tooth: int, origin: int, other: float
) -> None:
    """Sum both terms from the event of rank `origin` on. `other` is the neighbouring tooth's jump."""
    edges, jump, sign = lattices.edges[side, tooth], lattices.teeth[tooth].jump, 1 if side == _CLOSING else -1
    atoms, outside = state.atoms, len(likelihood.event_times) - state.tally[0].members
    rank = step_end = origin
    alone = shared = alone_each = shared_each = 0.0
    for point in range(len(edges)):
        edge = edges[point]
        while rank < edge.rank:
            if rank == step_end:
                started = count_below(atoms["opens"], 0, state.tally[0].atoms, rank + 1)
                ended = count_below(atoms["closes"], 0, started, rank + 1)
                step_end = min(atoms[started].opens, atoms[ended].closes, outside)
                rest = max(step_likelihood.level_of(likelihood, atoms, ended, started, 0.0), _NO_HAZARD)
                alone_each = math.log(1 + jump / rest)
                shared_each = math.log(1 + jump / (rest + other)) - alone_each
            events = min(step_end, edge.rank) - rank
            alone, shared, rank = alone + events * alone_each, shared + events * shared_each, rank + events
        edge.shared = shared
        lattices.log_weights[tooth, point] += sign * alone


@callee
def _weigh_teeth_singly(
    target: Target, likelihood: StepLikelihood, lattices: Lattices, state: State, count: int, spacing: float
) -> None:
    teeth, probe, openings, closings = (
        lattices.teeth,
        state.scratch[0],
        lattices.edges[_OPENING],
        lattices.edges[_CLOSING],
    )
    for tooth in range(count):
        probe.jump, probe.opens, probe.closes = teeth[tooth].jump, 0, 0
        for point in range(lattices.log_weights.shape[1]):
            placed = backend.place(target, likelihood, probe, teeth[tooth].first_point + point * spacing)
            lattices.log_weights[tooth, point] = -probe.rate * probe.jump if placed and size_of(probe) > 1 else -np.inf
            openings[tooth, point].rank, closings[tooth, point].rank = probe.opens, probe.closes
    for tooth in range(count + 1):  # Each junction, and the two ends.
        before, after = max(tooth - 1, 0), min(tooth, count - 1)
        origin = openings[0, 0].rank if tooth == 0 else closings[before, 0].rank
        if tooth < count:
            origin = min(origin, openings[after, 0].rank)
            _sum_to_edges(likelihood, state, lattices, _OPENING, after, origin, teeth[before].jump)
        if tooth > 0:
            _sum_to_edges(likelihood, state, lattices, _CLOSING, before, origin, teeth[after].jump)


@inlined
def _draw_point(state: State, log_weights: Floats) -> int:
    """This overwrites the weights with their running total."""
    highest, total = -np.inf, 0.0
    for point in range(len(log_weights)):
        highest = max(highest, log_weights[point])
    for point in range(len(log_weights)):
        total += math.exp(log_weights[point] - highest) if log_weights[point] > highest - NEGLIGIBLE else 0.0
        log_weights[point] = total
    return count_below(log_weights, 0, len(log_weights) - 1, uniform(state.stream) * total)


@callee
def _redraw_comb(
    target: Target, likelihood: StepLikelihood, lattices: Lattices, state: State, count: int, spacing: float
) -> None:
    atoms, teeth, log_weights = state.atoms, lattices.teeth, lattices.log_weights
    openings, closings = lattices.edges[_OPENING], lattices.edges[_CLOSING]
    for tooth in range(count):
        atoms[teeth[tooth].slot].jump = 0.0
    step_likelihood.accept(likelihood, state, teeth[0].slot, state.tally[0].atoms)
    _weigh_teeth_singly(target, likelihood, lattices, state, count, spacing)
    for tooth in range(1, count):
        sum_out_earlier(log_weights[tooth - 1], closings[tooth - 1], openings[tooth], log_weights[tooth])
    for tooth in range(count - 1, -1, -1):
        point, atom = _draw_point(state, log_weights[tooth]), atoms[teeth[tooth].slot]
        backend.place(target, likelihood, atom, teeth[tooth].first_point + point * spacing)
        atom.jump = teeth[tooth].jump
        for source in range(log_weights.shape[1] if tooth else 0):
            log_weights[tooth - 1, source] += log_overlap(closings[tooth - 1, source], openings[tooth, point])
    sort_atoms(state)
    step_likelihood.accept(likelihood, state, 0, state.tally[0].atoms)


@callee
def redraw_combs(target: Target, likelihood: StepLikelihood, lattices: Lattices, state: State, rounds: int) -> None:
    """Each round lays stretches at a random phase, and redraws each unbroken run of teeth in them."""
    stream, atoms, teeth, probe = state.stream, state.atoms, lattices.teeth, state.scratch[0]
    for _ in range(rounds):
        width, bar = lattices.widths[below(stream, len(lattices.widths))], uniform(stream) * lattices.highest_bar
        spacing, phase = width / lattices.log_weights.shape[1], uniform(stream) * lattices.period
        slot, count, explained, last_stretch = 0, 0, 0.0, -np.inf
        while True:
            while slot < state.tally[0].atoms and not (
                atoms[slot].jump > bar and (atoms[slot].location - phase) % lattices.period < width
            ):
                slot += 1
            finished = slot == state.tally[0].atoms
            stretch = np.inf if finished else (atoms[slot].location - phase) // lattices.period
            if stretch > last_stretch + 1 or (stretch > last_stretch and count == len(teeth)):
                if count > 1 and uniform(stream) * lattices.full_attention < explained:
                    _redraw_comb(target, likelihood, lattices, state, count, spacing)
                count, explained = 0, 0.0
            if finished:
                break
            count += stretch > last_stretch
            if stretch > last_stretch or atoms[slot].jump > teeth[count - 1].jump:
                tooth, start = teeth[count - 1], phase + stretch * lattices.period
                tooth.slot, tooth.jump = slot, atoms[slot].jump
                tooth.first_point = start + (atoms[slot].location - start) % spacing
                if step_likelihood.locate(likelihood, probe, start + width):
                    explained = max(explained, probe.exposure * tooth.jump)
            slot, last_stretch = slot + 1, stretch
