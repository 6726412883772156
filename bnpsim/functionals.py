"""Quantities that depend on a whole draw of the distribution, as plain arrays.

They see a posterior only through `values`, on a grid that is refined where the draws need it. Every survival curve
falls, so its values at the ends of a cell bound the error there, whether it is smooth or a step function. A step
function's grid has each event time and the float just before it, which makes those jumps exact.
"""

from typing import TYPE_CHECKING

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.errors import InputError, require_non_negative, require_positive, require_probability
from bnpsim.estimators import KaplanMeier, kaplan_meier

if TYPE_CHECKING:
    from bnpsim.posterior import Posterior

_MEAN_TOLERANCE = 2e-3
_QUANTILE_TOLERANCE = 0.05
_FIRST_CELLS = 16
_MOST_JUMPS = 256
_MOST_ROUNDS = 40
_MOST_NEW_POINTS = 1024
_FURTHEST_QUANTILE = 64
_FEWEST_GUIDING = 1000


def restricted_mean(
    posterior: Posterior, horizon: float, start: float = 0.0, tolerance: float = _MEAN_TOLERANCE
) -> Floats:
    """E[min(T, horizon) | T > start] = start + the integral of S(t) / S(start) up to the horizon, as (chain, draw).

    By the trapezoid rule. Its absolute error, averaged over the draws, is at most `tolerance` times the mean area
    under the curve or, if that is less, over it. That is the worst case: the error is usually far smaller.
    """
    if require_positive("horizon", horizon) <= require_non_negative("start", start):
        raise InputError(f"the horizon, {horizon:g}, must come after the start, {start:g}")
    require_positive("tolerance", tolerance)
    grid = _Grid(posterior, start)
    grid.add(mean_grid(posterior, horizon, start, tolerance))
    for _ in range(_MOST_ROUNDS):
        bounds, allowed = _area_error(grid.times, np.exp(-grid.hazards).mean(axis=0), tolerance)
        if not bounds.sum() > allowed:
            break
        grid.split(_pieces(bounds, allowed))
    weights = np.convolve(np.diff(grid.times), [0.5, 0.5])
    return start + (np.exp(-grid.hazards) * weights).sum(axis=1).reshape(posterior.chains, posterior.draws)


def quantile(posterior: Posterior, p: float, start: float = 0.0, tolerance: float = _QUANTILE_TOLERANCE) -> Floats:
    """The first time at which P(T <= t | T > start) reaches p, as (chain, draw).

    Each draw's crossing is bracketed, and interpolated in H. The mean width of the brackets is at most `tolerance`
    times the spread of the crossings, both on the log scale. A crossing at an event time is exact. One that is more
    than 64 times as late as the last observation (or than 64, for a prior) is returned as infinite.
    """
    require_probability("p", p)
    require_positive("tolerance", tolerance)
    level = -np.log1p(-p)
    grid = _Grid(posterior, require_non_negative("start", start))
    grid.add(quantile_grid(posterior, p, start, tolerance))
    last = grid.times[-1]
    while (grid.hazards[:, -1] < level).any() and grid.times[-1] < _FURTHEST_QUANTILE * last:
        grid.add(grid.times[-1] * np.array([1.25, 1.5, 2.0]))
    crossings = np.where(grid.hazards[:, 0] >= level, start, np.inf)
    inside = np.flatnonzero((grid.hazards[:, 0] < level) & (grid.hazards[:, -1] >= level))
    for _ in range(_MOST_ROUNDS if len(inside) else 0):
        cell = np.argmax(grid.hazards >= level, axis=1)[inside] - 1
        before, after = grid.hazards[inside, cell], grid.hazards[inside, cell + 1]
        left, right = grid.times[cell], grid.times[cell + 1]
        jumped = right == np.nextafter(left, np.inf)
        share = np.where(np.isinf(after), 0.5, (level - before) / (after - before))
        crossings[inside] = np.where(jumped, right, left + share * (right - left))
        widths = (right - left) / (right - start)
        spread = np.log(crossings[inside] - start + np.finfo(float).tiny).std()
        allowed = tolerance * np.clip(spread, 1e-6, 1)
        jumps = np.setdiff1d(jump_times(posterior, left.min(), right.max()), grid.times)
        if widths.mean() <= allowed and not (len(jumps) and len(grid.times) < _MOST_JUMPS):
            break
        bounds = np.bincount(cell, widths, len(grid.times) - 1) / len(inside)
        grid.split(np.minimum(_pieces(bounds, allowed), _FIRST_CELLS), jumps)
    return crossings.reshape(posterior.chains, posterior.draws)


def mean_grid(posterior: Posterior, horizon: float, start: float, tolerance: float = _MEAN_TOLERANCE) -> Floats:
    """Where `restricted_mean` looks first. Each look can cost a pass over the data, so Kaplan-Meier guides this one."""
    # A hazard that is unbounded at the start gives the curve a cusp, which equal cells follow badly.
    times = np.union1d(
        np.linspace(start, horizon, _FIRST_CELLS + 1), start + (horizon - start) / 2.0 ** np.arange(5, 12)
    )
    if (guide := _guide(posterior, start)) is not None:
        bounds, allowed = _area_error(times, guide.survival(times), 0.8 * tolerance)
        times = np.union1d(times, _cuts(times, _pieces(bounds, allowed)))
    return np.union1d(times, jump_times(posterior, start, horizon))


