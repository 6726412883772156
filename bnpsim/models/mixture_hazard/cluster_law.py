"""The atom behind a cluster of events, for a step kernel whose windows never close. Times are on the kernel's clock.

Apart from factors that do not depend on the clustering, an atom that explains k events has the weight

    mass * J^(k-1-sigma) exp(-b(x) J) exp(k decay x) / Gamma(1 - sigma) dJ dx,   for x before the first of them.

So J is Gamma(k - sigma, b(x)), and x has a density in proportion to b^sigma r^k, where r = exp(decay x) / b.
log b is taken to be linear on each of many pieces. Unless gamma(x) climbs steeply, r never falls.
"""

from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.numerics import elementary
from bnpsim.numerics.branches import select
from bnpsim.numerics.halving import NARROWEST, halve_until_linear
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.numerics.search import count_below
from bnpsim.numerics.streams import exponential, gamma, uniform

# The error allowed in log b, and so for each event in a draw's log density.
_TOLERANCE = 1e-6
_MOST_PIECES = 200_000
# Over all cluster sizes. Beyond this, a Markov chain is quicker.
_MOST_INTEGRALS = 60_000_000


class ClusterLaw(NamedTuple):
    sigma: float
    mass: float
    edges: Floats
    log_b: Floats  # at each edge, as are the next two
    b_to_sigma: Floats
    log_r: Floats
    event_edges: Ints  # the edge at which each event's atoms must stop


def tabulate_cluster_law(terrain: StepTerrain) -> ClusterLaw | None:
    """None if b is too rough to follow cheaply, or if r falls."""
    _, decay, lead, _ = terrain.window
    stops, points = terrain.last_locations, np.union1d(terrain.knot_times + lead, terrain.cells.edges)
    points = points[(points > 0) & (points <= stops[-1])]
    if _integrals(points, stops) > _MOST_INTEGRALS:
        return None
    # Just inside the range, since gamma may be 0 or infinite at 0.
    points = np.append(NARROWEST * points[0], points)
    followed = halve_until_linear(lambda x: np.log(terrain.rate_at(x)), points, _TOLERANCE, _MOST_PIECES)
    if followed is None:
        return None
    (edges, log_b), sigma = followed, float(terrain.measure.sigma)
    log_r = decay * edges - log_b
    falls = terrain.events * np.max(np.maximum.accumulate(log_r) - log_r) > 1
    jumps = np.any((np.diff(edges) <= NARROWEST * edges[1:]) & (np.diff(log_b) ** 2 > 8 * _TOLERANCE))
    if falls or jumps or _integrals(edges, stops) > _MOST_INTEGRALS:
        return None
    mass, event_edges = float(terrain.measure.mean_mass), np.searchsorted(edges, stops)
    return ClusterLaw(sigma, mass, edges, log_b, np.exp(sigma * log_b), log_r, event_edges)


def _integrals(edges: Floats, stops: Floats) -> int:
    return int(np.searchsorted(edges, stops).sum())


@inlined
def _log_rise(law: ClusterLaw, size: int, piece: int) -> float:
    """Of b^sigma r^size, across a piece."""
    return law.sigma * (law.log_b[piece + 1] - law.log_b[piece]) + size * (law.log_r[piece + 1] - law.log_r[piece])


@callee
def _integrate(law: ClusterLaw, size: int, integrals: Floats, carried: Floats) -> None:
    """The integral of b^sigma r^size up to each of the first edges, over r^size at that edge."""
    for piece in range(len(integrals) - 1):
        carried[piece] = elementary.floored_exp(size * (law.log_r[piece] - law.log_r[piece + 1]))
    for piece in range(len(integrals) - 1):
        start, end = law.b_to_sigma[piece] * carried[piece], law.b_to_sigma[piece + 1]
        rise = _log_rise(law, size, piece)
        # A series, where the closed form cancels.
        mean = select(abs(rise) > 1e-3, (end - start) / rise, (start + end) * (0.5 - rise * rise * (1 / 24)))
        integrals[piece + 1] = mean * (law.edges[piece + 1] - law.edges[piece])
    integrals[0] = total = 0.0
    for piece in range(len(integrals) - 1):
        integrals[piece + 1] = total = elementary.multiply_add(total, carried[piece], integrals[piece + 1])


@compiled
def weigh_clusters(law: ClusterLaw, starts: Ints, weights: Floats) -> None:
    """weights[starts[i] + l] is for a cluster of event i and l given later ones, over l! r^(l + 1), with r at i."""
    events, factor = len(law.event_edges), law.mass
    integrals, work = np.empty(len(law.edges)), np.empty(len(law.edges))
    for size in range(1, events + 1):
        _integrate(law, size, integrals[: law.event_edges[events - size] + 1], work)
        for event in range(events - size + 1):
            weights[starts[event] + size - 1] = factor * integrals[law.event_edges[event]]
        factor *= (size - law.sigma) / size


@compiled
def draw_atoms(law: ClusterLaw, stream: Keys, leaders: Ints, sizes: Ints, order: Ints, atoms: Floats) -> None:
    """Fill (location or jump, cluster), given each cluster's first event and its size. `order` sorts the sizes."""
    log_integrals, work = np.empty(len(law.edges)), np.empty(len(law.edges))
    size = 0
    for cluster in order:
        if sizes[cluster] != size:
            size = sizes[cluster]
            reach = law.event_edges[len(law.event_edges) - size] + 1
            _integrate(law, size, log_integrals[:reach], work)
            for edge in range(np.uint64(1), np.uint64(reach)):
                log_integrals[edge] = elementary.log(log_integrals[edge]) + size * law.log_r[edge]
        stop = law.event_edges[leaders[cluster]]
        end = count_below(log_integrals, 1, stop, log_integrals[stop] - exponential(stream))
        share, _ = tilted_share(uniform(stream), _log_rise(law, size, end - 1))
        log_b = law.log_b[end - 1] + share * (law.log_b[end] - law.log_b[end - 1])
        atoms[0, cluster] = law.edges[end - 1] + share * (law.edges[end] - law.edges[end - 1])
        atoms[1, cluster] = gamma(stream, size - law.sigma) * elementary.exp(-log_b)


@inlined
def tilted_share(rank: float, rise: float) -> tuple[float, float]:
    """A point of (0, 1) whose density is in proportion to exp(rise * x), from a uniform rank, and that density."""
    fall = max(abs(rise), 1e-100)
    lost = -elementary.expm1(-fall)
    share = -elementary.log1p(-rank * lost) / fall
    return select(rise > 0, 1 - share, share), fall * (1 - rank * lost) / lost
