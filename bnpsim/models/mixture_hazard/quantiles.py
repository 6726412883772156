"""A distribution of locations: uniform within each of some equally likely cells."""

import numpy as np

from bnpsim.arrays import Floats, Keys
from bnpsim.numerics.jit import inlined
from bnpsim.numerics.search import count_below
from bnpsim.numerics.streams import uniform

_CELLS = 256


def mixture_quantiles(edges: Floats, *components: tuple[float, Floats]) -> Floats:
    """Quantiles of a mixture of (share, mass between edges). They span all the edges, so nowhere is left out."""
    total = np.full(len(edges) - 1, 1e-9 / len(edges))
    for share, masses in components:
        total += share * masses / (masses.sum() or 1.0)
    cumulative = np.concatenate([[0], np.cumsum(total)])
    return np.interp(np.linspace(0, cumulative[-1], _CELLS + 1), cumulative, edges)


def blend(first: Floats, second: Floats, share: float) -> Floats:
    """Quantiles of the mixture that has this share of the first distribution. The two span one range."""
    points = np.union1d(first, second)
    ranks = [np.interp(points, quantiles, np.linspace(0, 1, len(quantiles))) for quantiles in (first, second)]
    wanted = np.linspace(0, 1, 2 * max(len(first), len(second)))
    return np.unique(np.interp(wanted, share * ranks[0] + (1 - share) * ranks[1], points))


@inlined
def quantile_between(quantiles: Floats, rank: float) -> tuple[float, float]:
    """The location with this share of the distribution below it, and the density there."""
    cells = len(quantiles) - 1
    cell = min(int(rank * cells), cells - 1)
    width = quantiles[cell + 1] - quantiles[cell]
    return quantiles[cell] + (rank * cells - cell) * width, 1 / (cells * width)


@inlined
def rank_between(quantiles: Floats, location: float) -> tuple[float, float]:
    """The share of the distribution below a location, and the density there."""
    cells = len(quantiles) - 1
    cell = count_below(quantiles, 1, cells, location) - 1
    density = 1 / (cells * (quantiles[cell + 1] - quantiles[cell]))
    return cell / cells + (location - quantiles[cell]) * density, density


@inlined
def draw_between(quantiles: Floats, stream: Keys) -> float:
    return quantile_between(quantiles, uniform(stream))[0]


@inlined
def density_between(quantiles: Floats, location: float) -> float:
    return rank_between(quantiles, location)[1]
