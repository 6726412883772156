"""What the sampler needs to know of a kernel and the data, worked out once for all chains."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.measures import GammaPrior, GeneralizedGamma
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.remainder import Cells
from bnpsim.models.mixture_hazard.state import Records, State, Threshold
from bnpsim.models.mixture_hazard.subdivision import subdivide


class Terrain(ABC):
    """Subclasses set the attributes."""

    measure: GeneralizedGamma
    events: int
    threshold: Threshold
    cells: Cells
    crowd: float  # the events that share a typical event's atoms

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
    def remainder_plan(self, threshold: Threshold) -> Records:
        """For the atoms below this threshold that explain no event."""

    @abstractmethod
    def pooling_floors(self) -> Floats:
        """For each cell, the jump below which a cluster may be stored as part of the dust."""

    @property
    def thin_exposure(self) -> float:
        """The exposure where only a few subjects are left."""
        return float(10 * self.cells.exposure.max() / (10 + self.events))

    @property
    def highest_threshold(self) -> float:
        """The most events that a small atom is expected to explain."""
        return float(self.threshold.least + self.threshold.slope * np.sqrt(self.cells.exposure.max()))

    @property
    def atoms_in_window(self) -> float:
        """Roughly, counting those that the data can see."""
        return (1 + self.crowd) ** (1 / 3)

    @property
    def learns_mass(self) -> bool:
        return isinstance(self.measure.mass, GammaPrior)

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

    def choose_threshold(self, least: float, most: float, boost: float, cells: Cells) -> Threshold:
        """A higher one leaves fewer large atoms to move, but a slower urn. A dense prior needs it raised."""
        threshold = Threshold(least, float((most - least) / np.sqrt(cells.exposure.max() or 1.0)), float(boost))
        while self.measure.mean_mass * cells.large_count(self.measure.sigma, threshold) > 10 + np.sqrt(self.events):
            threshold = threshold._replace(least=threshold.least + 0.5)
        return threshold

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

    @cached_property
    def expected_urn(self) -> float:
        return min(float(self.small_events().sum()), self.events)

    def prior_births(self) -> Floats:
        """For each cell, in proportion to the large atoms that the prior puts there."""
        cells = self.cells
        return (
            cells.base_mass
            * cells.rate**self.measure.sigma
            * np.minimum(1, (1 + self.threshold.boost) * cells.exposure / cells.rate)
        )
