"""Independent draws, with no Markov chain, for a step kernel whose windows never close."""

from typing import NamedTuple

import numpy as np

from bnpsim.mcmc import Progress
from bnpsim.models.mixture_hazard.cluster_law import ClusterLaw, draw_atoms, tabulate_cluster_law, weigh_clusters
from bnpsim.models.mixture_hazard.leaders import Table, draw_clusters, sum_over_leaders
from bnpsim.models.mixture_hazard.remainder import Occupied, join_occupied
from bnpsim.models.mixture_hazard.sorting import sort_by_draw
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.numerics.streams import new_keys

# The table costs the cube of the events. Past this many, `guided` is quicker.
MAX_EVENTS = 1000
_DRAWS_AT_ONCE = 4096


class Plan(NamedTuple):
    law: ClusterLaw
    table: Table


def plan_direct_draws(terrain: StepTerrain) -> Plan | None:
    """None if this posterior takes a chain."""
    law = tabulate_cluster_law(terrain) if terrain.events <= MAX_EVENTS else None
    if law is None:
        return None
    starts = np.cumulative_sum(np.arange(terrain.events, 0, -1), include_initial=True)
    (weights, log_totals), log_r = np.empty((2, starts[-1])), law.log_r[law.event_edges]
    table = Table(starts, weights, log_totals, np.diff(log_r, prepend=log_r[0]), np.log1p(np.arange(len(log_r))))
    weigh_clusters(law, starts, weights)
    sum_over_leaders(table)
    return Plan(law, table)


def draw_directly(plan: Plan, draws: int, rng: np.random.Generator, progress: Progress) -> Occupied:
    (law, table), stream, batches = plan, new_keys(rng, 1), []
    # For a cluster at every event. Memory that is never touched costs nothing.
    room = np.empty((3, min(draws, _DRAWS_AT_ONCE) * len(law.event_edges)), np.int32)
    for done in range(0, draws, _DRAWS_AT_ONCE):
        batch = min(_DRAWS_AT_ONCE, draws - done)
        owners, leaders, sizes = room[:, : draw_clusters(table, stream, batch, room)]
        atoms = np.empty((2, len(sizes)))
        draw_atoms(law, stream, leaders, sizes, np.argsort(sizes.astype(np.uint16), kind="stable"), atoms)
        starts, locations, jumps = sort_by_draw(batch, owners, *atoms)
        batches.append(Occupied(np.diff(starts), locations, jumps))
        progress("sampling", (done + batch) / draws)
    return join_occupied(batches)
