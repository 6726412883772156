"""Cumulative hazards and their inverses, where there is no closed form."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from bnpsim.arrays import Floats, Ints
from bnpsim.errors import InputError

Curve = Callable[[Floats], Floats]

RELATIVE_ERROR = 1e-9
_DEGREE = 16
# The nodes include both ends of a panel, so a jump inside it cannot fall outside them.
_NODES = chebyshev.chebpts2(_DEGREE + 1)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(_TO_COEFFICIENTS, lbnd=-1))
_MOST_PANELS = 1_000_000
_FIRST_OCTAVE = -64
_LAST_OCTAVE = 256
# S = exp(-40) is below the spacing of doubles near 1.
_CERTAIN_DEATH = 40.0


class Panels(NamedTuple):
    """Intervals on which a function is a polynomial, with its values at their nodes."""

    owner: Ints
    left: Floats
    width: Floats
    values: Floats

    @property
    def integrals(self) -> Floats:
        return self.width / 2 * (self.values * _WEIGHTS).sum(axis=1)


def resolve(function: Callable[[Ints, Floats], Floats], edges: Floats, tolerance: float) -> Panels:
    """Halve the panels between each row's `edges` until each errs by under `tolerance` of the row's integral.

    `function(row, x)` is non-negative, and broadcasts.
    """
    rows = len(edges)
    owner = np.repeat(np.arange(rows), edges.shape[1] - 1)
    left, width = edges[:, :-1].ravel(), np.diff(edges).ravel()
    owner, left, width = owner[width > 0], left[width > 0], width[width > 0]
    finished, totals = [], np.zeros(rows)
    while len(owner):
        if len(owner) > _MOST_PANELS:
            raise InputError(f"the hazard is too rough to integrate near {np.median(left):.3g}")
        panels = Panels(owner, left, width, function(owner[:, None], left[:, None] + np.outer(width / 2, 1 + _NODES)))
        integrals = panels.integrals
        error = width * np.abs(panels.values @ _TO_COEFFICIENTS[-3:].T).sum(axis=1)
        allowed = tolerance * (totals + np.bincount(owner, integrals, rows))[owner]
        rough = (error > allowed + 1e-300) & (width > 1e-14 * left)
        finished.append([column[~rough] for column in panels])
        totals += np.bincount(owner[~rough], integrals[~rough], rows)
        owner, half = np.tile(owner[rough], 2), width[rough] / 2
        left, width = np.concatenate([left[rough], left[rough] + half]), np.tile(half, 2)
    return Panels(*map(np.concatenate, zip(*finished, strict=True)))


@dataclass(frozen=True)
class _Table:
    """H below 2^octaves: at each panel's left end, and its growth within the panel as a Chebyshev series."""

    octaves: int
    left: Floats
    width: Floats
    start: Floats
    growth: Floats


class IntegratedHazard:
    """H(t) for a hazard given as a function, to `RELATIVE_ERROR`.

    Each doubling of time starts as `panels_per_octave` panels, so that a narrow peak is found at any time scale.
    The table grows with the times asked for, and no value depends on what was asked before.
    """

    def __init__(self, hazard: Curve, knots: Floats, panels_per_octave: int) -> None:
        self._hazard, self._knots, self._panels_per_octave = hazard, knots, panels_per_octave
        self._first_time = 2.0**_FIRST_OCTAVE
        first, second = hazard(self._first_time * np.array([1.0, 2.0]))
        # Before the first time, H is taken to be a power of t.
        self._power = 1 + math.log2(second / first) if first > 0 and second > 0 else 1.0
        if self._power < 1e-3:
            raise InputError("the hazard grows like 1/t or faster near 0, so it has no finite integral")
        head = np.array([first * self._first_time / self._power])
        self._table = _Table(_FIRST_OCTAVE, np.empty(0), np.empty(0), head, np.empty((_DEGREE + 2, 0)))
        while self._table.start[-1] < _CERTAIN_DEATH or not len(self._table.left):
            if self._table.octaves >= _LAST_OCTAVE:
                raise InputError(
                    f"the cumulative hazard reaches only {self._table.start[-1]:.3g}, so some lifetimes never end"
                )
            self._table = self._extended(self._table)

    def _extended(self, table: _Table) -> _Table:
        edges = np.ldexp(np.exp2(np.linspace(0, 1, self._panels_per_octave + 1)), table.octaves)
        edges = np.union1d(edges, self._knots.clip(edges[0], edges[-1]))
        panels = resolve(lambda _, t: self._hazard(t), edges[None], RELATIVE_ERROR / 10)
        panels = Panels._make(column[np.argsort(panels.left)] for column in panels)
        growth = chebyshev.chebint(_TO_COEFFICIENTS @ panels.values.T, lbnd=-1) * panels.width / 2
        return _Table(
            table.octaves + 1,
            np.append(table.left, panels.left),
            np.append(table.width, panels.width),
            np.append(table.start, table.start[-1] + np.cumsum(panels.integrals)),
            np.hstack([table.growth, growth]),
        )

    def __call__(self, t: Floats) -> Floats:
        finite = np.where(np.isfinite(t), t, 0.0)
        table = self._table
        while 2.0**table.octaves <= finite.max(initial=0):
            self._table = table = self._extended(table)
        inside = np.maximum(finite, self._first_time)
        panel = np.searchsorted(table.left, inside, side="right") - 1
        position = 2 * (inside - table.left[panel]) / table.width[panel] - 1
        growth = chebyshev.chebval(position, table.growth[:, panel], tensor=False)
        total = np.clip(table.start[panel] + growth, table.start[panel], table.start[panel + 1])
        return np.where(np.isfinite(t), total * (finite / inside) ** self._power, t)


def invert_increasing(function: Curve, level: Floats) -> Floats:
    """Solve function(t) = level, for a function that rises from 0 at 0 to infinity.

    Each root is bracketed on a fixed grid, so it does not depend on which other levels are asked for.
    """
    from scipy.optimize.elementwise import find_root

    inner = (level > 0) & np.isfinite(level)
    roots = np.array(level, dtype=float)
    if not inner.any():
        return roots
    targets = level[inner]
    lowest, highest = 0, 0
    while lowest > -1000 and function(np.exp2([lowest]))[0] >= targets.min():
        lowest -= 4
    while highest < 1000 and function(np.exp2([highest]))[0] < targets.max():
        highest += 1
    grid = np.append(0, np.exp2(np.arange(16 * lowest, 16 * highest + 1) / 16))
    above = np.searchsorted(function(grid), targets)
    bracket = grid[above - 1], grid[np.minimum(above, len(grid) - 1)]
    found = find_root(lambda t, target: function(t) - target, bracket, args=(targets,), tolerances={"xrtol": 1e-13})
    roots[inner] = np.where(above < len(grid), found.x, np.inf)
    return roots
