"""Where the first comb may leap to, worked out once for all chains. Only proposals come from this law.

h(0) is the mass in the first half period, and the data cannot tell where in it that lies. So under a wide window one
heavy comb starts there, at any phase. Let it carry the share s of a local estimate of h. An event under none of its
teeth then has the factor 1 - s, and one under two has 1 + s.
"""

from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Keys
from bnpsim.models.mixture_hazard.comb_routes import (
    NO_TOOTH,
    Routes,
    cell_of,
    draw_cell_before,
    location_in,
    log_chance_before,
    tabulate_routes,
)
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.numerics.jit import callee
from bnpsim.numerics.search import count_below
from bnpsim.numerics.streams import uniform

_MOST_TEETH = 6
# Two teeth must leap together if the events where they can meet, times s^2, pass this.
_STIFF = 60
_LARGEST_SHARE = 0.97
_ESTIMATES = 20_000  # of h, which is interpolated between them


class LeapPlan(NamedTuple):
    routes: Routes
    teeth: int
    first_cell: int  # that the last tooth can be in
    totals: Floats  # of its weights, from that cell on
    at_risk: Floats  # roughly, where each tooth opens, or where the first one closes


def plan_leaps(terrain: StepTerrain) -> LeapPlan | None:
    """None if no two teeth are held together, or too many."""
    period, times = terrain.comb_period, terrain.event_times
    times = times[: np.searchsorted(times, (_MOST_TEETH + 1) * period)]
    if not len(times):
        return None
    some = np.append(times[:: 1 + len(times) // _ESTIMATES], times[-1])
    hazard = terrain.events_in(some - period / 2, some + period / 2) / terrain.rate_at(some)
    share = np.interp(times, some, np.minimum(np.minimum.accumulate(hazard) / hazard, _LARGEST_SHARE))
    stiffness = np.bincount((times * (2 / period)).astype(int), share**2)[1::2]
    teeth = 2 + int(np.flatnonzero(stiffness > _STIFF).max(initial=-1))
    if not 2 <= teeth <= _MOST_TEETH:
        return None
    # The last tooth closes after all of these events, so that end has no say.
    start = (teeth - 1.25) * period
    times = times[: np.searchsorted(times, start + period / 2)]
    density = np.interp(times, some, terrain.events_in(some - period / 10, some + period / 10) * (5 / period))
    share = share[: len(times)]
    routes = tabulate_routes(
        times,
        period,
        end=start + period,
        gains=-np.log1p(-share),
        costs=share * density * np.diff(times, prepend=0),
        shared=np.log1p(-(share**2)),
    )
    first_cell = int(np.searchsorted(routes.bounds, start))
    log_weights = routes.log_weights[first_cell:]
    at_risk = terrain.rate_at((np.arange(teeth).clip(1) + 0.25) * period) / period
    return LeapPlan(routes, teeth, first_cell, np.cumsum(np.exp(log_weights - log_weights.max())), at_risk)


@callee
def draw_teeth(plan: LeapPlan, stream: Keys, locations: Floats) -> bool:
    """False if the comb that is drawn begins too late to have them all."""
    cell = plan.first_cell + count_below(plan.totals, 0, len(plan.totals) - 1, uniform(stream) * plan.totals[-1])
    for index in range(len(locations) - 1, -1, -1):
        locations[index] = location_in(plan.routes, stream, cell)
        cell = draw_cell_before(plan.routes, stream, cell) if index else cell
        if cell == NO_TOOTH:
            return False
    return True


@callee
def log_density(plan: LeapPlan, locations: Floats) -> float:
    """Of drawing these, up to a constant."""
    routes, total, cell = plan.routes, 0.0, NO_TOOTH
    if not routes.bounds[plan.first_cell] < locations[-1] < routes.bounds[-1]:
        return -np.inf
    for index in range(len(locations)):
        earlier, cell = cell, cell_of(routes, locations[index])
        total += log_chance_before(routes, earlier, cell) if index else 0.0
        total -= np.log(routes.bounds[cell + 1] - routes.bounds[cell])
    return total + routes.log_weights[cell]
