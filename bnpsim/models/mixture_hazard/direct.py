"""Independent draws, with no Markov chain, for a step kernel whose windows never close."""

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.mcmc import Progress
from bnpsim.models.mixture_hazard.cluster_law import ClusterLaw, draw_atoms, tabulate_cluster_law, weigh_clusters
from bnpsim.models.mixture_hazard.leaders import Table, draw_clusters, sum_over_leaders
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.models.mixture_hazard.trace import sort_by_location
from bnpsim.numerics.jit import compiled
from bnpsim.numerics.streams import new_keys

# The table's cost grows as the cube of the events. Past this many, a chain is about as quick.
MAX_EVENTS = 3000
_DRAWS_AT_ONCE = 4096


def direct_law(terrain: StepTerrain) -> ClusterLaw | None:
    """What `draw_directly` needs, or None if this posterior takes a chain."""
    if terrain.comb_period or terrain.learns_mass or not 0 < terrain.events <= MAX_EVENTS:
        return None
    return tabulate_cluster_law(terrain)


def tabulate_leaders(law: ClusterLaw) -> Table:
    events, log_r = len(law.event_edges), law.log_r[law.event_edges]
    weights, log_totals = np.empty((2, events + 1, events + 1))
    table = Table(weights, np.diff(log_r, prepend=log_r[0]), log_totals, np.log1p(np.arange(events)))
    weigh_clusters(law, weights)
    sum_over_leaders(table)
    return table


def draw_directly(law: ClusterLaw, draws: int, rng: np.random.Generator, progress: Progress) -> dict[str, np.ndarray]:
    """The atoms that explain an event, as in `remainder.Draws`."""
    table, stream, batches = tabulate_leaders(law), new_keys(rng, 1), []
    # Memory that is never touched costs nothing.
    room: np.ndarray = np.empty((3, min(draws, _DRAWS_AT_ONCE) * len(law.event_edges)), np.int32)
    for done in range(0, draws, _DRAWS_AT_ONCE):
        batch = min(_DRAWS_AT_ONCE, draws - done)
        owners, leaders, sizes = room[:, : draw_clusters(table, stream, batch, room)]
        atoms, counts = np.empty((2, len(sizes))), np.bincount(owners)
        draw_atoms(law, stream, leaders, sizes, np.argsort(sizes.astype(np.uint16), kind="stable"), atoms)
        batches.append((counts, *_sort_by_draw(owners, np.cumsum(counts), atoms)))
        progress("sampling", (done + batch) / draws)
    counts, locations, jumps = map(np.concatenate, zip(*batches, strict=True))
    return {
        "starts": np.cumulative_sum(counts, include_initial=True),
        "locations": locations,
        "jumps": jumps,
        "pooled": np.empty((draws, 0)),
        "mass": np.full(draws, law.mass),
    }


@compiled
def _sort_by_draw(owners: Ints, ends: Ints, atoms: Floats) -> tuple[Floats, Floats]:
    locations, jumps, starts = np.empty(len(owners)), np.empty(len(owners)), ends.copy()
    for cluster, draw in enumerate(owners):
        starts[draw] -= 1
        locations[starts[draw]], jumps[starts[draw]] = atoms[0, cluster], atoms[1, cluster]
    for draw in range(len(ends)):
        sort_by_location(locations[starts[draw] : ends[draw]], jumps[starts[draw] : ends[draw]])
    return locations, jumps
