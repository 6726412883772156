"""A proposal for locations: uniform within each of some equally likely cells."""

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


@inlined
def draw_between(quantiles: Floats, stream: Keys) -> float:
    position = uniform(stream) * _CELLS
    cell = int(position)
    return quantiles[cell] + (position - cell) * (quantiles[cell + 1] - quantiles[cell])


@inlined
def density_between(quantiles: Floats, location: float) -> float:
    right = count_below(quantiles, 1, _CELLS, location)
    return 1 / (_CELLS * (quantiles[right] - quantiles[right - 1]))
