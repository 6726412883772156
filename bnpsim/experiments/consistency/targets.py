"""The times at which a fit is compared with the truth, and the truth's values there."""

from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.experiments.contract import Spec
from bnpsim.experiments.samples import horizon_and_window, remembered, true_distribution
from bnpsim.metrics import probability_grid
from bnpsim.truths.base import Truth
from bnpsim.truths.tabulation import resolve

BAND_TIMES = 40
HAZARD_TIMES = 60


@dataclass(frozen=True)
class Targets:
    """Distances are taken up to `window`, and the restricted mean and hazard up to `horizon`. Neither depends on n."""

    truth: Truth
    horizon: float
    window: float
    grid: Floats
    probes: Floats
    band_times: Floats
    hazard_times: Floats
    true_hazard: Floats
    median: float
    restricted_mean: float

    def times_for_steps(self, data: SurvivalData) -> Floats:
        """The grid with both sides of each jump, unless events are denser than the grid already."""
        events = data.time[data.event]
        if len(events) > len(self.grid) / 2:
            return self.grid
        return np.unique(np.concatenate([self.grid, events, np.nextafter(events, 0)]))


@remembered
def targets_for(data: Spec, cells: int, quantiles: list[float]) -> Targets:
    truth = true_distribution(data["truth"])
    horizon, window = horizon_and_window(data["truth"], data["censoring"])
    probes = truth.quantile(quantiles)
    probes = np.unique(probes[probes <= window])
    dead = 1 - float(truth.survival(horizon))
    band_times = np.append(truth.quantile(dead * np.arange(1, BAND_TIMES) / BAND_TIMES), horizon)
    hazard_times = horizon * np.arange(1, HAZARD_TIMES + 1) / HAZARD_TIMES
    # Equal steps in time too, or the area under a curve would be poor where the truth has little probability.
    parts = [probability_grid(truth, cells, data["n"]), probes, band_times, hazard_times[2::3]]
    edges = np.append(0, band_times)[None]
    area = resolve(lambda _, t: truth.survival(t), edges, 1e-10).integrals.sum()
    return Targets(
        truth,
        horizon,
        window,
        np.unique(np.concatenate(parts)),
        probes,
        band_times,
        hazard_times,
        truth.hazard(hazard_times),
        float(truth.quantile(0.5)),
        float(area),
    )
