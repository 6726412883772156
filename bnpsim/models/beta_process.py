"""Hjort's beta process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.callables import call_on_array
from bnpsim.errors import InputError
from bnpsim.models.neutral.guess import as_guess
from bnpsim.models.neutral.pieces import SMALLEST_CONCENTRATION, Knots, tabulate
from bnpsim.models.neutral.prior import (
    DEFAULT_CONCENTRATION,
    MAX_CONCENTRATION,
    NeutralToTheRight,
    constant_knots,
    require_concentration,
)
from bnpsim.truths.base import as_truth


@dataclass(frozen=True)
class BetaProcess(NeutralToTheRight):
    """The increments of the integrated hazard are independent, and in the limit Beta(c dL0, c (1 - dL0)).

    `guess`, continuous or discrete, has the integrated hazard L0, and is the prior mean of the distribution.
    `c` is a number or a function of t, and weighs like that many subjects at risk at t.
    """

    c: float | Callable[[Any], Any] = DEFAULT_CONCENTRATION
    guess: Any = None

    def __post_init__(self) -> None:
        if not callable(self.c):
            require_concentration("c", self.c)
        if self.guess is not None:
            as_guess(self.guess)

    def concentration(self, times: Floats, levels: Floats) -> Floats:
        if not callable(self.c):
            return np.full(len(times), float(self.c))
        with np.errstate(all="ignore"):
            values = call_on_array(self.c, times)
        if not np.all(values >= 0):
            wrong = np.argmin(values >= 0)
            raise InputError(f"c must be positive at every time, but c({times[wrong]:g}) is {values[wrong]:g}")
        return np.clip(values, SMALLEST_CONCENTRATION, MAX_CONCENTRATION)

    def knots(self, top: float) -> Knots:
        if not callable(self.c):
            return constant_knots(self.c, top)
        guess = as_truth("guess", self.guess)

        def log_c(levels: Floats) -> Floats:
            with np.errstate(over="ignore"):
                times = np.minimum(guess.inverse_cumulative_hazard(levels), np.finfo(float).max)
            return np.log(self.concentration(times, levels))

        return tabulate(log_c, top)
