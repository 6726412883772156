"""Draws of a lifetime distribution, from a posterior or a prior."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bnpsim import functionals, pointwise
from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError, require_probability
from bnpsim.mcmc import Convergence
from bnpsim.numerics.diagnostics import ess_and_r_hat

MAX_VALUES = 500_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(ABC):
    """Each draw is one whole distribution: all its curves agree, at any times and in any calls.

    The draws are a function of `model`, `data` (None for a prior) and the numeric `arrays` alone, which is
    what lets them be stored. `convergence` is None for independent draws. `notes` are for the user to read.
    """

    model: Any
    data: SurvivalData | None
    chains: int
    draws: int
    arrays: Mapping[str, np.ndarray]
    convergence: Convergence | None = None
    notes: tuple[str, ...] = ()

    has_density: ClassVar[bool] = False

    @abstractmethod
    def _cumulative_hazard(self, times: Floats) -> Floats:
        """-log S as (chain * draw, time), for distinct increasing times."""

    def _hazard(self, times: Floats) -> Floats:
        raise InputError(
            f"{type(self.model).__name__} draws are step functions, so they have no hazard rate or density; "
            "ask for survival or cumulative_hazard, or fit a mixture hazard"
        )

    def _survival(self, times: Floats) -> Floats:
        return np.exp(-self._cumulative_hazard(times))

    def _density(self, times: Floats) -> Floats:
        return self._hazard(times) * self._survival(times)

    @property
    def converged(self) -> bool:
        return self.convergence is None or self.convergence.converged

    def given(self, covariates: Any) -> Posterior:
        """The draws for one subject with these covariates."""
        raise InputError(f"{type(self.model).__name__} has no covariates")

    def survival(self, times: ArrayLike, covariates: Any = None) -> xr.DataArray:
        """S(t) = P(lifetime > t), as (chain, draw, time)."""
        return self.curve("survival", times, covariates)

    def cumulative_hazard(self, times: ArrayLike, covariates: Any = None) -> xr.DataArray:
        """H(t) = -log S(t)."""
        return self.curve("cumulative_hazard", times, covariates)

    def hazard(self, times: ArrayLike, covariates: Any = None) -> xr.DataArray:
        return self.curve("hazard", times, covariates)

    def density(self, times: ArrayLike, covariates: Any = None) -> xr.DataArray:
        return self.curve("density", times, covariates)

    def curve(self, quantity: str, times: ArrayLike, covariates: Any = None) -> xr.DataArray:
        """`values`, labelled."""
        source = self if covariates is None else self.given(covariates)
        values = source.values(quantity, times)
        labelled = _curve_labels(self.chains, self.draws, as_times(times).tobytes()).copy(deep=False, data=values)
        labelled.name = quantity
        return labelled

    def values(self, quantity: str, times: ArrayLike) -> Floats:
        """The draws of the curve that a method is named for, as a plain (chain, draw, time) array."""
        if not (hasattr(self, quantity) and hasattr(self, f"_{quantity}")):
            raise InputError(f"{type(self.model).__name__} has no quantity {quantity!r}")
        asked = as_times(times)
        if self.chains * self.draws * len(asked) > MAX_VALUES:
            raise InputError(f"{len(asked):,} times for every draw pass the limit of {MAX_VALUES:,} values")
        distinct, position = np.unique(asked, return_inverse=True)
        values = getattr(self, f"_{quantity}")(distinct).reshape(self.chains, self.draws, len(distinct))
        return values if np.array_equal(distinct, asked) else values[..., position]

    def summary(self, times: ArrayLike, quantities: Sequence[str] | None = None, level: float = 0.95) -> pd.DataFrame:
        """Mean, sd, pointwise equal-tailed interval and diagnostics of each quantity at each time."""
        if quantities is None:
            quantities = [
                "survival",
                "cumulative_hazard",
                *(["hazard", "density"] if self.has_density else []),
            ]
        tables = [summarize(name, self.values(name, times), as_times(times), level) for name in quantities]
        return pd.concat(tables, ignore_index=True)

    def restricted_mean(self, horizon: float, covariates: Any = None, start: float = 0.0) -> xr.DataArray:
        """E[min(T, horizon) | T > start], as (chain, draw)."""
        source = self if covariates is None else self.given(covariates)
        return self._labelled("restricted_mean", functionals.restricted_mean(source, horizon, start))

    def quantile(self, p: float, covariates: Any = None, start: float = 0.0) -> xr.DataArray:
        """The time by which a share p of those alive at `start` have had the event; infinite if far past the data."""
        source = self if covariates is None else self.given(covariates)
        return self._labelled("quantile", functionals.quantile(source, p, start))

    def median(self, covariates: Any = None, start: float = 0.0) -> xr.DataArray:
        return self.quantile(0.5, covariates, start).rename("median")

    def log_likelihood(self, data: SurvivalData | None = None) -> xr.DataArray:
        """Of each subject in the fitted data, or in `data`, as (chain, draw, subject)."""
        data = self.data if data is None else data
        if data is None:
            raise InputError("a prior has no data, and so no log likelihood of its own")
        return self._labelled("log_likelihood", pointwise.log_likelihood(self, data))

    def parameters(self) -> dict[str, xr.DataArray]:
        """The model's finite-dimensional unknowns, such as coefficients or a learned mass."""
        return {}

    def _labelled(self, name: str, values: np.ndarray, **more: Sequence[str]) -> xr.DataArray:
        """A third axis is for subjects, unless `more` names and labels it."""
        labels: dict[str, Any] = {"chain": np.arange(self.chains), "draw": np.arange(self.draws), **more}
        return xr.DataArray(values, labels, (*labels, "subject")[: values.ndim], name=name)

    # The next three live in modules that build on this one, and change no draw.
    def loo(self) -> Any:
        """ArviZ's Pareto-smoothed leave-one-out. Of two fits to the same data, the higher `elpd` predicts better."""
        return import_module("bnpsim.inference_data").loo(self)

    def to_datatree(self, times: ArrayLike | None = None, log_likelihood: bool | None = None) -> xr.DataTree:
        """For ArviZ: parameters, curves at `times`, the data, and by default the log likelihood if it is small."""
        return import_module("bnpsim.inference_data").to_datatree(self, times, log_likelihood)

    def save(self, path: str | Path, times: ArrayLike | None = None, overwrite: bool = False) -> Path:
        """Write a netCDF file that `bnpsim.load` reopens, and in which ArviZ finds `to_datatree(times)`."""
        return import_module("bnpsim.storage").save(self, path, times, overwrite)

    def __repr__(self) -> str:
        kind = "prior" if self.data is None else "posterior"
        state = self.convergence or "independent draws"
        return "\n".join([f"<{kind} of {self.model!r}: {self.chains} x {self.draws}, {state}>", *self.notes])


