"""The model's parameters, and the way from data to draws."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError
from bnpsim.kernels import Kernel, SmoothKernel, StepKernel, WeibullClock
from bnpsim.mcmc import FEWEST_JUDGED, Convergence, Progress, run_until_converged
from bnpsim.measures import GammaPrior, GeneralizedGamma
from bnpsim.models.base import Model
from bnpsim.models.mixture_hazard.default_measure import default_measure
from bnpsim.models.mixture_hazard.direct import draw_directly, plan_direct_draws
from bnpsim.models.mixture_hazard.guided import draw_guided
from bnpsim.models.mixture_hazard.posterior import MixtureHazardPosterior
from bnpsim.models.mixture_hazard.remainder import CELL, Occupied
from bnpsim.models.mixture_hazard.sampler import Sampler
from bnpsim.models.mixture_hazard.smooth_terrain import SmoothTerrain
from bnpsim.models.mixture_hazard.state import NO_THRESHOLD, Threshold
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.models.mixture_hazard.terrain import Terrain
from bnpsim.numerics.streams import new_keys

# With more than this many in each draw, the split sampler is quicker, since it pools them.
MAX_SMALL_CLUSTERS = 3000
MAX_THINNING = 64
# No round of sampling is longer, which is some ten minutes.
MAX_MOVES = 3_000_000_000
_MONITORED_QUANTILES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1.0)
# Chains on different combs may disagree at only a small share of the times.
_COMB_QUANTILES = tuple(np.linspace(0.04, 0.96, 32))


@dataclass(frozen=True)
class MixtureHazard(Model[MixtureHazardPosterior]):
    """h(t) = int k(t, x) mu(dx), for a kernel k and a generalized gamma measure mu.

    The default kernel follows a hazard of any shape. The default measure is a weak gamma measure.
    """

    kernel: Kernel = WeibullClock()  # noqa: RUF009 (immutable)
    measure: GeneralizedGamma | None = None

    posterior_class: ClassVar[type[MixtureHazardPosterior]] = MixtureHazardPosterior
    uses_entry: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, StepKernel | SmoothKernel):
            raise InputError(
                f"kernel must be one of bnpsim.kernels, or a SmoothKernel of your own, not {self.kernel!r}"
            )
        if not isinstance(self.measure, GeneralizedGamma | None):
            raise InputError(f"measure must be a GeneralizedGamma, not {self.measure!r}")

    def with_defaults(self, data: SurvivalData | None) -> Self:
        kernel = self.kernel.with_defaults(data)
        return replace(self, kernel=kernel, measure=self.measure or default_measure(kernel, data))

    def _fit(
        self, data: SurvivalData, draws: int, chains: int, rng: np.random.Generator, progress: Progress
    ) -> MixtureHazardPosterior:
        terrain = self._terrain(data)
        drawn = _draw_occupied(terrain, draws, chains, rng, progress)
        if drawn is None:
            return self._run_chains(terrain, data, draws, chains, rng, progress)
        occupied, convergence = drawn
        arrays = _remainder_arrays(terrain, NO_THRESHOLD) | occupied.as_arrays(terrain.measure.mean_mass)
        arrays["keys"] = new_keys(rng, chains * draws)
        return MixtureHazardPosterior(self, data, chains, draws, arrays, convergence, self._notes(data))

    def _run_chains(
        self,
        terrain: Terrain,
        data: SurvivalData,
        draws: int,
        chains: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> MixtureHazardPosterior:
        sampler, fixed = Sampler(terrain, chains, rng, progress), _remainder_arrays(terrain, terrain.threshold)

        # Part of a round that fails is wasted.
        iterations = max(chains * draws, sampler.usual_iterations)
        least_thinning = math.ceil(iterations / max(chains * draws, FEWEST_JUDGED))

        def run(length: int, thinning: int) -> MixtureHazardPosterior:
            arrays = {
                **fixed,
                **sampler.draw(length, thinning * least_thinning),
                "keys": new_keys(rng, chains * length),
            }
            return MixtureHazardPosterior(self, data, chains, length, arrays)

        times = self._monitored_times(data, _COMB_QUANTILES if sampler.has_stiff_comb else ())
        most_thinning = min(MAX_THINNING, MAX_MOVES // (sampler.moves_per_iteration * iterations))
        posterior, convergence = run_until_converged(run, lambda p: _monitor(p, times), draws, chains, most_thinning)
        return posterior.with_verdict(convergence, self._notes(data))

    def _sample_prior(self, draws: int, chains: int, rng: np.random.Generator) -> MixtureHazardPosterior:
        assert self.measure is not None
        total, mass = chains * draws, self.measure.mass
        arrays = {
            "keys": new_keys(rng, total),
            "mass": rng.gamma(mass.shape, 1 / mass.rate, total)
            if isinstance(mass, GammaPrior)
            else np.full(total, 1.0 * mass),
            "locations": np.empty(0),
            "jumps": np.empty(0),
            "starts": np.zeros(total + 1, np.int64),
            "pooled": np.empty((total, 0)),
            "plan": np.empty((0, CELL.itemsize // 8)),
        }
        if isinstance(self.kernel, SmoothKernel):
            terrain = SmoothTerrain(self.kernel, self.measure, None)
            arrays |= _remainder_arrays(terrain, terrain.threshold)
        return MixtureHazardPosterior(self, None, chains, draws, arrays)

    def _terrain(self, data: SurvivalData) -> Terrain:
        assert self.measure is not None
        if isinstance(self.kernel, SmoothKernel):
            return SmoothTerrain(self.kernel, self.measure, data)
        assert isinstance(self.kernel, StepKernel)
        name, silent_at_start = (
            type(self.kernel).__name__,
            self.kernel.window.lead + self.kernel.clock(np.zeros(())) == 0,
        )
        impossible = ((data.time == 0) & silent_at_start) | (self.kernel.clock_rate(data.time) == 0)
        data.refuse_rows(
            data.event & impossible, f"under {name} the hazard starts at 0, so an event there has no likelihood"
        )
        return StepTerrain(self.kernel, self.measure, data)

    def _monitored_times(self, data: SurvivalData, more_quantiles: tuple[float, ...]) -> Floats:
        # A quantile of sorted values is quicker to find.
        times = np.sort(data.time[data.event] if data.event.any() else data.time)
        quantiles = np.append(np.quantile(times, _MONITORED_QUANTILES + more_quantiles), data.time.max())
        return np.unique(quantiles[quantiles > 0]) if quantiles.any() else np.ones(1)

    def _notes(self, data: SurvivalData) -> tuple[str, ...]:
        if isinstance(self.kernel, WeibullClock) and self.kernel.origin:
            return (f"Curves are for a subject who is alive at time {self.kernel.origin:g}, the kernel's origin.",)
        if data.entry is not None and (first := data.entry.min()) > 0:
            return (
                f"Nobody is at risk before time {first:g}, so the prior sets the hazard until then. "
                "Divide by survival at that time to compare with Kaplan-Meier.",
            )
        return ()


def _draw_occupied(
    terrain: Terrain, draws: int, chains: int, rng: np.random.Generator, progress: Progress
) -> tuple[Occupied, Convergence | None] | None:
    """By one of the two quick samplers for windows that never close. None if this takes the split sampler."""
    if not isinstance(terrain, StepTerrain) or terrain.comb_period or terrain.learns_mass:
        return None
    if not terrain.events or terrain.expected_urn > MAX_SMALL_CLUSTERS:
        return None
    if direct := plan_direct_draws(terrain):
        return draw_directly(direct, chains * draws, rng, progress), None
    return draw_guided(terrain, draws, chains, rng, progress)


def _remainder_arrays(terrain: Terrain, threshold: Threshold) -> dict[str, np.ndarray]:
    plan = terrain.remainder_plan(threshold)
    return {"plan": plan.view(float).reshape(len(plan), -1), **terrain.layout()}


def _monitor(posterior: MixtureHazardPosterior, times: Floats) -> dict[str, Floats]:
    monitored = {name: draws.to_numpy() for name, draws in posterior.parameters().items()}
    urn_size = posterior.arrays["urn_size"].reshape(posterior.chains, -1)
    assert posterior.data is not None
    # The urn can drift while h hides it. It is judged wherever its size varies enough to matter.
    if urn_size.std() > 1 + 0.01 * posterior.data.event.sum():
        monitored["the urn's size"] = urn_size
    for quantity in ("hazard", "cumulative_hazard"):
        values = posterior.values(quantity, times)
        monitored |= {f"{quantity} at {time:g}": values[..., index] for index, time in enumerate(times)}
    return monitored
