"""The record of a chain's draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.sorting import sort_by_location
from bnpsim.models.mixture_hazard.state import Record, State
from bnpsim.numerics.jit import callee, inlined


class Trace(NamedTuple):
    """Draws of the occupied and the large atoms. Draw d has those from ends[d - 1] to ends[d]."""

    locations: Floats
    jumps: Floats
    ends: Ints
    mass: Floats
    urn_size: Floats
    pooled: Floats  # (draw, cell): the mass of clusters too slight to keep one by one
    pooling_floors: Floats  # empty if there are few clusters


def begin_trace(draws: int, pooling_floors: Floats, room: int) -> Trace:
    """`room` is a guess at the atoms in all. The chain makes more if it must."""
    per_draw = np.zeros(draws, np.int64), np.empty(draws), np.empty(draws)
    return Trace(np.empty(room), np.empty(room), *per_draw, np.zeros((draws, len(pooling_floors))), pooling_floors)


def resume_trace(earlier: Trace, kept: Ints, draws: int) -> Trace:
    """A trace with room for `draws`, which begins with these draws of an earlier one."""
    trace, counts = begin_trace(draws, earlier.pooling_floors, 0), np.diff(earlier.ends, prepend=0)
    trace.ends[: len(kept)] = np.cumsum(counts[kept])
    for name in ("mass", "urn_size", "pooled"):
        getattr(trace, name)[: len(kept)] = getattr(earlier, name)[kept]
    # Indices, since the arrays have spare room that a mask would not cover.
    atoms = np.flatnonzero(np.repeat(np.isin(np.arange(len(counts)), kept), counts))
    return trace._replace(locations=earlier.locations[atoms], jumps=earlier.jumps[atoms])


def atoms_of(traces: Sequence[Trace]) -> tuple[Floats, Floats]:
    """The locations and the jumps in every draw, one trace's after another's."""
    locations = np.concatenate([np.empty(0), *(trace.locations[: trace.ends[-1]] for trace in traces)])
    return locations, np.concatenate([np.empty(0), *(trace.jumps[: trace.ends[-1]] for trace in traces)])


@inlined
def _is_slight(likelihood: Likelihood, trace: Trace, cluster: Record) -> bool:
    if len(trace.pooling_floors) == 0:
        return False
    if cluster.slot < 0:
        cluster.slot = min(backend.cell_of(likelihood, cluster.location), len(trace.pooling_floors) - 1)
    return cluster.jump < trace.pooling_floors[cluster.slot]


@callee
def record(likelihood: Likelihood, state: State, trace: Trace, draw: int) -> None:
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
    sort_by_location(trace.locations[start:end], trace.jumps[start:end])
    trace.ends[draw], trace.mass[draw], trace.urn_size[draw] = end, tally.mass, tally.members
