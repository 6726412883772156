"""The likelihood for a smooth kernel, at a cost that does not depend on n.

log h_L is summed over the nodes of a compression in place of the events. The kernel is read from a table, so a
user's kernel is plain NumPy and is never compiled. `backend` says what each function here is for.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints, Keys
from bnpsim.models.mixture_hazard.compression import interpolation_row
from bnpsim.models.mixture_hazard.picks import pick_chance, pick_event
from bnpsim.models.mixture_hazard.quantiles import density_between, draw_between, quantile_between, rank_between
from bnpsim.models.mixture_hazard.state import Record, State
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import inlined


class SmoothLikelihood(NamedTuple):
    low: float  # the tables' locations are low + spacing * (0.5, 1.5, ...)
    spacing: float
    cell_width: float
    exposure: Floats
    log_base: Floats
    prominence: Floats
    kernel: Floats  # (location, node)
    first_node: Ints
    position: Floats
    floor: float  # keeps log h_L finite while there is no large atom
    cluster_quantiles: Floats
    coordinate_quantiles: Floats  # the coordinate is their distribution function
    weights: Floats  # of the events outside the urn
    hazard: Floats  # (current or proposed, node)
    log_hazard: Floats
    row: Floats


@inlined
def cubic_stencil(offset: float, points: int) -> tuple[int, tuple[float, float, float, float]]:
    """The first of four table entries, and their Lagrange coefficients, for a location `offset` spacings past low."""
    first = min(max(int(offset - 1.5), 0), points - 4)
    z = offset - 0.5 - first
    a, b, c = z - 1, z - 2, z - 3
    return first, (-a * b * c / 6, z * b * c / 2, -z * a * c / 2, z * a * b / 6)


@inlined
def _stencil(likelihood: SmoothLikelihood, location: float) -> tuple[int, tuple[float, float, float, float]]:
    return cubic_stencil((location - likelihood.low) / likelihood.spacing, len(likelihood.exposure))


@inlined
def _read(table: Floats, first: int, by: tuple[float, float, float, float]) -> float:
    return by[0] * table[first] + by[1] * table[first + 1] + by[2] * table[first + 2] + by[3] * table[first + 3]


@inlined
def _kernel_at_node(table: Floats, first: int, by: tuple[float, float, float, float], node: int) -> float:
    near = by[1] * table[first + 1, node] + by[2] * table[first + 2, node]
    return by[0] * table[first, node] + near + by[3] * table[first + 3, node]


@inlined
def locate(likelihood: SmoothLikelihood, atom: Record, location: float) -> bool:
    if not 0 < location - likelihood.low < likelihood.spacing * len(likelihood.exposure):
        return False
    first, by = _stencil(likelihood, location)
    atom.location, atom.log_base = location, _read(likelihood.log_base, first, by)
    atom.exposure, atom.prominence = max(_read(likelihood.exposure, first, by), 0.0), likelihood.prominence[first]
    return True


@inlined
def leverage(likelihood: SmoothLikelihood, atom: Record, origin: float) -> float:
    return atom.exposure


@inlined
def coordinate(likelihood: SmoothLikelihood, location: float) -> tuple[float, float]:
    return rank_between(likelihood.coordinate_quantiles, location)


@inlined
def location_at(likelihood: SmoothLikelihood, u: float) -> tuple[float, float]:
    return quantile_between(likelihood.coordinate_quantiles, u) if 0 < u < 1 else (np.nan, 1.0)


@inlined
def atoms_reaching(likelihood: SmoothLikelihood, state: State, event: int) -> tuple[int, int]:
    return 0, state.tally[0].atoms


@inlined
def events_reached(likelihood: SmoothLikelihood, state: State, atom: Record) -> tuple[int, int]:
    return 0, len(state.owner)


@inlined
def _propose(likelihood: SmoothLikelihood, atoms: np.ndarray, count: int) -> float:
    """Put the current hazard plus these atoms' in the proposed rows, and return the change in log likelihood."""
    hazard, log_hazard, nodes = likelihood.hazard, likelihood.log_hazard, len(likelihood.weights)
    for node in range(nodes):
        hazard[1, node] = hazard[0, node]
    for index in range(count):
        jump = atoms[index].jump
        first, by = _stencil(likelihood, atoms[index].location)
        for node in range(nodes):
            hazard[1, node] += jump * _kernel_at_node(likelihood.kernel, first, by, node)
    total = 0.0
    for node in range(nodes):
        log_hazard[1, node] = elementary.log(max(hazard[1, node], 0.0) + likelihood.floor)
        total = elementary.accumulate(total, likelihood.weights[node] * (log_hazard[1, node] - log_hazard[0, node]))
    return total