def quantile_grid(posterior: Posterior, p: float, start: float, tolerance: float = _QUANTILE_TOLERANCE) -> Floats:
    """Where `quantile` looks first: everywhere coarsely, and finely where Kaplan-Meier is within 4.5 errors of p."""
    last = max(1.0 if posterior.data is None else float(posterior.data.time.max()), 2 * start) or 1.0
    times, guide = np.linspace(start, last, _FIRST_CELLS + 1), _guide(posterior, start)
    if guide is None:
        return times
    near = guide.times[np.abs(guide.survival(guide.times) - (1 - p)) <= 4.5 * guide.standard_error(guide.times)]
    if not len(near):
        return times
    fine = np.linspace(near[0], near[-1], min(int(11 / tolerance), _MOST_NEW_POINTS))
    return np.unique(np.concatenate([times, fine, jump_times(posterior, near[0], near[-1])]))


def _guide(posterior: Posterior, start: float) -> KaplanMeier | None:
    data = posterior.data
    if data is None or len(data) < _FEWEST_GUIDING or not (data.time > start).any():
        return None
    return kaplan_meier(data[data.time > start])


def equal_tails(draws: Floats, level: float = 0.95, axis: int = 0) -> Floats:
    """The lower and the upper limit. They are order statistics, not interpolations, since a draw may be infinite."""
    tails = np.round([(1 - level) / 2, (1 + level) / 2], 15)
    return np.quantile(draws, tails, axis=axis, method="inverted_cdf")


def simultaneous_band(values: Floats, level: float = 0.95) -> tuple[Floats, Floats]:
    """The narrowest band of order statistics that wholly holds `level` of the draws (Besag et al. 1995).

    `values` has time as its last axis. The band holds at those times, and needs many more draws than times.
    """
    require_probability("level", level)
    ordered = np.sort(values.reshape(-1, values.shape[-1]).T, axis=1)
    size = ordered.shape[1]
    # A draw's depth is how many order statistics can be cut from each side before it leaves the band.
    depth = np.full(size, size)
    for column, row in zip(values.reshape(size, -1).T, ordered, strict=True):
        from_below, from_above = np.searchsorted(row, column, "right"), size - np.searchsorted(row, column, "left")
        depth = np.minimum(depth, np.minimum(from_below, from_above) - 1)
    cut = min(np.sort(depth)[size - int(np.ceil(level * size))], (size - 1) // 2)
    return ordered[:, cut], ordered[:, size - 1 - cut]


def cumulative_hazard_since(posterior: Posterior, times: Floats, start: float) -> Floats:
    """-log P(T > t | T > start), as (chain, draw, time). A start of 0 conditions on nothing."""
    if not start:
        return posterior.values("cumulative_hazard", times)
    hazards = posterior.values("cumulative_hazard", np.append(start, np.maximum(times, start)))
    if np.isinf(hazards[..., 0]).any():
        raise InputError(f"in some draws nobody survives to {start:g}; condition on an earlier time")
    return hazards[..., 1:] - hazards[..., :1]


def jump_times(posterior: Posterior, after: float, until: float, most: int = _MOST_JUMPS) -> Floats:
    """The event times in (after, until] at which every draw jumps, and the float before each, in order.

    Where there are more than `most`, only those that hold over 1 / `most` of the events.
    """
    data = posterior.data
    if posterior.has_density or data is None:
        return np.empty(0)
    times, counts = np.unique(data.time[data.event & (data.time > after) & (data.time <= until)], return_counts=True)
    if len(times) > most:
        times = times[counts * most > counts.sum()]
    return np.union1d(np.nextafter(times, 0), times)


class _Grid:
    """Increasing times, and every draw's cumulative hazard at them as (draw, time)."""

    def __init__(self, posterior: Posterior, start: float) -> None:
        self.posterior, self.start = posterior, start
        self.times = np.empty(0)
        self.hazards = np.empty((posterior.chains * posterior.draws, 0))

    def add(self, *more: Floats) -> None:
        new = np.setdiff1d(np.concatenate(more), self.times)
        if len(new):
            values = cumulative_hazard_since(self.posterior, new, self.start).reshape(-1, len(new))
            times = np.append(self.times, new)
            order = np.argsort(times)
            self.times, self.hazards = times[order], np.hstack([self.hazards, values]).take(order, axis=1)

    def split(self, pieces: Floats, *more: Floats) -> None:
        self.add(_cuts(self.times, pieces), *more)


def _area_error(times: Floats, survival: Floats, tolerance: float) -> tuple[Floats, float]:
    """The most by which the trapezoid rule can miss in each cell, and what is allowed in all."""
    area, whole = float(np.trapezoid(survival, times)), times[-1] - times[0]
    # A curve that has barely left 1 differs from it by rounding alone.
    allowed = tolerance * min(area or whole, max(whole - area, 1e-9 * whole))
    return np.diff(times) * np.abs(np.diff(survival)) / 2, allowed


def _pieces(bounds: Floats, allowed: float) -> Floats:
    """k pieces divide a cell's error bound by k, so the fewest that will do go as its square root."""
    return np.sqrt(bounds) * np.sqrt(bounds).sum() / allowed


def _cuts(times: Floats, pieces: Floats) -> Floats:
    """The points that cut each cell into about so many equal pieces, as far as one round's budget goes."""
    counts = np.ceil(pieces * min(1.0, _MOST_NEW_POINTS / max(pieces.sum(), 1.0))).astype(int)
    cuts = (np.linspace(times[k], times[k + 1], counts[k] + 1)[1:-1] for k in np.flatnonzero(counts > 1))
    return np.concatenate([np.empty(0), *cuts])
