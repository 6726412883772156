"""One chain of the split sampler: its iteration, and the record of its draws."""

from typing import Any, NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.comb_gibbs import Lattices, redraw_combs
from bnpsim.models.mixture_hazard.comb_hops import Hops, hop_comb
from bnpsim.models.mixture_hazard.comb_trades import Trades, trade_between_combs
from bnpsim.models.mixture_hazard.crossing import cross_threshold
from bnpsim.models.mixture_hazard.large_atoms import Proposals, move_large_atoms
from bnpsim.models.mixture_hazard.regroup import (
    allocate_in_runs,
    allocate_to_comb,
    allocate_to_large_atoms,
    split_by_size,
)
from bnpsim.models.mixture_hazard.state import Record, State, Target
from bnpsim.models.mixture_hazard.sweeps import Sweeps, sweep_atoms
from bnpsim.models.mixture_hazard.urn import move_urn
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.numerics.streams import gamma, uniform


class Combs(NamedTuple):
    trades: Trades
    lattices: Lattices


class Effort(NamedTuple):
    """The work in one iteration. It never depends on the state, which would change the target."""

    large_moves: int
    sweeps: int
    tail_moves: int
    comb_moves: int
    comb_rounds: int
    comb_hops: int
    crossings: int
    urn_moves: int
    regroup_chance: float


class Trace(NamedTuple):
    """Draws of the occupied and the large atoms. Draw d has those from ends[d - 1] to ends[d]."""

    locations: Floats
    jumps: Floats
    ends: Ints
    mass: Floats
    urn_size: Floats
    pooled: Floats  # (draw, cell): the mass of clusters too slight to keep one by one
    pooling_floors: Floats  # empty if there are few clusters


def begin_trace(draws: int, pooling_floors: Floats) -> Trace:
    per_draw = np.zeros(draws, np.int64), np.empty(draws), np.empty(draws)
    return Trace(np.empty(0), np.empty(0), *per_draw, np.zeros((draws, len(pooling_floors))), pooling_floors)


def resume_trace(earlier: Trace, kept: Ints, draws: int) -> Trace:
    """A trace with room for `draws`, which begins with these draws of an earlier one."""
    trace, counts = begin_trace(draws, earlier.pooling_floors), np.diff(earlier.ends, prepend=0)
    trace.ends[: len(kept)] = np.cumsum(counts[kept])
    for name in ("mass", "urn_size", "pooled"):
        getattr(trace, name)[: len(kept)] = getattr(earlier, name)[kept]
    # Indices, since the arrays have spare room that a mask would not cover.
    atoms = np.flatnonzero(np.repeat(np.isin(np.arange(len(counts)), kept), counts))
    return trace._replace(locations=earlier.locations[atoms], jumps=earlier.jumps[atoms])


@compiled
def start_chain(target: Target, likelihood: Likelihood, state: State, mean_run: float) -> bool:
    if not allocate_in_runs(target, likelihood, state, mean_run):
        return False
    split_by_size(target, likelihood, state)
    return True


@compiled
def start_on_comb(target: Target, likelihood: Likelihood, state: State, teeth: Floats) -> None:
    allocate_to_comb(target, likelihood, state, teeth)
    split_by_size(target, likelihood, state)


@inlined
def _is_slight(likelihood: Likelihood, trace: Trace, cluster: Record) -> bool:
    if len(trace.pooling_floors) == 0:
        return False
    if cluster.slot < 0:
        cluster.slot = min(backend.cell_of(likelihood, cluster.location), len(trace.pooling_floors) - 1)
    return cluster.jump < trace.pooling_floors[cluster.slot]


@callee
def _sort_by_location(locations: Floats, jumps: Floats) -> None:
    """Shell's sort, in place. Most of a short list is in order already."""
    gap = 1
    while 9 * gap < len(locations):
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, len(locations)):
            location, jump, position = locations[index], jumps[index], index
            while position >= gap and locations[position - gap] > location:
                locations[position], jumps[position] = locations[position - gap], jumps[position - gap]
                position -= gap
            locations[position], jumps[position] = location, jump
        gap //= 3


@callee
def _record(likelihood: Likelihood, state: State, trace: Trace, draw: int) -> None:
    tally = state.tally[0]
    start = end = trace.ends[draw - 1] if draw else 0
    for index in range(tally.atoms):
        trace.locations[end], trace.jumps[end] = state.atoms[index].location, state.atoms[index].jump
        end += 1
    pooled = trace.pooled[draw]
    for index in range(tally.clusters):
        cluster = state.clusters[index]
        if cluster.count and _is_slight(likelihood, trace, cluster):
            backend.deposit(likelihood, cluster, pooled)
        elif cluster.count:
            trace.locations[end], trace.jumps[end] = cluster.location, cluster.jump
            end += 1
    _sort_by_location(trace.locations[start:end], trace.jumps[start:end])
    trace.ends[draw], trace.mass[draw], trace.urn_size[draw] = end, tally.mass, tally.members


@compiled
def run_chain(
    target: Target,
    likelihood: Any,  # a Likelihood, and a StepLikelihood if there are combs
    proposals: Proposals,
    combs: Combs | None,
    hops: Hops | None,
    sweeps: Sweeps | None,
    effort: Effort,
    state: State,
    trace: Trace,
    first: int,
    last: int,
    thinning: int,
) -> Trace:
    """Record the draws first, ..., last - 1. The trace that is returned may have longer arrays.

    Only a window that closes has `combs`, so other kernels never wait for those moves to compile.
    """
    tally = state.tally[0]
    for draw in range(first, last):
        for _ in range(thinning):
            backend.refresh(likelihood, state)
            move_large_atoms(target, likelihood, proposals, state, effort.large_moves)
            if sweeps is not None:
                sweep_atoms(target, likelihood, sweeps, state, effort.sweeps)
                move_large_atoms(target, likelihood, sweeps.tail, state, effort.tail_moves)
            if combs is not None:
                trade_between_combs(target, likelihood, combs.trades, state, effort.comb_moves)
                redraw_combs(target, likelihood, combs.lattices, state, effort.comb_rounds)
            if hops is not None:
                hop_comb(target, likelihood, hops, state, effort.comb_hops)
            cross_threshold(target, likelihood, state, effort.crossings)
            move_urn(target, likelihood, state, effort.urn_moves)
            if uniform(state.stream) < effort.regroup_chance:
                allocate_to_large_atoms(likelihood, state)
                split_by_size(target, likelihood, state)
            if target.mass_shape:
                explicit = tally.atoms + tally.clusters - tally.vacancies
                tally.mass = gamma(state.stream, target.mass_shape + explicit) / target.mass_rate
        used = trace.ends[draw - 1] if draw else 0
        needed = used + tally.atoms + tally.clusters
        if needed > len(trace.jumps):
            locations, jumps = np.empty(2 * needed), np.empty(2 * needed)
            for index in range(used):
                locations[index], jumps[index] = trace.locations[index], trace.jumps[index]
            trace = Trace(locations, jumps, *trace[2:])
        _record(likelihood, state, trace, draw)
    return trace
