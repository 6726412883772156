"""The one step that visits every event: it lets atoms cross the threshold, and it starts a chain.

Allocate each event to an atom, redraw each occupied atom's jump given its events, and sort the atoms into large
and small again. This is a Gibbs step of the unsplit posterior.
"""

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.state import OUTSIDE, State, Target, size_of, sort_atoms
from bnpsim.models.mixture_hazard.urn import redraw_jump
from bnpsim.numerics.jit import callee
from bnpsim.numerics.streams import uniform

_MOST_TRIES = 10_000


@callee
def draw_explaining_atom(likelihood: Likelihood, state: State, event: int) -> int:
    """For an event outside the urn, in proportion to each large atom's hazard at it."""
    first, chosen = backend.atoms_reaching(likelihood, state, event)
    unexplained = uniform(state.stream) * backend.large_hazard(likelihood, state, event)
    while unexplained > 0 and chosen > first:
        chosen -= 1
        unexplained -= state.atoms[chosen].jump * backend.kernel_at(likelihood, event, state.atoms[chosen])
    return chosen


@callee
def allocate_to_large_atoms(likelihood: Likelihood, state: State) -> None:
    """Turn the large atoms into clusters, each with the events that it explains."""
    tally = state.tally[0]
    for index in range(tally.atoms):
        state.clusters[tally.clusters + index] = state.atoms[index]
        state.clusters[tally.clusters + index].count = 0
    for event in range(len(state.owner)):
        if state.owner[event] == OUTSIDE:
            chosen = draw_explaining_atom(likelihood, state, event)
            state.owner[event] = tally.clusters + chosen
            state.clusters[tally.clusters + chosen].count += 1
    tally.clusters += tally.atoms


@callee
def allocate_in_runs(target: Target, likelihood: Likelihood, state: State, mean_run: float) -> bool:
    """A chain's start: runs of successive events share a cluster. False if some event cannot be explained."""
    tally, at_first_event = state.tally[0], 0.0
    for event in range(target.events):
        kernel = backend.kernel_at(likelihood, event, state.clusters[tally.clusters - 1]) if event else 0.0
        if kernel <= at_first_event / 20 or uniform(state.stream) * mean_run < 1:
            cluster, at_first_event = state.clusters[tally.clusters], 0.0
            for _ in range(_MOST_TRIES):
                if backend.place(target, likelihood, cluster, backend.draw_location(likelihood, state.stream, event)):
                    at_first_event = backend.kernel_at(likelihood, event, cluster)
                if at_first_event > 0:
                    break
            else:
                return False
            cluster.count = 0
            tally.clusters += 1
        state.owner[event] = tally.clusters - 1
        state.clusters[tally.clusters - 1].count += 1
    return True


@callee
def allocate_to_comb(target: Target, likelihood: Likelihood, state: State, teeth: Floats) -> None:
    """Another start: each event joins the first tooth that covers it, or else is a cluster by itself."""
    tally, clusters = state.tally[0], state.clusters
    for location in teeth:
        tooth = clusters[tally.clusters]
        if backend.place(target, likelihood, tooth, location):
            tooth.count = 0
            for event in range(tooth.first, tooth.last):
                if state.owner[event] == OUTSIDE:
                    state.owner[event], tooth.count = tally.clusters, tooth.count + 1
            tally.clusters += tooth.count > 0
    for event in range(target.events):
        if state.owner[event] == OUTSIDE:
            alone = clusters[tally.clusters]
            backend.place(target, likelihood, alone, backend.draw_location(likelihood, state.stream, event))
            state.owner[event], alone.count = tally.clusters, 1
            tally.clusters += 1


@callee
def split_by_size(target: Target, likelihood: Likelihood, state: State) -> None:
    """From clusters that hold every event, to large atoms and an urn. `members` still lists the urn as it was."""
    tally, clusters, renumbered = state.tally[0], state.clusters, state.vacancies
    for position in range(tally.members):
        backend.note_membership(likelihood, state.members[position], False)
    tally.atoms = tally.members = tally.vacancies = small = 0
    for index in range(tally.clusters):
        cluster = clusters[index]
        if cluster.count:
            cluster.jump = redraw_jump(target, state, cluster)
        renumbered[index] = OUTSIDE
        if size_of(cluster) > 1:
            state.atoms[tally.atoms] = cluster
            tally.atoms += 1
        elif cluster.count:
            cluster.slot, renumbered[index] = -1, small
            clusters[small] = cluster
            small += 1
    tally.clusters = small
    sort_atoms(state)
    for event in range(target.events):
        state.owner[event] = np.int32(renumbered[state.owner[event]])
        if state.owner[event] != OUTSIDE:
            state.members[tally.members] = event
            tally.members += 1
            backend.note_membership(likelihood, event, True)