@inlined
def log_ratio(likelihood: SmoothLikelihood, state: State) -> float:
    tally = state.tally[0]
    leaves_no_atom = tally.atoms + tally.aside == tally.changes == 1 and state.changes[0].count < 0
    if leaves_no_atom and tally.members < len(state.owner):
        return -np.inf
    return _propose(likelihood, state.changes, tally.changes)


@inlined
def accept(likelihood: SmoothLikelihood, state: State, start: int, stop: int) -> None:
    for node in range(len(likelihood.weights)):
        likelihood.hazard[0, node] = likelihood.hazard[1, node]
        likelihood.log_hazard[0, node] = likelihood.log_hazard[1, node]


@inlined
def refresh(likelihood: SmoothLikelihood, state: State) -> None:
    for node in range(len(likelihood.weights)):
        likelihood.hazard[0, node] = 0.0
    _propose(likelihood, state.atoms, state.tally[0].atoms)
    accept(likelihood, state, 0, 0)


@inlined
def recount(likelihood: SmoothLikelihood, state: State, event: int) -> None:
    """`note_membership` has done it all."""


@inlined
def note_membership(likelihood: SmoothLikelihood, event: int, joining: bool) -> None:
    for node in range(interpolation_row(likelihood.position[event], likelihood.row)):
        likelihood.weights[likelihood.first_node[event] + node] += (-1 if joining else 1) * likelihood.row[node]


@inlined
def large_hazard(likelihood: SmoothLikelihood, state: State, event: int) -> float:
    total = 0.0
    for node in range(interpolation_row(likelihood.position[event], likelihood.row)):
        total += likelihood.row[node] * likelihood.log_hazard[0, likelihood.first_node[event] + node]
    return math.exp(total) if state.tally[0].atoms else 0.0


@inlined
def kernel_at(likelihood: SmoothLikelihood, event: int, atom: Record) -> float:
    first, by = _stencil(likelihood, atom.location)
    total, first_node = 0.0, likelihood.first_node[event]
    for node in range(interpolation_row(likelihood.position[event], likelihood.row)):
        total += likelihood.row[node] * _kernel_at_node(likelihood.kernel, first, by, first_node + node)
    return max(total, 0.0)


@inlined
def pick_member(likelihood: SmoothLikelihood, state: State, cluster: Record) -> int:
    return pick_event(state.stream, len(state.owner))


@inlined
def member_chance(likelihood: SmoothLikelihood, state: State, event: int, cluster: Record) -> float:
    return pick_chance(event, len(state.owner))


@inlined
def draw_location(likelihood: SmoothLikelihood, stream: Keys, event: int) -> float:
    return draw_between(likelihood.cluster_quantiles, stream)


@inlined
def kernel_over_proposal(likelihood: SmoothLikelihood, event: int, atom: Record) -> float:
    return kernel_at(likelihood, event, atom) / density_between(likelihood.cluster_quantiles, atom.location)


@inlined
def cell_of(likelihood: SmoothLikelihood, location: float) -> int:
    return int((location - likelihood.low) / likelihood.cell_width)


@inlined
def deposit(likelihood: SmoothLikelihood, cluster: Record, cells: Floats) -> None:
    first, by = cubic_stencil((cluster.location - likelihood.low) / likelihood.cell_width, len(cells))
    for step in range(4):
        cells[first + step] += by[step] * cluster.jump
