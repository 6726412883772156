"""The split sampler's target and its state.

With exposure K(x) = sum_i [W_(Y_i)(x) - W_(e_i)(x)] and rate b = gamma + K, an atom (J, x) is expected to
explain J K(x) events. Call it large if that passes a threshold c(x), which is lower where fewer are at risk.

- Large atoms are finitely many. They are explicit, and which events they explain is summed out.
- Small atoms are integrated out, except those that explain an event. These are the clusters of an urn.

With nu(J, x) = mass * lambda(x) J^(-1-sigma) exp(-b(x) J) / Gamma(1-sigma), and h_L the large atoms' hazard,
the exact posterior is, for every c,

    prod_(large atoms) nu  *  prod_(events outside the urn) h_L(Y_i)  *  prod_(clusters) nu prod_(members) J k(Y_i, x).

Events are numbered in order of time. A location is x, or log x for a log-spaced kernel.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.numerics.jit import INLINE_OPTIONS, inlined
from bnpsim.numerics.search import count_below

Record = Any  # one element of a structured array
Records = np.ndarray

ATOM = np.dtype(
    [
        ("location", "f8"),
        ("jump", "f8"),
        ("exposure", "f8"),
        ("size_per_jump", "f8"),
        ("rate", "f8"),
        ("log_base", "f8"),
        ("prominence", "f8"),  # smooth kernels: 1 over the share of the events that it spreads over
        ("growth", "f8"),  # step kernels: exp(decay * (location - middle)), where that cannot overflow
        ("level", "f8"),  # step kernels: the decayed sum of the jumps up to this one
        ("first", "i4"),  # step kernels: it covers the events first, ..., last - 1
        ("last", "i4"),
        ("opens", "i4"),  # the same two, counted among the events outside the urn
        ("closes", "i4"),
        ("count", "i4"),  # a cluster's members; in a change, +1 to add an atom, -1 to remove one, 0 to resize one
        ("slot", "i4"),  # in a change, the position among the large atoms; for a cluster, its cell or -1
    ]
)
_COUNTS = ("atoms", "aside", "changes", "clusters", "vacancies", "members")
TALLY = np.dtype([*((name, "i8") for name in _COUNTS), ("mass", "f8")])
OUTSIDE = NO_ATOM = -1
MOST_TEETH = 1000  # that one move changes in a comb


class Threshold(NamedTuple):
    """An atom is large if J (K + min(gamma, boost * K)) > least + slope * sqrt(K).

    The boost is for a cluster of many events just where the exposure runs out, as when the last times are tied.
    """

    least: float
    slope: float
    boost: float


NO_THRESHOLD = Threshold(np.inf, 0.0, 0.0)


class Target(NamedTuple):
    sigma: float
    threshold: Threshold
    events: int
    normaliser: float  # Gamma(1 - sigma)
    gamma_nodes: Floats  # gamma is linear between these locations, or constant if there is one
    gamma_values: Floats
    mass_shape: float  # given the atoms, mass is Gamma(mass_shape + their number, mass_rate); 0 if it is fixed
    mass_rate: float


class State(NamedTuple):
    stream: Keys
    tally: Records  # one TALLY: how much of each array is in use
    atoms: Records  # sorted by location
    changes: Records  # a proposal, sorted by location
    scratch: Records
    clusters: Records  # those with count 0 are vacant
    vacancies: Ints
    members: Ints  # the events in the urn
    owner: np.ndarray  # each event's cluster, or OUTSIDE


def empty_state(stream: Keys, events: int, room: int, mass: float) -> State:
    """`room` bounds the large atoms. Memory that is never touched costs nothing."""
    tally = np.zeros(1, TALLY)
    tally["mass"] = mass
    atoms, scratch, clusters = np.empty(room, ATOM), np.empty(room, ATOM), np.empty(room + events, ATOM)
    vacancies, members = np.empty(room + events, np.int64), np.empty(events, np.int64)
    owner = np.full(events, OUTSIDE, np.int32)
    return State(stream, tally, atoms, np.empty(2 * MOST_TEETH + 1, ATOM), scratch, clusters, vacancies, members, owner)


@register_jitable(**INLINE_OPTIONS)
def size_of(atom: Record) -> Any:
    """In units of the threshold: an atom is large if this is above 1. In Python, this takes an array of atoms."""
    return atom["jump"] * atom["size_per_jump"]


@register_jitable(**INLINE_OPTIONS)
def size_per_jump(threshold: Threshold, exposure: Any, gamma: Any) -> Any:
    """For arrays in Python, and for numbers in compiled code."""
    reach = exposure + np.minimum(gamma, threshold.boost * exposure)
    return reach / (threshold.least + threshold.slope * np.sqrt(exposure))


@inlined
def gamma_at(target: Target, location: float) -> float:
    nodes, values = target.gamma_nodes, target.gamma_values
    if len(nodes) == 1:
        return values[0]
    right = count_below(nodes, 1, len(nodes) - 1, location)
    share = min(max((location - nodes[right - 1]) / (nodes[right] - nodes[right - 1]), 0.0), 1.0)
    return values[right - 1] + share * (values[right] - values[right - 1])


@inlined
def sort_atoms(state: State) -> None:
    """By insertion, since few are out of place."""
    atoms = state.atoms
    for index in range(1, state.tally[0].atoms):
        if atoms[index - 1].location > atoms[index].location:
            state.scratch[0], position = atoms[index], index
            while position and atoms[position - 1].location > state.scratch[0].location:
                atoms[position] = atoms[position - 1]
                position -= 1
            atoms[position] = state.scratch[0]
