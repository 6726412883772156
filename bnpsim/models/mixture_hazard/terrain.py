"""What the sampler needs to know of a kernel and the data, worked out once for all chains."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.measures import GeneralizedGamma
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.remainder import Cells
from bnpsim.models.mixture_hazard.state import State, Threshold
from bnpsim.models.mixture_hazard.subdivision import subdivide


def choose_threshold(least: float, most: float, exposure: Floats) -> Threshold:
    """A higher one leaves fewer large atoms to move, but a slower urn."""
    return Threshold(least, float((most - least) / np.sqrt(exposure.max() or 1.0)))


class Terrain(ABC):
    """Subclasses set the attributes."""

    measure: GeneralizedGamma
    events: int
    threshold: Threshold
    cells: Cells

    @abstractmethod
    def to_x(self, locations: Floats) -> Floats: ...

    @abstractmethod
    def new_likelihood(self) -> Likelihood:
        """For one chain, with an empty urn."""

    @abstractmethod
    def birth_quantiles(self) -> Floats: ...

    @abstractmethod
    def location_steps(self) -> Floats:
        """Equally likely sizes of a large atom's step, from the longest to the shortest."""

    @abstractmethod
    def strips_used(self) -> Ints:
        """For each cell, how many strips of the remainder's jumps to draw one by one."""

    @abstractmethod
    def pooling_floors(self) -> Floats:
        """For each cell, the jump below which a cluster may be stored as part of the dust."""

    @property
    def comb_period(self) -> float:
        """The width of the kernel's window, if it has a finite one, or 0."""
        return 0.0

    def layout(self) -> dict[str, np.ndarray]:
        """What else the paths need, to store with the draws."""
        return {}

    def sharpen(self, states: Sequence[State]) -> bool:
        """Make the likelihood more accurate if these states call for it, and say so: the chains then start again."""
        return False

    def gamma_table(self) -> tuple[Floats, Floats]:
        """Nodes between which gamma is linear, to about 1e-6."""
        nodes = self.cells.edges[:1]
        if callable(self.measure.gamma):
            span = np.linspace(self.cells.edges[0], self.cells.edges[-1], 2049)
            span[0] += 1e-9 * (span[1] - span[0])
            nodes = subdivide(span, lambda locations: self.measure.gamma_at(self.to_x(locations)), 2e-3)
        return nodes.copy(), np.array(self.measure.gamma_at(self.to_x(nodes)))

    def small_events(self) -> Floats:
        """For each cell, roughly how many events its small atoms explain."""
        cells = self.cells
        mean = cells.small_cumulant(1, self.measure.sigma, cells.largest_small_jump(self.threshold))
        return self.measure.mean_mass * mean * cells.exposure * np.diff(cells.edges)

    def prior_births(self) -> Floats:
        """For each cell, in proportion to the large atoms that the prior puts there."""
        cells = self.cells
        return cells.base_mass * cells.exposure**self.measure.sigma * (cells.exposure / cells.rate)
