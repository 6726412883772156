"""h, H and the integral of h^2 for a step kernel, in one sweep along each draw's atoms.

With the dust as a density, dh/dt = (density entering the window) - (density leaving it) - decay * h between the
atoms' edges, so each stretch has a closed form.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Keys
from bnpsim.errors import InputError
from bnpsim.kernels import StepKernel
from bnpsim.kernels.base import Window
from bnpsim.measures import GeneralizedGamma
from bnpsim.models.mixture_hazard.jumps import Strips, draw_size, strips_for
from bnpsim.models.mixture_hazard.remainder import Cells, Draws, dust_density, plan_remainder
from bnpsim.models.mixture_hazard.state import Records, Threshold
from bnpsim.models.mixture_hazard.step_terrain import CELL_TOLERANCE
from bnpsim.models.mixture_hazard.subdivision import subdivide
from bnpsim.numerics import elementary
from bnpsim.numerics.branches import select, usually
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.numerics.streams import exponential, reopen

MAX_JUMPS_PER_PATH = 40_000_000
_JUMPS_BETWEEN_INTERRUPTS = 100_000_000
_NEXT = np.uint64(1)
_SIGNS = np.array([1.0, -1.0])


class _Nodes(NamedTuple):
    """One draw's atoms and changes of density, in order."""

    locations: Floats
    jumps: Floats
    densities: Floats  # of the dust, from this node on
    kept: Floats  # the share of h that outlasts the decay since the node before
    ends: Floats  # the location whose window opens as this one closes


def step_paths(
    kernel: StepKernel, measure: GeneralizedGamma, plan: Records, draws: Draws, times: Floats, squares: bool
) -> Floats:
    """(h, H and, if asked, int h^2) x draw x time."""
    if squares and not kernel.steady_clock:
        raise InputError(f"{type(kernel).__name__} has path moments only with shapes = [1] and origin = 0")
    window, clock = Window(*map(float, kernel.window)), kernel.clock(np.append(0, times))
    reach = clock[-1] + window.lead
    plan = np.concatenate([plan, *_past_the_data(measure, plan["end"][-1] if len(plan) else 0.0, reach)])
    lengths = np.maximum(np.minimum(plan["end"], reach) - plan["start"], 0)
    expected = float(draws.mass.max() * (plan["arrivals"] @ lengths))
    if not expected <= MAX_JUMPS_PER_PATH:
        raise InputError(
            f"a path to time {times[-1]:g} has about {expected:.2g} jumps, past the limit of {MAX_JUMPS_PER_PATH:,}"
        )
    room = int(expected + 12 * math.sqrt(expected)) + 100 + int(plan["parts"].sum()) + np.diff(draws.starts).max()
    nodes, paths = _Nodes(*np.empty((5, room))), np.empty((2 + squares, len(draws.keys), len(times)))
    block = 1 + _JUMPS_BETWEEN_INTERRUPTS // room
    for first in range(0, len(draws.keys), block):
        last = min(len(draws.keys), first + block)
        _sweep_draws(window, plan, strips_for(measure.sigma), draws, np.array(clock), nodes, paths, first, last)
    for quantity in (0, 2) if squares else (0,):
        paths[quantity] *= kernel.clock_rate(times)
    return paths


def _past_the_data(measure: GeneralizedGamma, start: float, reach: float) -> list[Records]:
    """Cells in blocks that do not depend on the reach, so that a longer path begins with the shorter one."""
    plans: list[Records] = []
    while start < reach:
        edges = np.array([start, np.inf])
        if callable(measure.gamma):
            edges = subdivide(np.linspace(start, 2 * start or 2.0**-30, 65), measure.gamma_at, CELL_TOLERANCE)
        rate = measure.gamma_at((edges[:-1] + edges[1:]) / 2)
        all_strips = np.full(len(rate), len(strips_for(measure.sigma).floors))
        plans.append(
            plan_remainder(
                Cells(edges, np.ones_like(rate), 0 * rate, rate), measure.sigma, Threshold(1, 0, 0), all_strips
            )
        )
        start = edges[-1]
    return plans


@compiled
def _sweep_draws(
    window: Window,
    plan: Records,
    strips: Strips,
    draws: Draws,
    times: Floats,
    nodes: _Nodes,
    paths: Floats,
    first: int,
    last: int,
) -> None:
    stream = np.empty(1, np.uint64)
    for draw in range(first, last):
        reopen(stream, draws.keys[draw], 0)
        count = _lay_out(plan, strips, draws, draw, stream, times[-1] + window.lead, nodes)
        for node in range(1, count if window.decay else 0):
            nodes.kept[node] = elementary.exp(window.decay * (nodes.locations[node - 1] - nodes.locations[node]))
        for node in range(count + 1 if window.lag < np.inf else 0):
            nodes.ends[node] = nodes.locations[node] + (window.lead + window.lag)
        _sweep(window, nodes, times, paths, draw)


@inlined
def _put(nodes: _Nodes, count: np.uint64, location: float, jump: float, density: float) -> np.uint64:
    nodes.locations[count], nodes.jumps[count], nodes.densities[count] = location, jump, density
    return count + _NEXT


