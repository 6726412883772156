"""A weak prior that is free of the time unit."""

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.kernels import Kernel, SmoothKernel, StepKernel
from bnpsim.kernels.base import time_scale
from bnpsim.measures import GeneralizedGamma
from bnpsim.models.mixture_hazard.grid import Grid

# The prior hazard at a typical time is as uncertain as an estimate from this many events.
_PRIOR_EVENTS = 0.5
_POINTS = 1000
_SHARES = (np.arange(100) + 0.5) / 100


def default_measure(kernel: Kernel, data: SurvivalData | None) -> GeneralizedGamma:
    """The gamma measure whose mean hazard would give these subjects as many events as they had."""
    typical = np.array([time_scale(data)])
    x, weights = _locations(kernel, typical[0], typical[0])
    values = kernel.value(typical, x)
    mass = _PRIOR_EVENTS * (weights @ values**2) / (weights @ values) ** 2

    exits = typical if data is None or not data.time.any() else np.quantile(data.time, _SHARES)
    entries = np.zeros(1) if data is None or data.entry is None else np.quantile(data.entry, _SHARES)
    x, weights = _locations(kernel, 0.0, exits[-1] or typical[0])
    until_exit, until_entry = (weights @ kernel.integral(t, x[:, None]).mean(axis=1) for t in (exits, entries))
    events_each = 1.0 if data is None else max(int(data.event.sum()), 0.5) / len(data)
    gamma = mass * ((until_exit - until_entry) or 1.0) / events_each
    return GeneralizedGamma(sigma=0.0, gamma=float(gamma), mass=float(mass))


def _locations(kernel: Kernel, start: float, end: float) -> tuple[Floats, Floats]:
    """The midpoint rule against lambda, over the locations that are felt between two times."""
    if isinstance(kernel, SmoothKernel):
        grid = Grid.over(kernel, kernel.support, _POINTS)
        return grid.x, np.exp(grid.log_base(kernel)) * grid.spacing
    assert isinstance(kernel, StepKernel)
    (first, last), (_, decay, lead, lag) = kernel.clock(np.array([start, end])), kernel.window
    grid = Grid(max(first - min(lag, 30 / decay if decay else np.inf), 0), last + lead, _POINTS, log_spaced=False)
    return grid.x, np.full(_POINTS, grid.spacing)
