"""Replacing many close observations by a few repeated ones that have the same likelihood.

Across a bin no wider than the kernel, the log likelihood of any mixture is nearly a polynomial in x. So only the
bin's moments matter, and Gauss's rule finds four points that share them. The sampler's cost then stops growing with n.
"""

from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Flags, Floats, Ints

_POINTS = 4
# A bin with no more distinct values than this is left as it is.
_FEW = 6


class Observations(NamedTuple):
    x: Floats
    event: Flags
    count: Ints  # type: ignore[assignment]


def condense(x: Floats, event: Flags, width: float) -> Observations:
    """With a width of 0, only equal observations are merged."""
    parts = []
    for kind in (True, False):
        values, counts = np.unique(x[event == kind], return_counts=True)
        bins = [(values, counts)]
        if width and len(values):
            cuts = np.flatnonzero(np.diff((values - values[0]) // width)) + 1
            bins = [_condense_bin(*part) for part in zip(np.split(values, cuts), np.split(counts, cuts), strict=True)]
        parts += [(points, np.full(len(points), kind), repeats) for points, repeats in bins]
    return Observations(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _condense_bin(values: Floats, counts: Ints) -> tuple[Floats, Ints]:
    if len(values) <= _FEW:
        return values, counts
    centre, radius = (values[0] + values[-1]) / 2, (values[-1] - values[0]) / 2
    moments = counts @ np.vander((values - centre) / radius, 2 * _POINTS, increasing=True)
    if (rule := _whole_gauss_rule(moments)) is not None:
        return centre + radius * rule[0], rule[1]
    half = len(values) // 2
    left, right = _condense_bin(values[:half], counts[:half]), _condense_bin(values[half:], counts[half:])
    return np.append(left[0], right[0]), np.append(left[1], right[1])


def _whole_gauss_rule(moments: Floats) -> tuple[Floats, Ints] | None:
    """Gauss's rule on [-1, 1] with its weights rounded, and its points moved to restore the first four moments."""
    powers = np.arange(_POINTS)
    try:
        orthogonal = np.linalg.solve(moments[powers[:, None] + powers], -moments[_POINTS:])
        points = np.sort(np.roots(np.append(1, orthogonal[::-1])).real)
        weights = np.linalg.solve(points ** powers[:, None], moments[:_POINTS])
        counts = np.diff(np.round(np.cumsum(weights)), prepend=0)
        for _ in range(8):
            basis = counts * points ** powers[:, None]
            error = basis @ points - moments[1 : _POINTS + 1]
            if np.abs(error).max() < 1e-6:
                return (points, counts.astype(np.int64)) if counts.min() > 0 and np.abs(points).max() < 1.05 else None
            points = np.clip(points - np.linalg.solve((powers[:, None] + 1) * basis, error), -2, 2)
    except np.linalg.LinAlgError:
        pass
    return None
