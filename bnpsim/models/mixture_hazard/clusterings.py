"""The exact posterior of the atoms that explain an event, for a step kernel whose windows never close.

Go back through the locations x. An event waits once x is before it, until an atom claims it. If j wait, an atom that
claims any l of them has this weight, with b and r as in `cluster_law` and its jump integrated out:

    mass * j! / (l! (j - l)!) * Gamma(l - sigma) / Gamma(1 - sigma) * b(x)^sigma r(x)^l dx.

A clustering is some atoms that claim every event, and its posterior weight is the product of theirs.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.mixture_hazard.knots import Knots, expect_look_up, look_up
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import callee, compiled
from bnpsim.numerics.streams import gamma

_LOOK_AHEAD = 8


class Clusterings(NamedTuple):
    """Number c has the clusters from starts[c] to starts[c + 1], in order of location."""

    starts: Ints
    locations: Floats
    sizes: Ints


class Weights(NamedTuple):
    sigma: float
    height: float
    lead: float
    knots: Knots
    log_factorials: Floats
    log_sizes: Floats  # log(mass * Gamma(l - sigma) / (Gamma(1 - sigma) l!))


def tabulate_weights(terrain: StepTerrain) -> Weights:
    counts, sigma, (height, _, lead, _) = np.arange(terrain.events + 1.0), float(terrain.measure.sigma), terrain.window
    log_factorials, log_mass = special.gammaln(counts + 1), math.log(terrain.measure.mean_mass)
    log_sizes = log_mass + special.gammaln(counts - sigma) - math.lgamma(1 - sigma) - log_factorials
    return Weights(sigma, float(height), float(lead), terrain.knots, log_factorials, log_sizes)


@callee
def _log_weight(weights: Weights, locations: Floats, sizes: Ints, rates: Floats) -> float:
    sigma, height, lead, knots, log_factorials, log_sizes = weights
    total, claimed = 0.0, 0  # by the atoms so far, so they are what the next one leaves unclaimed
    for cluster in range(len(sizes)):
        expect_look_up(knots, locations[np.uint64(min(cluster + _LOOK_AHEAD, len(sizes) - 1))] - lead)
        size, (passed, exposure) = sizes[cluster], look_up(knots, locations[cluster] - lead)
        if not (size > 0 and passed <= claimed <= knots.events - size):
            return -np.inf
        waiting, claimed = claimed + size - passed, claimed + size
        total += (
            log_factorials[np.uint64(waiting)] - log_factorials[np.uint64(waiting - size)] + log_sizes[np.uint64(size)]
        )
        rates[cluster] += height * exposure
    for cluster in range(len(sizes)):
        log_b = elementary.log(rates[cluster])
        total = elementary.accumulate(
            total, sigma * log_b + sizes[cluster] * (knots.decay * locations[cluster] - log_b)
        )
    return total if claimed == knots.events else -np.inf


@compiled
def weigh(weights: Weights, clusterings: Clusterings, rates: Floats) -> Floats:
    """The log weight of each. `rates` comes in as gamma(x) at each cluster, and leaves as b(x)."""
    starts, locations, sizes = clusterings
    log_weights = np.empty(len(starts) - 1)
    for index in range(len(log_weights)):
        own = slice(starts[index], starts[index + 1])
        log_weights[index] = _log_weight(weights, locations[own], sizes[own], rates[own])
    return log_weights


@compiled
def draw_jumps(
    clusterings: Clusterings, rates: Floats, sigma: float, chosen: Ints, stream: Keys, atoms: Floats
) -> None:
    """Fill (location or jump, cluster) for the chosen clusterings in turn. One chosen twice gets new jumps."""
    (starts, locations, sizes), count = clusterings, 0
    for index in chosen:
        for cluster in range(np.uint64(starts[index]), np.uint64(starts[index + 1])):
            atoms[0, count], atoms[1, count] = (
                locations[cluster],
                gamma(stream, sizes[cluster] - sigma) / rates[cluster],
            )
            count += 1
