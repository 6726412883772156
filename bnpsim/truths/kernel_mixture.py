from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.errors import InputError
from bnpsim.truths.base import Truth, store_numbers, store_steps
from bnpsim.truths.tabulation import RELATIVE_ERROR, IntegratedHazard, resolve

# Wide enough for any unit of time, and for the exponential kernel's base measure, whose tail is like x^(-1/2).
_EDGES = 4.0 ** np.arange(-56, 66)
_TIMES_AT_ONCE = 512


@dataclass(frozen=True)
class KernelMixture(Truth):
    """h(t) = int k(t, x) mu0(dx), the form that the consistency theorem assumes.

    mu0 is the kernel's base measure times a step function (`levels`, changing at `breaks`), plus atoms of size
    `weights` at `locations`.
    """

    kernel: Any
    levels: Sequence[float] = (1.0,)
    breaks: Sequence[float] = ()
    locations: Sequence[float] = ()
    weights: Sequence[float] = ()
    _integral: IntegratedHazard = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not all(hasattr(self.kernel, method) for method in ("value", "integral", "base_density")):
            raise InputError(f"kernel must be one of bnpsim.kernels or a subclass, not {self.kernel!r}")
        store_steps(self)
        if len(store_numbers(self, "locations", increasing=True)) != len(store_numbers(self, "weights")):
            raise InputError("locations and weights must be equally long")
        object.__setattr__(self, "_integral", IntegratedHazard(self.hazard, self.knots, panels_per_octave=1))

    @property
    def knots(self) -> Floats:
        reach = getattr(self.kernel, "tau", 0.0)
        knots = np.add.outer([0, *self.breaks, *self.locations], [-reach, reach])
        return np.unique(knots[knots > 0])

    def hazard(self, t: Floats) -> Floats:
        times = np.ravel(t).astype(float)
        pieces = np.array_split(times, len(times) // _TIMES_AT_ONCE + 1)
        return np.concatenate([self._mix(piece) for piece in pieces]).reshape(np.shape(t))

    def _mix(self, times: Floats) -> Floats:
        atoms = (self.kernel.value(times[:, None], np.array(self.locations)) * self.weights).sum(axis=1)
        if not len(times):
            return atoms

        def integrand(row: Ints, x: Floats) -> Floats:
            level = np.array(self.levels)[np.searchsorted(self.breaks, x)]
            return self.kernel.value(times[row], x) * self.kernel.base_density(x) * level

        # A kernel may be 0 except very near x = t, so that is always an edge.
        shared = np.tile(np.append(_EDGES, self.breaks), (len(times), 1))
        edges = np.sort(np.column_stack([shared, np.maximum(times, _EDGES[0])]), axis=1)
        panels = resolve(integrand, edges, RELATIVE_ERROR / 1000)
        return atoms + np.bincount(panels.owner, panels.integrals, len(times))

    def cumulative_hazard(self, t: Floats) -> Floats:
        return self._integral(np.asarray(t, dtype=float))
