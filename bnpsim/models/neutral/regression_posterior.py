"""Draws of the coefficients of proportional hazards, each with its own path of the baseline."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.models.neutral.cells import LARGEST_LOG_WEIGHT
from bnpsim.models.neutral.posterior import Update
from bnpsim.models.partial_likelihood import covariate_matrix
from bnpsim.posterior import Posterior, summarize


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalHazardsPosterior(Posterior):
    """Curves are the baseline's, which is the subject at the centre of the covariates, unless covariates are given."""

    @property
    def covariate_names(self) -> tuple[str, ...]:
        return self._layout.covariate_names

    @property
    def coefficients(self) -> xr.DataArray:
        """Log hazard ratios for one unit of each covariate, as (chain, draw, covariate)."""
        return self._labelled("coefficients", self.arrays["coefficients"].copy(), covariate=[*self.covariate_names])

    @property
    def hazard_ratios(self) -> xr.DataArray:
        coefficients = self.coefficients
        with np.errstate(over="ignore"):
            return coefficients.copy(data=np.exp(coefficients.values)).rename("hazard_ratios")

    def parameters(self) -> dict[str, xr.DataArray]:
        return {"coefficients": self.coefficients}

    def coefficient_summary(self, level: float = 0.95) -> pd.DataFrame:
        """As `summary`, with a `covariate` column in place of `time`, for `coefficient` and `hazard_ratio`."""
        draws = {"coefficient": self.coefficients, "hazard_ratio": self.hazard_ratios}
        with np.errstate(over="ignore"):
            tables = [summarize(name, part.values, self.covariate_names, level) for name, part in draws.items()]
        return pd.concat(tables, ignore_index=True).rename(columns={"time": "covariate"})

    def given(self, covariates: Any) -> Self:
        """The draws for one subject, whose covariates are in the data's own units."""
        return dataclasses.replace(self, arrays={**self.arrays, "subject": self._layout.encode(covariates)})

    @cached_property
    def _layout(self) -> SurvivalData:
        """The data, or for a prior a stand-in that names the covariates."""
        size = len(self.arrays["centre"])
        return SurvivalData([1.0], covariates=np.zeros((1, size))) if self.data is None else self.data

    @cached_property
    def _update(self) -> Update:
        return Update(self.model.baseline, self.data)

    def _cumulative_hazard(self, times: Floats) -> Floats:
        keys, centre = np.array(self.arrays["keys"]).ravel(), self.arrays["centre"]
        betas, update = self.arrays["coefficients"].reshape(len(keys), -1), self._update
        if self.data is None:
            paths = update.paths(keys, times, bounded=False)
        else:
            paths = update.weighted_paths(keys, times, betas, covariate_matrix(self.data) - centre)
        log_weight = betas @ (self.arrays.get("subject", centre) - centre)
        with np.errstate(over="ignore"):
            return paths * np.exp(np.clip(log_weight, -LARGEST_LOG_WEIGHT, LARGEST_LOG_WEIGHT))[:, None]