@callee
def _lay_out(plan: Records, strips: Strips, draws: Draws, draw: int, stream: Keys, reach: float, nodes: _Nodes) -> int:
    """List the draw's nodes up to `reach`, and return how many there are. Empty ones stand at 0 and at infinity."""
    mass, atom, last_atom = draws.mass[draw], draws.starts[draw], draws.starts[draw + 1]
    count, until_arrival = _put(nodes, np.uint64(0), 0.0, 0.0, 0.0), exponential(stream)
    for index in range(len(plan)):
        cell = plan[index]
        if cell.start > reach:
            break
        width, spacing, unit = cell.end - cell.start, 1 / (mass * cell.arrivals), 1 / cell.rate
        pooled = draws.pooled[draw, index] / width if index < draws.pooled.shape[1] else 0.0
        location, used, largest = cell.start, cell.strips, cell.largest
        for parts_left in range(int(cell.parts) - 1, -1, -1):
            end = min(cell.end - width * parts_left / cell.parts if parts_left else cell.end, reach)
            density = pooled + dust_density(cell, stream, mass)
            count = _put(nodes, count, location, 0.0, density)
            while True:
                pause = min(draws.locations[atom], end) if atom < last_atom else end
                while usually(location + until_arrival * spacing < pause):
                    location += until_arrival * spacing
                    jump = draw_size(strips, stream, used) * unit
                    count = _put(nodes, count, location, jump if jump <= largest else 0.0, density)
                    until_arrival = exponential(stream)
                if pause == end:
                    break
                count, atom = _put(nodes, count, pause, draws.jumps[atom], density), atom + 1
            location, until_arrival = end, until_arrival - (end - location) * mass * cell.arrivals
    _put(nodes, count, np.inf, 0.0, 0.0)
    return int(count)


@inlined
def _stretch(
    level: float, inflow: float, decay: float, length: float, kept: float, jump: float
) -> tuple[float, float, float]:
    """The level after the jump at the end, its integral, and that of its square. `kept` is exp(-decay * length).

    The level is the last term added, since the next stretch waits for nothing else.
    """
    if decay == 0:
        rise = inflow * length
        squares = length * (level * (level + rise) + rise * rise * (1 / 3))
        return rise + jump + level, length * (level + rise / 2), squares
    scaled = decay * length
    if scaled < 1e-3:  # a series, where the closed form cancels
        rise = (inflow - decay * level) * length
        mean = level + rise / 2 * (1 - scaled * (1 / 3) * (1 - scaled / 4))
        end = level + rise * (1 - scaled / 2 * (1 - scaled * (1 / 3)))
        return end + jump, length * mean, length * (mean**2 + (end - level) ** 2 * (1 / 12))
    memory, lost = 1 / decay, 1 - kept
    resting = inflow * memory
    excess = level - resting
    area = excess * (lost * memory)
    integral = resting * length + area
    return resting * lost + jump + level * kept, integral, resting * integral + area * (level - excess * lost / 2)


@callee
def _sweep(window: Window, nodes: _Nodes, times: Floats, paths: Floats, draw: int) -> None:
    """The first of the times is where the integrals start."""
    height, decay, lead, lag = window
    locations, jumps, densities, kept, ends = nodes
    opened = closed = _NEXT
    opening, now = locations[1] - lead, -lead
    level = entering = leaving = area = squares = 0.0
    for index in range(-1, len(times) - 1):
        time = times[index + 1]
        while lag == np.inf and opening < time:
            level, more_area, more_squares = _stretch(
                level, entering, decay, opening - now, kept[opened], jumps[opened]
            )
            now, area, squares = opening, area + more_area, squares + more_squares
            entering, opened = densities[opened], opened + _NEXT
            opening = locations[opened] - lead
        # A window that closes does not decay. Which edge is next is a coin toss, so nothing branches on it.
        while lag < np.inf:
            # Positive floats are in the order of their bits, and the sign of their difference is the quickest test.
            to_open, to_close = elementary.to_bits(locations[opened]), elementary.to_bits(ends[closed])
            closes = np.uint64(to_close - to_open) >> np.uint64(63)
            edge = elementary.from_bits(min(to_open, to_close)) - lead
            if edge >= time:
                break
            jump = _SIGNS[closes] * jumps[select(closes == _NEXT, closed, opened)]
            level, more_area, more_squares = _stretch(level, entering - leaving, 0.0, edge - now, 1.0, jump)
            now, level, area, squares = edge, max(level, 0.0), area + more_area, squares + more_squares
            opened, closed = opened + _NEXT - closes, closed + closes
            entering, leaving = densities[opened - _NEXT], densities[closed - _NEXT]
        since = time - now
        last, more_area, more_squares = _stretch(level, entering - leaving, decay, since, math.exp(-decay * since), 0.0)
        if index < 0:
            now, level, area, squares, kept[opened] = time, last, 0.0, 0.0, math.exp(-decay * (opening - time))
            continue
        paths[0, draw, index], paths[1, draw, index] = height * max(last, 0.0), height * (area + more_area)
        if len(paths) > 2:
            paths[2, draw, index] = height**2 * (squares + more_squares)
