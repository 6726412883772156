"""Metropolis-Hastings moves on the urn of events that small atoms explain.

An event's options have these weights in the target: h_L(Y) outside the urn; J k(Y, x) in a cluster; and
mass * lambda(x) b(x)^(sigma-1) k(Y, x) alone in a new one, whose jump is Gamma(1 - sigma, b). A move offers one
other option, and compares the two weights, each divided by the chance of offering it.
"""

import math

from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.picks import pick_chance, pick_event
from bnpsim.models.mixture_hazard.state import OUTSIDE, Record, State, Target, size_of
from bnpsim.numerics.jit import callee, inlined
from bnpsim.numerics.streams import below, gamma, uniform

# Shares of the moves. The rest redraw a cluster's jump.
_JOIN = _LEAVE = 0.42
_SWITCH = 0.04
_NEW_CLUSTER = -2


@inlined
def _cluster_odds(
    target: Target, likelihood: Likelihood, state: State, event: int, cluster: Record, fellows: int, others: int
) -> float:
    """Weight over chance of offer, for a cluster with `fellows` among the urn's `others`, not counting the event."""
    if fellows:
        return 2 * cluster.jump * backend.kernel_at(likelihood, event, cluster) * others / fellows
    intensity = state.tally[0].mass * math.exp(cluster.log_base + (target.sigma - 1) * math.log(cluster.rate))
    return 2 * intensity * backend.kernel_over_proposal(likelihood, event, cluster)


@inlined
def redraw_jump(target: Target, state: State, cluster: Record) -> float:
    """A draw of the cluster's jump given its members, whether small or not."""
    return gamma(state.stream, cluster.count - target.sigma) / cluster.rate


@inlined
def _resize_cluster(target: Target, state: State, cluster: Record) -> None:
    jump = redraw_jump(target, state, cluster)
    if jump * cluster.size_per_jump <= 1:
        cluster.jump = jump


@inlined
def open_cluster(state: State, cluster: Record) -> int:
    tally = state.tally[0]
    if tally.vacancies:
        tally.vacancies -= 1
        index = state.vacancies[tally.vacancies]
    else:
        index = tally.clusters
        tally.clusters += 1
    state.clusters[index] = cluster
    state.clusters[index].count, state.clusters[index].slot = 0, -1
    return index


@inlined
def reassign(likelihood: Likelihood, state: State, event: int, position: int, destination: int) -> None:
    """`position` is the event's place among the members, if it is one."""
    tally, source = state.tally[0], state.owner[event]
    state.owner[event] = destination
    if destination == OUTSIDE:
        tally.members -= 1
        state.members[position] = state.members[tally.members]
    else:
        state.clusters[destination].count += 1
    if source == OUTSIDE:
        state.members[tally.members] = event
        tally.members += 1
    else:
        state.clusters[source].count -= 1
        if state.clusters[source].count == 0:
            state.vacancies[tally.vacancies] = source
            tally.vacancies += 1
    if (source == OUTSIDE) != (destination == OUTSIDE):
        backend.note_membership(likelihood, event, source == OUTSIDE)


@callee
def move_urn(target: Target, likelihood: Likelihood, state: State, moves: int) -> None:
    stream, tally, clusters, fresh = state.stream, state.tally[0], state.clusters, state.scratch[0]
    for _ in range(moves):
        choice = uniform(stream)
        joining, leaving = choice < _JOIN, _JOIN <= choice < _JOIN + _LEAVE
        others = tally.members - (not joining)
        if others < 0:
            continue
        position, destination = others if joining else below(stream, tally.members), OUTSIDE
        if choice > _JOIN + _LEAVE + _SWITCH:
            _resize_cluster(target, state, clusters[state.owner[state.members[position]]])
            continue
        if not leaving and uniform(stream) < 0.5:
            destination = _NEW_CLUSTER
        elif not leaving:
            if others == 0:
                continue
            fellow = below(stream, others)
            destination = state.owner[state.members[fellow + (fellow >= position)]]
        if not joining:
            event = state.members[position]
        elif destination == _NEW_CLUSTER:
            event = pick_event(stream, target.events)
        else:
            event = backend.pick_member(likelihood, state, clusters[destination])
        if not 0 <= event < target.events:
            continue
        source, offered, held = state.owner[event], 0.0, 0.0
        if source == destination or (joining and source != OUTSIDE):
            continue

        if destination == _NEW_CLUSTER:
            if not backend.place(target, likelihood, fresh, backend.draw_location(likelihood, stream, event)):
                continue
            offered = _cluster_odds(target, likelihood, state, event, fresh, 0, others)
        elif not leaving:
            cluster = clusters[destination]
            offered = _cluster_odds(target, likelihood, state, event, cluster, cluster.count, others)
        if not (leaving or offered > 0):
            continue
        if not joining:
            held = _cluster_odds(target, likelihood, state, event, clusters[source], clusters[source].count - 1, others)
        if joining or leaving:
            alone = destination == _NEW_CLUSTER if joining else clusters[source].count == 1
            if alone:
                chance = pick_chance(event, target.events)
            else:
                chance = backend.member_chance(likelihood, state, event, clusters[destination if joining else source])
            outside = backend.large_hazard(likelihood, state, event) * (others + 1) * chance
            held, offered = (outside, offered) if joining else (held, outside)

        if uniform(stream) * held < offered:
            if destination == _NEW_CLUSTER:
                fresh.count = 1
                fresh.jump = redraw_jump(target, state, fresh)
                if size_of(fresh) > 1:
                    continue
                destination = open_cluster(state, fresh)
            reassign(likelihood, state, event, position, destination)
