from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.callables import call_on_array
from bnpsim.errors import InputError
from bnpsim.truths.base import Truth, store_numbers
from bnpsim.truths.tabulation import IntegratedHazard


@dataclass(frozen=True)
class HazardFunction(Truth):
    """h(t) = function(t), for a function of one time or of an array of times.

    H is integrated adaptively. Jumps are found, and so is any peak at least 0.2% as wide as its distance from 0.
    Name the ends of a narrower one in `breaks`.
    """

    function: Callable[[Any], Any]
    breaks: Sequence[float] = ()
    _integral: IntegratedHazard = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"function must be a Python function of time, not {self.function!r}")
        store_numbers(self, "breaks", increasing=True)
        object.__setattr__(self, "_integral", IntegratedHazard(self.hazard, self.knots, panels_per_octave=40))

    @property
    def knots(self) -> Floats:
        return np.array(self.breaks)

    def hazard(self, t: Floats) -> Floats:
        times = np.array(t, dtype=float).ravel()
        with np.errstate(all="ignore"):
            rates = call_on_array(self.function, times)
        faulty = ~(np.isfinite(rates) & (rates >= 0)) & (times > 0)
        if faulty.any():
            raise InputError(
                f"the hazard must be finite and not negative, but is {rates[faulty][0]} at t = {times[faulty][0]:.6g}"
            )
        return rates.reshape(np.shape(t))

    def cumulative_hazard(self, t: Floats) -> Floats:
        return self._integral(np.asarray(t, dtype=float))
