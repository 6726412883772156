"""Set-up for a smooth kernel: its tables, and a compression of the data that is checked for accuracy."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.kernels import SmoothKernel
from bnpsim.measures import GeneralizedGamma
from bnpsim.models.mixture_hazard.compression import ORDER, Compression, compress
from bnpsim.models.mixture_hazard.grid import Grid
from bnpsim.models.mixture_hazard.jumps import strips_for
from bnpsim.models.mixture_hazard.quantiles import mixture_quantiles
from bnpsim.models.mixture_hazard.remainder import AFFORDABLE_JUMPS, Cells, plan_remainder
from bnpsim.models.mixture_hazard.smooth_checks import checked_grid, coarsest_cells, refuse
from bnpsim.models.mixture_hazard.smooth_likelihood import SmoothLikelihood
from bnpsim.models.mixture_hazard.state import OUTSIDE, Records, State, Threshold
from bnpsim.models.mixture_hazard.terrain import Terrain

# An error of this much in the total log likelihood moves the posterior by about as much in total variation.
_LIKELIHOOD_ERROR = 1e-3
_EXPOSURE_ERROR = 1e-8
_MOST_PANELS = 256


class SmoothTerrain(Terrain):
    def __init__(self, kernel: SmoothKernel, measure: GeneralizedGamma, data: SurvivalData | None) -> None:
        self.kernel, self.measure = kernel, measure
        support = kernel.support_for(data)
        self._event_times = np.empty(0) if data is None else np.sort(data.time[data.event])
        self.crowd = self.events = len(self._event_times)
        if data is None:
            self._probes = Grid.over(kernel, support, 64).x[:16] if kernel.log_spaced else np.linspace(*support, 16)
        else:
            self._probes = np.quantile(data.time, np.linspace(0, 1, 8))
        self._probes = np.abs(self._probes)
        self._grid = checked_grid(kernel, support, self._probes)
        self._at_risk = [] if data is None else [(1, self._compress_exposure(data.time))]
        if data is not None and data.entry is not None:
            self._at_risk.append((-1, self._compress_exposure(data.entry)))
        self._exposure = self._exposure_on(self._grid)
        self.threshold = self._threshold_for(self._cells_on(self._grid))
        self._cell_grid = coarsest_cells(self._grid, self._remainder_moments)
        self.cells = self._cells_on(self._cell_grid)
        positive = self._event_times[self._event_times > 0]
        self._shift = float(np.quantile(positive, 0.1)) if len(positive) else 1.0
        self._panels = int(np.ceil(np.log1p(self._event_times.max(initial=0) / self._shift) / 2.5)) or 1

    def _threshold_for(self, cells: Cells) -> Threshold:
        """The atoms behind the last event must be large, or the slow urn would shape the tail."""
        usual = 0.4 + 0.22 * self.events ** (1 / 3)
        explains = cells.base_mass * self.kernel.value(self._event_times[-1:], self._grid.x[:, None]).sum(axis=1)
        exposure = math.expm1(explains @ np.log1p(cells.exposure) / (explains.sum() or 1.0))
        return self.choose_threshold(min(usual, 0.5 + 0.4 * math.sqrt(exposure)), 1.5 * usual, 0, cells)

    def _compress_exposure(self, times: Floats) -> Compression:
        times, x = np.sort(times), self._grid.with_points(128).x[:, None]
        shift = float(times[times > 0].min(initial=np.inf if times[-1] else 1.0))
        panels = int(np.log1p(times[-1] / shift) / 2) + 1
        coarse = compress(times, shift, panels)
        while panels <= _MOST_PANELS:
            panels *= 2
            fine = compress(times, shift, panels)
            first, second = (self.kernel.integral(nodes.times, x) @ nodes.weights for nodes in (coarse, fine))
            if np.allclose(first, second, rtol=_EXPOSURE_ERROR, atol=1e-3 * _EXPOSURE_ERROR * second.max()):
                return coarse
            coarse = fine
        raise refuse(self.kernel, "its integral is not smooth in t over the range of the data")

    def _exposure_on(self, grid: Grid) -> Floats:
        total = np.zeros(grid.points)
        for sign, nodes in self._at_risk:
            total += sign * (self.kernel.integral(nodes.times, grid.x[:, None]) @ nodes.weights)
        return np.maximum(total, 0)

    def _cells_on(self, grid: Grid) -> Cells:
        exposure = self._exposure if grid == self._grid else self._exposure_on(grid)
        return Cells(grid.edges, np.exp(grid.log_base(self.kernel)), exposure, self.measure.gamma_at(grid.x) + exposure)

    def _remainder_moments(self, grid: Grid) -> Floats:
        cells, values = self._cells_on(grid), self.kernel.value(self._probes, grid.x[:, None])
        below = cells.largest_small_jump(self.threshold)
        return grid.spacing * np.array([cells.small_cumulant(m, self.measure.sigma, below) @ values**m for m in (1, 2)])

    def to_x(self, locations: Floats) -> Floats:
        return self._grid.to_x(locations)

    def layout(self) -> dict[str, np.ndarray]:
        return {"grid": np.array(self._grid[:3], dtype=float)}

    @cached_property
    def _likelihood(self) -> SmoothLikelihood:
        grid, nodes = self._grid, self._nodes(self._panels)
        kernel = np.ascontiguousarray(self.kernel.value(nodes.times, grid.x[:, None]), dtype=float)
        typical_hazard = self.events / self._event_times.sum() if self._event_times.any() else 1.0
        clusters = mixture_quantiles(self.cells.edges, (0.9, self.small_events()), (0.1, self._distinctness()))
        shares = self._explained_shares(grid.locations)
        prominence = np.maximum(shares.shape[1] * np.square(shares).sum(axis=1), 1)
        tables = self._exposure, grid.log_base(self.kernel), prominence, kernel, nodes.first_node, nodes.position
        work = np.zeros((2, len(nodes.times))), np.zeros((2, len(nodes.times))), np.zeros(ORDER)
        return SmoothLikelihood(
            grid.low,
            grid.spacing,
            self._cell_grid.spacing,
            *tables,
            1e-14 * typical_hazard,
            clusters,
            self._coordinate_quantiles(),
            nodes.weights,
            *work,
        )

    def new_likelihood(self) -> SmoothLikelihood:
        changing = ("weights", "hazard", "log_hazard", "row")
        return self._likelihood._replace(**{name: getattr(self._likelihood, name).copy() for name in changing})

    def _explained_shares(self, locations: Floats) -> Floats:
        """(location, event): how an atom spreads over a few dozen events, which are evenly spaced in rank."""
        times = self._event_times[np.unique(np.linspace(0, self.events - 1, min(self.events, 48)).astype(int))]
        values = self.kernel.value(times, self.to_x(locations)[:, None])
        return values / (values.sum(axis=1, keepdims=True) + 1e-300)

    def _distinctness(self) -> Floats:
        """For each cell, how far the events that an atom explains change across it, in Hellinger distance."""
        roots = np.sqrt(self._explained_shares(self.cells.edges))
        return np.linalg.norm(np.diff(roots, axis=0), axis=1) * (self.cells.exposure > 1e-3 * self.cells.exposure.max())

    def _coordinate_quantiles(self) -> Floats:
        """The mean rank of the events that an atom explains. Atoms that the data cannot tell apart are close in it."""
        shares = self._explained_shares(self._grid.edges)
        rise = np.diff(shares @ np.arange(shares.shape[1]))
        return mixture_quantiles(self._grid.edges, (1, np.abs(rise)))

    def birth_quantiles(self) -> Floats:
        """Mostly where an atom that the prior allows would be large enough for the data to see."""
        prior = self.prior_births()
        visible = prior * self.cells.exposure**0.85
        return mixture_quantiles(self.cells.edges, (0.07, prior), (0.38, self._distinctness()), (0.55, visible))

    def location_steps(self) -> Floats:
        changes = self._distinctness()
        speed = changes @ changes / changes.sum() / self._cell_grid.spacing if changes.any() else 0.0
        longest = 1 / max(2 * speed, 0.5 if self._grid.log_spaced else 4 / (self._grid.high - self._grid.low))
        return 18 * longest / (2 + self.events) ** (0.17 + 0.1 * np.linspace(0, 1, 32))

    def remainder_plan(self, threshold: Threshold) -> Records:
        """A smooth kernel does not see where in a cell the dust lies, so a few jumps in each are enough."""
        sigma = self.measure.sigma
        per_strip = self.measure.mean_mass * self.cells.jumps_per_strip(sigma)
        floors = strips_for(sigma).floors
        affordable = np.minimum(2 * AFFORDABLE_JUMPS / (per_strip + 1e-300), len(floors)).astype(np.int64)
        # Dust that is cut off at a high floor is less like a shifted gamma than dust that is not cut off at all.
        strips = np.where(floors[np.maximum(affordable, 1) - 1] < 0.2, affordable, 0)
        return plan_remainder(self.cells, sigma, threshold, strips)

    def pooling_floors(self) -> Floats:
        return np.full(len(self.cells.rate), np.inf)

    def sharpen(self, states: Sequence[State]) -> bool:
        if all(self._compression_error(state) < _LIKELIHOOD_ERROR for state in states):
            return False
        if self._panels >= _MOST_PANELS:
            raise refuse(self.kernel, "it is too sharp in t for the range of the event times")
        self._panels += 1 + self._panels // 3
        del self._likelihood
        return True

    def _compression_error(self, state: State) -> float:
        """Of the large atoms' log likelihood, against a compression that is thousands of times more accurate."""
        atoms, likelihood = state.atoms[: state.tally["atoms"][0]], self._likelihood
        outside = state.owner == OUTSIDE
        sums = []
        for nodes in (self._nodes(self._panels), self._nodes(2 * self._panels + 1)):
            hazard = atoms["jump"] @ self.kernel.value(nodes.times, self.to_x(atoms["location"])[:, None])
            sums.append(nodes.weights_without(~outside) @ np.log(hazard + likelihood.floor))
        return float(abs(sums[0] - sums[1]))

    def _nodes(self, panels: int) -> Compression:
        if panels not in self._compressions:
            self._compressions[panels] = compress(self._event_times, self._shift, panels)
        return self._compressions[panels]

    @cached_property
    def _compressions(self) -> dict[int, Compression]:
        return {}
