"""Finding how finely a smooth kernel must be tabulated, and refusing one that cannot be."""

from collections.abc import Callable

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError
from bnpsim.kernels import SmoothKernel
from bnpsim.models.mixture_hazard.grid import Grid

_FIRST_POINTS = 1024
_MOST_POINTS = 32_768
_TABLE_ERROR = 2e-7
_CELL_ERROR = 2e-5
_MOST_POINTS_PER_CELL = 8


def refuse(kernel: SmoothKernel, reason: str) -> InputError:
    return InputError(f"the kernel {type(kernel).__name__} cannot be treated accurately: {reason}")


def checked_grid(kernel: SmoothKernel, support: tuple[float, float], times: Floats) -> Grid:
    """A grid on which cubic interpolation reproduces the kernel at these times."""
    low, high = support
    if not -np.inf < low < high < np.inf or (kernel.log_spaced and low <= 0):
        raise refuse(kernel, f"its support must be a finite range, above 0 if it is log-spaced, not {support}")
    grid = Grid.over(kernel, support, _FIRST_POINTS)
    if not np.isfinite(grid.log_base(kernel)).all():
        raise refuse(kernel, "its base density must be positive and finite all over its support")
    while grid.points <= _MOST_POINTS:
        values, integrals = (table(times, grid.x[:, None]) for table in (kernel.value, kernel.integral))
        if values.shape != (grid.points, len(times)) or not np.all(np.isfinite(values) & (values >= 0)):
            raise refuse(kernel, "value(t, x) must broadcast its arguments, and be finite and non-negative")
        log_base = grid.log_base(kernel)[:, None]
        # Against the peak over t at each x, or a share of the overall peak where the kernel is negligible.
        errors = [
            _interpolation_error(table, lambda part: part.max(axis=1, keepdims=True) + 1e-2 * table.max())  # noqa: B023
            for table in (values, integrals)
        ]
        if max(*errors, _interpolation_error(log_base, lambda part: 10 + 10 * np.abs(part))) < _TABLE_ERROR:
            _check_integral(kernel, grid, times)
            return grid
        grid = grid.with_points(2 * grid.points)
    raise refuse(kernel, f"it or its base density is not smooth in x on {_MOST_POINTS:,} points over its support")


def _interpolation_error(table: Floats, scale: Callable[[Floats], Floats]) -> float:
    """The error of cubic interpolation is 3/128 of the fourth difference."""
    return float(np.max(3 / 128 * np.abs(np.diff(table, 4, axis=0)) / (scale(table[2:-2]) + 1e-300)))


def _check_integral(kernel: SmoothKernel, grid: Grid, times: Floats) -> None:
    x, t = grid.with_points(64).x[:, None], times[times > 0]
    slope = (kernel.integral(t * (1 + 1e-5), x) - kernel.integral(t * (1 - 1e-5), x)) / (2e-5 * t)
    values, integrals = kernel.value(t, x), kernel.integral(t, x)
    slack = 1e-4 * values.max(initial=0) + 1e-9 * np.abs(integrals) / t
    starts_at_zero = np.abs(kernel.integral(np.zeros(1), x)).max() <= 1e-9 * integrals.max(initial=1e-300)
    if np.any(np.abs(slope - values) > slack) or not starts_at_zero:
        raise refuse(kernel, "integral(t, x) is not the integral of value(s, x) over s from 0 to t")


def coarsest_cells(grid: Grid, moments: Callable[[Grid], Floats]) -> Grid:
    """The fewest cells on which the midpoint rule gives these integrals as it does on the grid."""
    reference, per_cell = moments(grid), _MOST_POINTS_PER_CELL
    while per_cell > 1:
        coarse = moments(grid.with_points(grid.points // per_cell))
        if np.allclose(coarse, reference, rtol=_CELL_ERROR, atol=0):
            break
        per_cell //= 2
    return grid.with_points(grid.points // per_cell)
