"""A chain on `clusterings` that takes independent proposals from `guide_walk`, and holds each for some number of draws.

That number's mean is in proportion to the posterior weight over the proposal's density. The guide is approximate, but
this density is exact, so the chain has the exact posterior.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bnpsim.arrays import Floats, Ints
from bnpsim.mcmc import Convergence, Progress, run_until_converged
from bnpsim.models.mixture_hazard.clusterings import Clusterings, Weights, draw_jumps, tabulate_weights, weigh
from bnpsim.models.mixture_hazard.guide_plan import Planner
from bnpsim.models.mixture_hazard.guide_table import Guide
from bnpsim.models.mixture_hazard.guide_walk import propose
from bnpsim.models.mixture_hazard.remainder import Occupied, join_occupied
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.numerics.streams import new_keys

# Proposals that share less than this with the posterior are not trusted to reach all of it.
_LEAST_OVERLAP = 0.55
# A finer guide is worth its cost only if the error of a trial lies between these.
_CLOSE, _HOPELESS, _TRIAL_PROPOSALS = 0.7, 2.5, 150
# The ratio at this quantile of the trial earns one draw. A higher one wastes proposals, and a lower one repeats them.
_WORTH_A_DRAW = 0.8
_WARM_UP = 25  # draws
_PROPOSALS_AT_ONCE = 2100
_MOST_THINNING = 4


class _PoorGuideError(Exception):
    pass


def draw_guided(
    terrain: StepTerrain, draws: int, chains: int, rng: np.random.Generator, progress: Progress
) -> tuple[Occupied, Convergence] | None:
    """None if no guide serves this posterior.

    A chain lingers only on a proposal whose ratio of posterior to density is high, so that ratio is what is judged.
    """
    sampler, weights = None, tabulate_weights(terrain)
    for guide in Planner(terrain).guides():
        sampler = _Sampler(terrain, guide, weights, rng, progress)
        error = sampler.trial_error()
        if not _CLOSE < error < _HOPELESS:
            break
    if sampler is None or math.isinf(error):
        return None
    try:
        (occupied, _), convergence = run_until_converged(
            lambda length, thinning: sampler.draw(chains * length, thinning),
            lambda drawn: {"the importance ratio": drawn[1].reshape(chains, -1)},
            draws,
            chains,
            _MOST_THINNING,
        )
    except _PoorGuideError:
        return None
    return (occupied, convergence) if convergence.converged else None


@dataclass(frozen=True)
class _Sampler:
    terrain: StepTerrain
    guide: Guide
    weights: Weights
    rng: np.random.Generator
    progress: Progress

    @cached_property
    def _trial(self) -> Floats:
        return self._propose(_TRIAL_PROPOSALS)[2]

    def trial_error(self) -> float:
        """The sd of the log ratios of some proposals. Impossible ones add to it."""
        possible = self._trial[np.isfinite(self._trial)]
        return math.sqrt(possible.var() + 3 * math.log(len(self._trial) / len(possible))) if len(possible) else math.inf

    def _propose(self, count: int) -> tuple[Clusterings, Floats, Floats]:
        """Proposals, b(x) at their clusters, and the log of each one's posterior weight over its density."""
        clusterings, log_densities = propose(self.guide, self.terrain.last_locations, new_keys(self.rng, 1), count)
        rates = np.require(self.terrain.measure.gamma_at(clusterings.locations), float, ["C", "W", "O"])
        return clusterings, rates, weigh(self.weights, clusterings, rates) - log_densities

    def draw(self, draws: int, thinning: int) -> tuple[Occupied, Floats]:
        """And each draw's log ratio."""
        log_unit = np.quantile(self._trial[np.isfinite(self._trial)], _WORTH_A_DRAW) + math.log(thinning)
        parts, kept_ratios, seen, done = [], [], self._trial, -_WARM_UP
        while done < draws:
            needed = (draws - done + _WARM_UP) / np.exp(np.minimum(seen - log_unit, 2)).mean()
            clusterings, rates, log_ratios = self._propose(min(math.ceil(needed), _PROPOSALS_AT_ONCE))
            seen = np.append(seen, log_ratios)
            if not _overlap(seen) >= _LEAST_OVERLAP:
                raise _PoorGuideError
            held = _hold_in_turn(np.exp(log_ratios - log_unit), self.rng)
            kept, done = held[max(-done, 0) : draws - done], done + len(held)
            parts.append(self._with_jumps(clusterings, rates, kept))
            kept_ratios.append(log_ratios[kept])
            self.progress("sampling", min(max(done / draws, 0), 1))
        return join_occupied(parts), np.concatenate(kept_ratios)

    def _with_jumps(self, clusterings: Clusterings, rates: Floats, chosen: Ints) -> Occupied:
        counts = np.diff(clusterings.starts)[chosen]
        atoms = np.empty((2, counts.sum()))
        draw_jumps(clusterings, rates, self.weights.sigma, chosen, new_keys(self.rng, 1), atoms)
        return Occupied(counts, *atoms)


def _overlap(log_ratios: Floats) -> float:
    """One less the total variation between the proposals and the posterior."""
    return float(np.minimum(special.softmax(log_ratios), 1 / len(log_ratios)).sum())


def _hold_in_turn(mean_draws: Floats, rng: np.random.Generator) -> Ints:
    """The proposal held at each draw. Each mean is rounded up or down at random, which keeps it."""
    return np.repeat(np.arange(len(mean_draws)), (mean_draws + rng.random(len(mean_draws))).astype(np.int64))
