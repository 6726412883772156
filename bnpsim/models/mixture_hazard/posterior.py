"""Draws of a mixture hazard."""

from copy import copy
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bnpsim.arrays import Floats
from bnpsim.errors import InputError
from bnpsim.kernels import StepKernel
from bnpsim.mcmc import Convergence
from bnpsim.measures import GammaPrior
from bnpsim.models.mixture_hazard.grid import Grid
from bnpsim.models.mixture_hazard.remainder import CELL, Draws
from bnpsim.models.mixture_hazard.smooth_paths import SmoothPaths
from bnpsim.models.mixture_hazard.state import Records
from bnpsim.models.mixture_hazard.step_paths import step_paths
from bnpsim.posterior import Posterior

_LARGEST_REMEMBERED = 2_000_000


class MixtureHazardPosterior(Posterior):
    """`arrays` holds the fields of `Draws`, the remainder's `plan`, and for a smooth kernel its `grid`."""

    has_density: ClassVar[bool] = True

    def path_second_moment(self, times: ArrayLike) -> xr.DataArray:
        """M(T) = (1/T) int_0^T h^2."""
        return self.curve("path_second_moment", times)

    def path_variance(self, times: ArrayLike) -> xr.DataArray:
        """V(T) = M(T) - (H(T) / T)^2."""
        return self.curve("path_variance", times)

    def path_functionals(self, times: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """H, M and V as plain (chain, draw, time) arrays, from one pass along each path."""
        second_moment = self.values("path_second_moment", times)
        return self.values("cumulative_hazard", times), second_moment, self.values("path_variance", times)

    def parameters(self) -> dict[str, xr.DataArray]:
        """The draws of `mass`, if it was learned."""
        if not isinstance(self.model.measure.mass, GammaPrior):
            return {}
        return {"mass": self._labelled("mass", self.arrays["mass"].reshape(self.chains, self.draws))}

    def with_verdict(self, convergence: Convergence, notes: tuple[str, ...]) -> Self:
        """A copy that keeps what judging the draws has worked out, since curves are usually asked for next."""
        judged = copy(self)
        judged.__dict__.update(convergence=convergence, notes=notes)
        return judged

    def _hazard(self, times: Floats) -> Floats:
        return self._path(0, times)

    def _cumulative_hazard(self, times: Floats) -> Floats:
        return self._path(1, times)

    def _path_second_moment(self, times: Floats) -> Floats:
        if times[0] == 0:
            raise InputError("path moments are averages over (0, T], so T must be positive")
        return self._path(2, times) / times

    def _path_variance(self, times: Floats) -> Floats:
        return np.maximum(self._path_second_moment(times) - (self._cumulative_hazard(times) / times) ** 2, 0)

    def _path(self, which: int, times: Floats) -> Floats:
        """h, H or int h^2. What was found for the last times is kept, since the others are usually asked for next."""
        key, memory = times.tobytes(), self._memory
        found = memory.get((which, key))
        if found is not None:
            return found.copy()
        kernel, measure = self.model.kernel, self.model.measure
        if isinstance(kernel, StepKernel):
            paths = dict(enumerate(step_paths(kernel, measure, self._plan, self._draws, times, squares=which == 2)))
        else:
            smooth = self._smooth_paths
            paths = {which: (smooth.hazard, smooth.cumulative_hazard, smooth.squared_hazard_integral)[which](times)}
        if paths[which].size > _LARGEST_REMEMBERED:
            return paths[which]
        if any(times_known != key for _, times_known in list(memory)):
            memory.clear()
        memory.update({(index, key): path for index, path in paths.items()})
        return paths[which].copy()

    @cached_property
    def _memory(self) -> dict[tuple[int, bytes], Floats]:
        return {}

    @cached_property
    def _plan(self) -> Records:
        return np.array(self.arrays["plan"]).reshape(-1).view(CELL)

    @cached_property
    def _draws(self) -> Draws:
        return Draws(*(np.require(self.arrays[name], requirements=["C", "W"]) for name in Draws._fields))

    @cached_property
    def _smooth_paths(self) -> SmoothPaths:
        kernel, (low, high, points) = self.model.kernel, self.arrays["grid"]
        grid = Grid(float(low), float(high), int(points), bool(kernel.log_spaced))
        return SmoothPaths(kernel, self.model.measure, self._plan, self._draws, grid)
