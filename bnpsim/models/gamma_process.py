"""Kalbfleisch's gamma process."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.neutral.pieces import Knots
from bnpsim.models.neutral.prior import NeutralToTheRight, constant_knots, require_concentration
from bnpsim.truths.base import as_truth

# Under proportional hazards the last risk sets can weigh far less than one subject, and c must stay below them.
WEAK_C = 0.001


@dataclass(frozen=True)
class GammaProcess(NeutralToTheRight):
    """The increments of H = -log S are independent Gamma(c dL0, rate c).

    L0 is the cumulative hazard of `guess`, and the prior mean of H. `c` weighs like that many subjects at risk.
    """

    c: float = WEAK_C
    guess: Any = None

    beta_family = False

    def __post_init__(self) -> None:
        require_concentration("c", self.c)
        if self.guess is not None:
            as_truth("guess", self.guess)

    def concentration(self, times: Floats, levels: Floats) -> Floats:
        return np.full(len(times), float(self.c))

    def knots(self, top: float) -> Knots:
        return constant_knots(self.c, top)
