from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from bnpsim.arrays import Floats
from bnpsim.errors import InputError
from bnpsim.truths.base import Truth, as_truth, store_numbers


@dataclass(frozen=True)
class ScaleMixture(Truth):
    """A lifetime is `factor` times the scale of the subject's unobserved group. `weights` are the groups' sizes."""

    factor: Truth
    scales: Sequence[float]
    weights: Sequence[float]

    def __post_init__(self) -> None:
        object.__setattr__(self, "factor", as_truth("factor", self.factor))
        scales, weights = store_numbers(self, "scales"), store_numbers(self, "weights")
        if not len(scales) or len(scales) != len(weights) or not (scales.all() and weights.all()):
            raise InputError("scales and weights must be equally long lists of positive numbers")

    @property
    def shares(self) -> Floats:
        return np.divide(self.weights, sum(self.weights))

    @property
    def knots(self) -> Floats:
        return np.unique(np.outer(self.factor.knots, self.scales))

    def group_hazards(self, t: Floats) -> Floats:
        """The hazard of each group, along a new last axis."""
        return self.factor.hazard(np.divide.outer(t, self.scales)) / np.array(self.scales)

    def hazard(self, t: Floats) -> Floats:
        spent = self.factor.cumulative_hazard(np.divide.outer(t, self.scales))
        survivors = softmax(np.log(self.shares) - spent, axis=-1)
        return (survivors * self.group_hazards(t)).sum(axis=-1)

    def cumulative_hazard(self, t: Floats) -> Floats:
        spent = self.factor.cumulative_hazard(np.divide.outer(t, self.scales))
        dead = -(self.shares * np.expm1(-spent)).sum(axis=-1)
        return np.where(dead < 0.5, -np.log1p(-np.minimum(dead, 0.5)), -logsumexp(-spent, b=self.shares, axis=-1))
