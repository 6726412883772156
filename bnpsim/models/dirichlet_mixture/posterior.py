"""Draws of a Dirichlet mixture: S(t) is the sum over atoms of weight * P(theta > t / tau)."""

import math
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from bnpsim.arrays import Floats
from bnpsim.errors import InputError
from bnpsim.models.dirichlet_mixture.kernel import locate, mixtures, tabulate
from bnpsim.posterior import Posterior

# Below this the table of the kernel may have run out, and the factor's own functions are used.
_FAR_TAIL = 1e-25


@dataclass(frozen=True, eq=False, repr=False)
class DirichletMixturePosterior(Posterior):
    """`arrays` has each draw's atoms as (chain, draw, atom): `weights`, padded with 0, and `locations`."""

    has_density = True

    @property
    def clusters(self) -> xr.DataArray:
        """The number of distinct values of tau among the subjects, as (chain, draw)."""
        if self.data is None:
            raise InputError("a prior has no subjects, so no clusters; see DirichletProcess.distinct_count_law")
        return self._labelled("clusters", self.arrays["clusters"].copy())

    def parameters(self) -> dict[str, xr.DataArray]:
        return {} if self.data is None else {"clusters": self.clusters}

    def _survival(self, times: Floats) -> Floats:
        return np.minimum(self._from_table(times, density=False), 1)

    def _density(self, times: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            density = self._from_table(times, density=True) / times
        if times[0] == 0:
            density[:, 0] = self._from_factor(0.0)[1]
        return density

    def _cumulative_hazard(self, times: Floats) -> Floats:
        survival = self._survival(times)
        values = 0.0 - np.log(np.maximum(survival, _FAR_TAIL))
        for column, far in self._far_tail(survival):
            values[far, column] = self._from_factor(times[column])[0][far]
        return values

    def _hazard(self, times: Floats) -> Floats:
        survival = self._survival(times)
        values = self._density(times) / np.maximum(survival, _FAR_TAIL)
        for column, far in self._far_tail(survival):
            values[far, column] = self._from_factor(times[column])[1][far]
        return values

    @staticmethod
    def _far_tail(survival: Floats) -> list[tuple[int, np.ndarray]]:
        far = survival < _FAR_TAIL
        return [(int(column), far[:, column]) for column in np.flatnonzero(far.any(axis=0))]

    def _atoms(self) -> tuple[Floats, Floats]:
        weights, locations = (
            np.require(self.arrays[name], float, ["C", "W"]).reshape(self.chains * self.draws, -1)
            for name in ("weights", "locations")
        )
        return weights, locations

    def _from_table(self, times: Floats, density: bool) -> Floats:
        kernel = tabulate(self.model.factor_distribution)
        with np.errstate(divide="ignore"):
            points = locate(kernel, np.log(times) - math.log(self.model.tau0), density)
        values = mixtures(kernel, points, *self._atoms())
        if not density and times[0] == 0:
            values[:, 0] = 1
        return values

    def _from_factor(self, time: float) -> tuple[Floats, Floats]:
        """H and h at one time, in logarithms throughout. Both are infinite where nobody can be alive."""
        (weights, locations), factor = self._atoms(), self.model.factor_distribution
        with np.errstate(all="ignore"):
            scales = self.model.tau0 * np.exp(np.maximum(locations, -600))
            logs = np.log(weights) - factor.cumulative_hazard(time / scales)
            log_survival = logsumexp(logs, axis=1)
            shares = np.exp(logs - log_survival[:, None])
            hazard = np.where(shares > 0, shares * factor.hazard(time / scales) / scales, 0).sum(axis=1)
        return -log_survival, np.where(log_survival > -np.inf, hazard, np.inf)
