"""Where the atoms stood in warm-up, as a law for proposals. It affects speed only.

In a large sample a step of the hazard favours a few narrow places, where the events happen to thicken. A proposal that
is uniform in x seldom hits one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard.quantiles import blend
from bnpsim.models.mixture_hazard.terrain import Terrain
from bnpsim.models.mixture_hazard.trace import Trace, atoms_of

_VISITS_PER_CELL = 12
# This share of the law is spread evenly over a few atoms' room, for the places that warm-up missed.
_EVEN_SHARE, _ATOMS_SPREAD_OVER = 0.3, 3


class Visits(NamedTuple):
    locations: Floats
    sizes: Floats
    draws: int
    end: float  # of the range of locations, which starts at 0

    def quantiles_above(self, size: float) -> Floats:
        """For the atoms that passed this size. With no visits the law is uniform."""
        places = np.sort(self.locations[self.sizes > size])
        fine = np.unique([0, *places[::_VISITS_PER_CELL], self.end])
        coarse = np.unique([0, *places[:: 1 + _ATOMS_SPREAD_OVER * self.draws], *places[-1:], self.end])
        return blend(coarse, fine, _EVEN_SHARE)


def visits_in(traces: Sequence[Trace], terrain: Terrain) -> Visits:
    locations, jumps = atoms_of(traces)
    cells = terrain.cells
    cell = np.searchsorted(cells.edges[1:-1], locations)
    sizes = jumps / cells.largest_small_jump(terrain.threshold)[cell]
    return Visits(locations, sizes, sum(len(trace.ends) for trace in traces), cells.edges[-1])
