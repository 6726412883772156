"""Independent draws, with no Markov chain, for a step kernel whose windows never close."""

from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.mcmc import Progress
from bnpsim.models.mixture_hazard.cluster_law import ClusterLaw, draw_atoms, tabulate_cluster_law, weigh_clusters
from bnpsim.models.mixture_hazard.leaders import Table, draw_clusters, sum_over_leaders
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.models.mixture_hazard.trace import sort_by_location
from bnpsim.numerics.jit import compiled
from bnpsim.numerics.streams import new_keys

# Past any of these, a chain is about as quick, or its draws take less room.
MAX_EVENTS = 12_000
_LONGEST_ROWS = 1750  # as a root mean square
_MOST_SMALL_CLUSTERS = 3000
# Rows are cut at this many times the events that would wait under a flat hazard, plus some spare.
_MARGINS, _SPARE = (2.3, 5.0), 60
# These must leave each row room. Twice as far out as one draw in a thousand, an exponential tail holds a millionth.
_TRIAL_DRAWS = 1000
_DRAWS_AT_ONCE = 4096


class Plan(NamedTuple):
    law: ClusterLaw
    table: Table


def plan_direct_draws(terrain: StepTerrain, rng: np.random.Generator) -> Plan | None:
    """None if this posterior takes a chain."""
    if terrain.comb_period or terrain.learns_mass or not 0 < terrain.events <= MAX_EVENTS:
        return None
    if terrain.expected_urn > _MOST_SMALL_CLUSTERS:
        return None
    for margin in _MARGINS:
        lengths = _row_lengths(terrain, margin)
        law = tabulate_cluster_law(terrain, lengths) if np.mean(lengths**2) <= _LONGEST_ROWS**2 else None
        if law is None:
            return None
        table = _tabulate_leaders(law)
        whole = bool(np.all(np.diff(lengths) == -1))
        if whole or draw_clusters(table, new_keys(rng, 1), _TRIAL_DRAWS, _room(law, _TRIAL_DRAWS))[1]:
            return Plan(law, table)
    return None


def _row_lengths(terrain: StepTerrain, margin: float) -> Ints:
    """Event e waits at time t with the chance exp(-decay (t_e - t)) h(t) / h(t_e), so few do if the decay is quick."""
    latest_first = terrain.window.decay * terrain.event_times[::-1]
    waiting = np.maximum.accumulate(np.exp(np.logaddexp.accumulate(-latest_first) + latest_first))
    lengths, remaining = margin * (waiting + _SPARE), np.arange(1, terrain.events + 1)
    return np.minimum(lengths, remaining)[::-1].astype(np.int64)


def _tabulate_leaders(law: ClusterLaw) -> Table:
    starts, log_r = np.cumulative_sum(law.largest_sizes, include_initial=True), law.log_r[law.event_edges]
    weights, log_totals = np.empty((2, starts[-1]))
    table = Table(starts, weights, log_totals, np.diff(log_r, prepend=log_r[0]), np.log1p(np.arange(len(log_r))))
    weigh_clusters(law, starts, weights)
    sum_over_leaders(table)
    return table


def _room(law: ClusterLaw, draws: int) -> np.ndarray:
    """For a cluster at every event. Memory that is never touched costs nothing."""
    return np.empty((3, draws * len(law.event_edges)), np.int32)


def draw_directly(plan: Plan, draws: int, rng: np.random.Generator, progress: Progress) -> dict[str, np.ndarray]:
    """The atoms that explain an event, as in `remainder.Draws`."""
    (law, table), stream, batches = plan, new_keys(rng, 1), []
    room = _room(law, min(draws, _DRAWS_AT_ONCE))
    for done in range(0, draws, _DRAWS_AT_ONCE):
        batch = min(_DRAWS_AT_ONCE, draws - done)
        owners, leaders, sizes = room[:, : draw_clusters(table, stream, batch, room)[0]]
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