@lru_cache(maxsize=8)
def _curve_labels(chains: int, draws: int, times: bytes) -> xr.DataArray:
    """Labelling is much of the cost of a small posterior's curve, and a simulation asks for the same times often."""
    coordinates = {"chain": pd.RangeIndex(chains), "draw": pd.RangeIndex(draws), "time": pd.Index(np.frombuffer(times))}
    shape = [len(index) for index in coordinates.values()]
    return xr.DataArray(np.broadcast_to(0.0, shape), coordinates, tuple(coordinates))


def as_times(times: ArrayLike) -> Floats:
    try:
        array = np.atleast_1d(np.asarray(times, dtype=float))
    except TypeError, ValueError:
        raise InputError(f"times must be numbers, not {times!r}") from None
    if array.ndim != 1 or not array.size or not np.all(np.isfinite(array) & (array >= 0)):
        raise InputError("times must be a list of one or more finite, non-negative numbers")
    return array


def summarize(quantity: str, values: Floats, times: ArrayLike, level: float = 0.95) -> pd.DataFrame:
    """Rows of a summary table for draws of shape (chain, draw, time)."""
    require_probability("level", level)
    pooled = values.reshape(-1, values.shape[-1])
    lower, upper = functionals.equal_tails(pooled, level)
    ess, r_hat = ess_and_r_hat(values)
    with np.errstate(invalid="ignore"):
        moments = {"mean": pooled.mean(axis=0), "sd": pooled.std(axis=0, ddof=min(1, len(pooled) - 1))}
    interval = {"lower": lower, "upper": upper, "ess": ess, "r_hat": r_hat}
    return pd.DataFrame({"quantity": quantity, "time": times, **moments, **interval})
