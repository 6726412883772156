"""h, H and the integral of h^2 for a smooth kernel, as products of the draws' masses with tables of the kernel."""

from collections.abc import Callable

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError
from bnpsim.kernels import SmoothKernel
from bnpsim.measures import GeneralizedGamma
from bnpsim.models.mixture_hazard.grid import Grid
from bnpsim.models.mixture_hazard.jumps import Strips, draw_size, strips_for
from bnpsim.models.mixture_hazard.remainder import Draws, dust_density
from bnpsim.models.mixture_hazard.smooth_checks import refuse
from bnpsim.models.mixture_hazard.smooth_likelihood import cubic_stencil
from bnpsim.models.mixture_hazard.state import Records
from bnpsim.numerics.jit import compiled
from bnpsim.numerics.streams import exponential, reopen

_VALUES_PER_BLOCK = 8_000_000
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(8)


class SmoothPaths:
    def __init__(
        self, kernel: SmoothKernel, measure: GeneralizedGamma, plan: Records, draws: Draws, grid: Grid
    ) -> None:
        self._kernel, self._plan, self._draws, self._grid = kernel, plan, draws, grid
        self._strips = strips_for(measure.sigma)
        self._last_block: tuple[int, Floats] = -1, np.empty(0)

    def hazard(self, times: Floats) -> Floats:
        return self._mix(self._kernel.value, times)

    def cumulative_hazard(self, times: Floats) -> Floats:
        return self._mix(self._kernel.integral, times)

    def squared_hazard_integral(self, times: Floats) -> Floats:
        """Gauss's rule on panels in log t, refined until it reproduces H, which is known exactly."""
        exact = self.cumulative_hazard(times)
        start = min(times[0], self._grid.to_x(np.array(self._grid.low)) if self._grid.log_spaced else np.inf) / 100
        for per_doubling in (1, 2, 4, 8, 16, 32):
            ladder = start * 2 ** np.arange(0, np.log2(times[-1] / start), 1 / per_doubling)
            edges = np.union1d(np.append(ladder, 0), times)
            halves, wanted = np.diff(edges)[:, None] / 2, np.searchsorted(edges, times) - 1
            hazard = self.hazard((edges[:-1, None] + halves * (1 + _GAUSS_NODES)).ravel()).reshape(len(exact), -1, 8)
            area, squares = (np.cumsum(f @ _GAUSS_WEIGHTS * halves.T, axis=1)[:, wanted] for f in (hazard, hazard**2))
            if np.allclose(area, exact, rtol=1e-6, atol=1e-9 * exact.max()):
                return squares
        raise refuse(self._kernel, "it is too sharp in t to integrate the squared hazard")

    def _mix(self, function: Callable[[Floats, Floats], Floats], times: Floats) -> Floats:
        if times[-1] > self._kernel.longest_horizon:
            raise InputError(f"time {times[-1]:g} is past this kernel's limit of {self._kernel.longest_horizon:g}")
        draws, cells, grid = self._draws, self._grid.with_points(len(self._plan)), self._grid
        mixed = np.empty((len(draws.keys), len(times)))
        draw_block, time_block = _VALUES_PER_BLOCK // cells.points, max(1, _VALUES_PER_BLOCK // 16 // grid.points)
        # Only the stretch of the grid that holds atoms is tabulated.
        offsets = np.array([draws.locations.min(initial=grid.high), draws.locations.max(initial=grid.low)]) - grid.low
        low, high = (offsets / grid.spacing).astype(int) + np.array([-4, 5])
        rows = slice(max(low, 0), max(high, 0))
        for first in range(0, len(draws.keys), draw_block):
            masses = self._cell_masses(first, min(first + draw_block, len(draws.keys)))
            for column in range(0, len(times), time_block):
                some = times[column : column + time_block]
                part = masses @ function(some, cells.x[:, None])
                if len(draws.jumps):
                    table = np.ascontiguousarray(function(some, grid.x[rows, None]), dtype=float)
                    _add_atoms(draws, first, grid, rows.start, table, part)
                mixed[first : first + draw_block, column : column + time_block] = part
        return np.maximum(mixed, 0, out=mixed)

    def _cell_masses(self, first: int, last: int) -> Floats:
        if self._last_block[0] != first:
            self._last_block = first, _draw_cell_masses(self._plan, self._strips, self._draws, first, last)
        return self._last_block[1]


@compiled
def _draw_cell_masses(plan: Records, strips: Strips, draws: Draws, first: int, last: int) -> Floats:
    masses, stream = np.empty((last - first, len(plan))), np.empty(1, np.uint64)
    for draw in range(first, last):
        reopen(stream, draws.keys[draw], 0)
        until_arrival = exponential(stream)
        for index in range(len(plan)):
            cell = plan[index]
            total = dust_density(cell, stream, draws.mass[draw]) * (cell.end - cell.start)
            until_arrival -= draws.mass[draw] * cell.arrivals * (cell.end - cell.start)
            while until_arrival < 0:
                jump = draw_size(strips, stream, cell.strips) / cell.rate
                total += jump if jump <= cell.largest else 0.0
                until_arrival += exponential(stream)
            masses[draw - first, index] = total + (draws.pooled[draw, index] if draws.pooled.shape[1] else 0.0)
    return masses


@compiled
def _add_atoms(draws: Draws, first_draw: int, grid: Grid, first_row: int, table: Floats, mixed: Floats) -> None:
    spacing = (grid.high - grid.low) / grid.points
    for draw in range(len(mixed)):
        for atom in range(draws.starts[first_draw + draw], draws.starts[first_draw + draw + 1]):
            row, by = cubic_stencil((draws.locations[atom] - grid.low) / spacing, grid.points)
            for step in range(4):
                weight, values = by[step] * draws.jumps[atom], table[row - first_row + step]
                for column in range(len(values)):
                    mixed[draw, column] += weight * values[column]
