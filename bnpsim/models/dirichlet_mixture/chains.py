"""Starting, checking and running the mixture's chains."""

import math

import numpy as np

from bnpsim.arrays import Flags, Floats, Ints
from bnpsim.errors import InputError
from bnpsim.mcmc import Progress
from bnpsim.models.dirichlet_mixture.condense import Observations, condense
from bnpsim.models.dirichlet_mixture.kernel import Kernel, locate, mixtures
from bnpsim.models.dirichlet_mixture.moves import Target
from bnpsim.models.dirichlet_mixture.sweep import advance, prior_draws
from bnpsim.numerics.streams import new_keys

MAX_NUMBERS = 60_000_000
# The stick is broken until the rest would hold this many of the observations.
_DUST = 1e-6
# The most that condensing may distort the log likelihood, as an sd over draws.
_TOLERANCE = 0.01
_WARM_UP = 100
_EVALUATIONS_BETWEEN_REPORTS = 30_000_000


class Chains:
    """Chains that carry on from where they stopped. A state has the atoms' weights and locations as its two rows."""

    def __init__(
        self,
        kernel: Kernel,
        x: Floats,
        event: Flags,
        n0: float,
        mu0: float,
        chains: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.kernel, self.progress, self.stream = kernel, progress, new_keys(rng, 1)
        self.dust, least = _DUST / len(x), min(1.5 / len(x), 0.03)
        self.moves = round((10 + 4 * len(x) ** (1 / 3)) * math.sqrt(max(1, n0)))
        exact, width = condense(x, event, 0), 1.25 * min(kernel.spread, 1.0)
        self.states = self._dispersed_starts(exact, n0, chains, rng)
        while True:
            self.observations = condense(x, event, width)
            _require_room(self.states.shape[-1] * len(self.observations.x), "the kernel is too rough for so many rows")
            points = locate(kernel, self.observations.x, self.observations.event)
            self.target = Target(kernel, points, self.observations.count.astype(float), n0, mu0, least)
            states, _ = self.run(_WARM_UP, 1, "warming up")
            if len(self.observations.x) == len(exact.x) or self._distortion(exact, states) < _TOLERANCE:
                break
            width /= 2

    def run(self, draws: int, thinning: int, task: str = "sampling") -> tuple[Floats, Ints]:
        """The next states, as (chain, draw, 2, atom), and their numbers of clusters."""
        kept = _room_for((len(self.states), draws), self.states.shape[-1])
        clusters = np.empty(kept.shape[:2], np.int64)
        batch = max(1, _EVALUATIONS_BETWEEN_REPORTS // (thinning * self.moves * len(self.target.counts)))
        for chain, state in enumerate(self.states):
            for first in range(0, draws, batch):
                self.progress(task, (chain + first / draws) / len(kept))
                rows = chain, slice(first, first + batch)
                advance(self.stream, self.target, state, self.moves, self.dust, thinning, kept[rows], clusters[rows])
        self.progress(task, 1.0)
        return _trim(kept), clusters

    def _dispersed_starts(self, exact: Observations, n0: float, chains: int, rng: np.random.Generator) -> Floats:
        """Each chain rounds the observations to its own grid, so that every one of them is near an atom."""
        starts = []
        for spacing in self.kernel.spread * np.geomspace(1, 2.5, chains):
            shift = rng.uniform(0, spacing)
            steps, cell = np.unique(np.round((exact.x - self.kernel.median - shift) / spacing), return_inverse=True)
            starts.append([np.bincount(cell, exact.count) / exact.count.sum(), shift + spacing * steps])
        states = _room_for((chains,), _capacity(n0, self.dust) + 2 * len(starts[0][0]))
        for state, start in zip(states, starts, strict=True):
            state[:, : len(start[0])] = start
        return states

    def _distortion(self, exact: Observations, states: Floats) -> float:
        """How much the error in the log likelihood varies over the later draws."""
        later = states[:, _WARM_UP // 2 :].reshape(-1, *states.shape[2:])
        errors = []
        for weights, locations in later[:: max(1, len(later) // 12), :, None]:
            values = []
            for x, event, count in (exact, self.observations):
                likelihoods = mixtures(self.kernel, locate(self.kernel, x, event), weights, locations)[0]
                values.append(count @ np.log(likelihoods + 1e-300))
            errors.append(values[0] - values[1])
        return float(np.std(errors))


def sample_prior(n0: float, mu0: float, chains: int, draws: int, rng: np.random.Generator) -> Floats:
    dust = _DUST / 1e6
    kept = _room_for((chains, draws), _capacity(n0, dust))
    prior_draws(new_keys(rng, 1), n0, mu0, dust, kept.reshape(-1, *kept.shape[2:]))
    return _trim(kept)


def _capacity(n0: float, dust: float) -> int:
    """The number of atoms heavier than the dust is close to Poisson. This is eight sd above its mean."""
    mean = n0 * -math.log(dust)
    return math.ceil(mean + 8 * math.sqrt(mean) + 20)


def _room_for(shape: tuple[int, ...], atoms: int) -> Floats:
    _require_room(
        math.prod(shape) * 2 * atoms, f"each draw has up to {atoms:,} atoms; lower n0, or ask for fewer draws"
    )
    return np.zeros((*shape, 2, atoms))


def _require_room(numbers: int, cause: str) -> None:
    if numbers > MAX_NUMBERS:
        raise InputError(f"this fit needs {numbers:,} numbers, and the limit is {MAX_NUMBERS:,}: {cause}")


def _trim(kept: Floats) -> Floats:
    return kept[..., : np.flatnonzero(kept[:, :, 0].any(axis=(0, 1)))[-1] + 1]
