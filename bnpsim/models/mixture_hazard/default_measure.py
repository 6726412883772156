"""A weak prior that is free of the time unit."""

import numpy as np

from bnpsim.data import SurvivalData
from bnpsim.kernels import Kernel, SmoothKernel, StepKernel
from bnpsim.kernels.base import time_scale
from bnpsim.measures import GeneralizedGamma
from bnpsim.models.mixture_hazard.grid import Grid

# The prior hazard at a typical time is as uncertain as an estimate from this many events.
_PRIOR_EVENTS = 1.5


def default_measure(kernel: Kernel, data: SurvivalData | None) -> GeneralizedGamma:
    """The gamma measure whose mean hazard would give these subjects as many events as they had."""
    typical = np.array(time_scale(data))
    shares = (np.arange(200) + 0.5) / 200
    exits = typical[None] if data is None else np.quantile(data.time, shares)
    entries = np.zeros(1) if data is None or data.entry is None else np.quantile(data.entry, shares)
    events_each = 1.0 if data is None else max(data.event.sum(), 0.5) / len(data)
    if isinstance(kernel, StepKernel):
        height, decay, lead, lag = kernel.window
        reach = float(kernel.clock(typical)) or 1.0
        edges = np.linspace(max(reach - min(lag, 30 / decay if decay else np.inf), 0), reach + lead, 2001)
        weight = np.diff(edges)
        value = height * np.exp(-decay * (reach - edges[1:] + weight / 2))
        # The prior mean of the hazard on the clock, for unit mass and gamma, integrated up to each time.
        clock = np.linspace(0, float(kernel.clock(exits).max()) or 1.0, 2001)
        level = height * (-np.expm1(-decay * clock) / decay if decay else lead + np.minimum(clock, lag))
        area = np.concatenate([[0], np.cumsum(np.diff(clock) * (level[1:] + level[:-1]) / 2)])
        exposure = (
            np.interp(kernel.clock(exits), clock, area).mean() - np.interp(kernel.clock(entries), clock, area).mean()
        )
    else:
        assert isinstance(kernel, SmoothKernel)
        grid = Grid.over(kernel, kernel.support, 2000)
        weight, value = np.exp(grid.log_base(kernel)) * grid.spacing, kernel.value(typical, grid.x)
        exposure = weight @ (
            kernel.integral(exits, grid.x[:, None]).mean(1) - kernel.integral(entries, grid.x[:, None]).mean(1)
        )
    mass = _PRIOR_EVENTS * (weight @ value**2) / (weight @ value) ** 2
    return GeneralizedGamma(sigma=0.0, gamma=float(mass * (exposure or 1.0) / events_each), mass=float(mass))
