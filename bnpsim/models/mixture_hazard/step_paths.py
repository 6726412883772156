"""h, H and the integral of h^2 for a step kernel, in one sweep along each draw's atoms.

With the dust as a density, dh/dt = (density entering the window) - (density leaving it) - decay * h between the
atoms' edges, so each stretch has a closed form.
"""

import math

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
from bnpsim.numerics.jit import compiled, inlined
from bnpsim.numerics.streams import exponential, reopen

MAX_JUMPS_PER_PATH = 40_000_000
_JUMPS_BETWEEN_INTERRUPTS = 100_000_000
# From its location on, the dust has this density.
_NODE = np.dtype([("location", "f8"), ("jump", "f8"), ("density", "f8")])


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
    nodes, paths = np.empty(room, _NODE), np.empty((2 + squares, len(draws.keys), len(times)))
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
    nodes: Records,
    paths: Floats,
    first: int,
    last: int,
) -> None:
    stream = np.empty(1, np.uint64)
    for draw in range(first, last):
        reopen(stream, draws.keys[draw], 0)
        _lay_out(plan, strips, draws, draw, stream, times[-1] + window.lead, nodes)
        _sweep(window, nodes, times, paths, draw)


@inlined
def _put(nodes: Records, count: int, location: float, jump: float, density: float) -> int:
    nodes[count].location, nodes[count].jump, nodes[count].density = location, jump, density
    return count + 1


@inlined
def _lay_out(
    plan: Records, strips: Strips, draws: Draws, draw: int, stream: Keys, reach: float, nodes: Records
) -> None:
    """List the draw's atoms and its changes of density up to `reach`, in order, and end the list at infinity."""
    mass, atom, count = draws.mass[draw], draws.starts[draw], 0
    until_arrival = exponential(stream)
    for index in range(len(plan)):
        cell = plan[index]
        if cell.start > reach:
            break
        width, spacing, unit = cell.end - cell.start, 1 / (mass * cell.arrivals), 1 / cell.rate
        pooled = draws.pooled[draw, index] / width if index < draws.pooled.shape[1] else 0.0
        location = cell.start
        for parts_left in range(int(cell.parts) - 1, -1, -1):
            end = min(cell.end - width * parts_left / cell.parts if parts_left else cell.end, reach)
            density = pooled + dust_density(cell, stream, mass)
            count = _put(nodes, count, location, 0.0, density)
            while True:
                arrival = location + until_arrival * spacing
                while atom < draws.starts[draw + 1] and draws.locations[atom] < min(arrival, end):
                    count = _put(nodes, count, draws.locations[atom], draws.jumps[atom], density)
                    atom += 1
                if not arrival < end:
                    break
                jump = draw_size(strips, stream, cell.strips) * unit
                count = _put(nodes, count, arrival, jump if jump <= cell.largest else 0.0, density)
                location, until_arrival = arrival, exponential(stream)
            location, until_arrival = end, until_arrival - (end - location) * mass * cell.arrivals
    _put(nodes, count, np.inf, 0.0, 0.0)


@inlined
def _stretch(level: float, inflow: float, decay: float, length: float) -> tuple[float, float, float]:
    """The level at the end, its integral, and the integral of its square."""
    if decay == 0:
        rise = inflow * length
        return level + rise, length * (level + rise / 2), length * (level * (level + rise) + rise * rise * (1 / 3))
    scaled = decay * length
    if scaled < 1e-3:  # Simpson's rule, where the closed form cancels
        rise = (inflow - decay * level) * length
        middle = level + rise / 2 * (1 - scaled / 4 * (1 - scaled * (1 / 6)))
        end = level + rise * (1 - scaled / 2 * (1 - scaled * (1 / 3)))
        sixth = length * (1 / 6)
        return end, sixth * (level + 4 * middle + end), sixth * (level**2 + 4 * middle**2 + end**2)
    memory, kept = 1 / decay, math.exp(-scaled)
    resting = inflow * memory
    excess = level - resting
    area = excess * (1 - kept) * memory
    squares = resting * (resting * length + 2 * area) + area * excess * (1 + kept) / 2
    return resting + excess * kept, resting * length + area, squares


@inlined
def _sweep(window: Window, nodes: Records, times: Floats, paths: Floats, draw: int) -> None:
    height, decay, lead, lag = window
    opened = closed = 0
    now = -lead
    level = entering = leaving = area = squares = 0.0
    # The first of the times is where the integrals start.
    for index in range(-1, len(times) - 1):
        time = times[index + 1]
        while True:
            opening, closing = nodes[opened].location - lead, nodes[closed].location + lag
            edge = min(opening, closing, time)
            level, more_area, more_squares = _stretch(level, entering - leaving, decay, edge - now)
            now, area, squares = edge, area + more_area, squares + more_squares
            if edge == time:
                break
            if opening <= closing:
                level, entering, opened = level + nodes[opened].jump, nodes[opened].density, opened + 1
            else:
                level, leaving, closed = max(level - nodes[closed].jump, 0.0), nodes[closed].density, closed + 1
        if index < 0:
            area = squares = 0.0
            continue
        paths[0, draw, index], paths[1, draw, index] = height * max(level, 0.0), height * area
        if len(paths) > 2:
            paths[2, draw, index] = height**2 * squares
