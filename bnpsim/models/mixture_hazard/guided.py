"""A Metropolis-Hastings chain on `clusterings` that proposes a whole new one at each step, from `guide_walk`.

The guide is approximate, but the density of its proposals is exact, so the chain has the exact posterior.
"""

import math
from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.mcmc import Convergence, Progress, run_until_converged
from bnpsim.models.mixture_hazard.clusterings import Clusterings, Weights, draw_jumps, tabulate_weights, weigh
from bnpsim.models.mixture_hazard.guide_plan import Planner
from bnpsim.models.mixture_hazard.guide_table import Guide
from bnpsim.models.mixture_hazard.guide_walk import propose
from bnpsim.models.mixture_hazard.remainder import Occupied, join_occupied
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.numerics.jit import compiled
from bnpsim.numerics.streams import new_keys

# A guide that is refused more often than this is too far from the posterior to be trusted to reach all of it.
_LEAST_ACCEPTED = 0.4
# A finer guide is worth its cost only if the error of a trial lies between these.
_CLOSE, _HOPELESS, _TRIAL_STEPS = 0.7, 2.5, 150
_WARM_UP = 25  # steps
_STEPS_AT_ONCE = 2100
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
        if not _CLOSE < sampler.trial_error() < _HOPELESS:
            break
    if sampler is None:
        return None
    try:
        (occupied, _), convergence = run_until_converged(
            lambda length, thinning: sampler.draw(chains * length, thinning),
            lambda drawn: {"the acceptance ratio": drawn[1].reshape(chains, -1)},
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

    def trial_error(self) -> float:
        """The sd of the log ratios of some proposals. Impossible ones add to it."""
        log_ratios = self._propose(_TRIAL_STEPS)[2]
        possible = log_ratios[np.isfinite(log_ratios)]
        return math.sqrt(possible.var() + 3 * math.log(_TRIAL_STEPS / len(possible))) if len(possible) else math.inf

    def _propose(self, count: int) -> tuple[Clusterings, Floats, Floats]:
        """Proposals, b(x) at their clusters, and the log of each one's posterior weight over its density."""
        clusterings, log_densities = propose(self.guide, self.terrain.last_locations, new_keys(self.rng, 1), count)
        rates = np.require(self.terrain.measure.gamma_at(clusterings.locations), float, ["C", "W", "O"])
        return clusterings, rates, weigh(self.weights, clusterings, rates) - log_densities

    def draw(self, draws: int, thinning: int) -> tuple[Occupied, Floats]:
        """And each draw's log ratio. They come in runs that start afresh, since an accepted step forgets the past."""
        runs = min(draws, math.ceil(draws * thinning / _STEPS_AT_ONCE))
        parts, log_ratios = [], []
        for run, length in enumerate(np.diff(np.linspace(0, draws, runs + 1, dtype=int))):
            part, ratios = self._run(length, thinning)
            parts.append(part)
            log_ratios.append(ratios)
            self.progress("sampling", (run + 1) / runs)
        return join_occupied(parts), np.concatenate(log_ratios)

    def _run(self, draws: int, thinning: int) -> tuple[Occupied, Floats]:
        steps = _WARM_UP + draws * thinning
        clusterings, rates, log_ratios = self._propose(steps)
        held = _accept_in_turn(log_ratios, self.rng.standard_exponential(steps))
        if np.mean(held == np.arange(steps)) < _LEAST_ACCEPTED or held[_WARM_UP] < 0:
            raise _PoorGuideError
        kept = held[_WARM_UP + thinning - 1 :: thinning].copy()
        counts = np.diff(clusterings.starts)[kept]
        atoms = np.empty((2, counts.sum()))
        draw_jumps(clusterings, rates, self.weights.sigma, kept, new_keys(self.rng, 1), atoms)
        return Occupied(counts, *atoms), log_ratios[kept]


@compiled
def _accept_in_turn(log_ratios: Floats, exponentials: Floats) -> Ints:
    """The proposal that the chain holds after each step, or -1 until one is possible."""
    held, last, current = np.empty(len(log_ratios), np.int64), -1, -np.inf
    for step in range(len(log_ratios)):
        if log_ratios[step] + exponentials[step] > current:
            last, current = step, log_ratios[step]
        held[step] = last
    return held
