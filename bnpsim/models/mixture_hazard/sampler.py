"""Several chains of the split sampler: dispersed starts, warm-up, and tuning that stops before the first draw."""

import math

import numpy as np

from bnpsim.errors import InputError
from bnpsim.mcmc import Progress
from bnpsim.measures import GammaPrior
from bnpsim.models.mixture_hazard.chain import Effort, Trace, run_chain, start_chain
from bnpsim.models.mixture_hazard.large_atoms import (
    ALONE,
    BIRTH,
    DEATH,
    ONE_FIXED,
    ONE_MOVING,
    RESIZE,
    SHIFT,
    SHIFT_AND_RESIZE,
    TWO_FIXED,
    Proposals,
)
from bnpsim.models.mixture_hazard.smooth_terrain import SmoothTerrain
from bnpsim.models.mixture_hazard.state import Target, empty_state
from bnpsim.models.mixture_hazard.terrain import Terrain
from bnpsim.numerics.streams import new_keys

MAX_LARGE_ATOMS = 200_000
TUNE = {
    "step_births": {ALONE: 1, ONE_FIXED: 1, ONE_MOVING: 2, TWO_FIXED: 3},
    "step": {
        (SHIFT, ALONE): 3,
        (SHIFT, TWO_FIXED): 6,
        (SHIFT, ONE_MOVING): 2,
        (RESIZE, ALONE): 1,
        (RESIZE, ONE_FIXED): 3,
        (RESIZE, TWO_FIXED): 2,
    },
    "smooth_births": {ALONE: 1, ONE_MOVING: 2, TWO_FIXED: 1},
    "smooth": {
        (SHIFT_AND_RESIZE, ALONE): 5,
        (SHIFT_AND_RESIZE, ONE_MOVING): 8,
        (SHIFT_AND_RESIZE, TWO_FIXED): 3,
        (RESIZE, ALONE): 1,
    },
    "bar": 1.5,
    "k": 2.5,
    "kp": 0.33,
    "urn": 0.5, "urn0": 0.1,
    "att": 1.0,
    "jl": 1.5,
    "jp": 0.4,
    "regroup": 0.15,
    "span": 1.0,
}
_WARM_UP_STAGES = (10, 20, 40)
_POOL_ABOVE = 300
_MOVES_BETWEEN_REPORTS = 3_000_000


class Sampler:
    def __init__(self, terrain: Terrain, chains: int, rng: np.random.Generator, progress: Progress) -> None:
        self._terrain, self._chains, self._rng, self._progress = terrain, chains, rng, progress
        measure, cells = terrain.measure, terrain.cells
        sigma, unoccupied = float(measure.sigma), cells.large_count(measure.sigma, terrain.threshold)
        if measure.mean_mass * unoccupied > MAX_LARGE_ATOMS:
            raise InputError(
                f"this prior puts about {measure.mean_mass * unoccupied:,.0f} influential atoms among the data, past the "
                f"limit of {MAX_LARGE_ATOMS:,}; lower mass, or measure time in a larger unit"
            )
        self._room = terrain.events + int(100 * measure.mean_mass * unoccupied) + 10_000
        mass_law = (0.0, 0.0)
        if isinstance(measure.mass, GammaPrior):
            mass_law = (float(measure.mass.shape), measure.mass.rate + cells.laplace_exponent(sigma) + unoccupied)
        self._target = Target(
            sigma, terrain.threshold, terrain.events, math.lgamma(1 - sigma), *terrain.gamma_table(), *mass_law
        )
        self._expected_urn = min(float(terrain.small_events().sum()), terrain.events)
        self._pooling_floors = terrain.pooling_floors() if self._expected_urn > _POOL_ABOVE else np.empty(0)
        self._birth_quantiles, self._location_steps = terrain.birth_quantiles(), terrain.location_steps()
        self._start()

    def _start(self) -> None:
        """Chains begin with anything from one atom to several times the number that the data call for."""
        events, mass = self._terrain.events, self._terrain.measure.mean_mass
        self._likelihoods = [self._terrain.new_likelihood() for _ in range(self._chains)]
        self._states = [empty_state(new_keys(self._rng, 1), events, self._room, mass) for _ in range(self._chains)]
        runs = np.geomspace(1, 3 * (1 + events) ** (1 / 3), self._chains)
        for likelihood, state, count in zip(self._likelihoods, self._states, runs, strict=True):
            if not start_chain(self._target, likelihood, state, float(events / count)):
                raise InputError("the kernel is 0 at some event time for every location in its support")
        self._tune(warming_up=True)
        for stage, iterations in enumerate(_WARM_UP_STAGES, 1):
            self._advance(iterations, 1, "warming up")
            self._tune(warming_up=stage < len(_WARM_UP_STAGES))
        if self._terrain.sharpen(self._states):
            self._start()

    def _tune(self, warming_up: bool) -> None:
        events, sigma = self._terrain.events, self._target.sigma
        threshold = float(self._terrain.threshold.least + self._terrain.threshold.slope * np.sqrt(self._terrain.cells.exposure.max()))
        atoms = np.concatenate([state.atoms[: state.tally["atoms"][0]] for state in self._states])
        sizes = np.append(atoms["jump"] * atoms["size_per_jump"], 1.0)
        count = len(sizes) / self._chains + 1
        typical_size = float(sizes @ sizes / sizes.sum())
        typical_events = typical_size * threshold / 2
        full_attention = max(1.0, TUNE["att"] * typical_size * sigma)
        deaths_per_birth = round(1 / np.minimum(1, np.sqrt(sizes / full_attention)).mean())
        family = "smooth" if isinstance(self._terrain, SmoothTerrain) else "step"
        shares = {recipe: share * deaths_per_birth for recipe, share in TUNE[family].items()}
        for helping, share in TUNE[family + "_births"].items():
            shares |= {(BIRTH, helping): share, (DEATH, helping): share * deaths_per_birth}
        largest = max(TUNE["span"] * sizes.max(), 10.0, warming_up * events / threshold)
        self._proposals = Proposals(
            recipes=np.repeat(list(shares), list(shares.values()), axis=0),
            deaths_per_birth=float(deaths_per_birth),
            birth_quantiles=self._birth_quantiles,
            largest_birth=float(largest),
            log_size_span=math.log(largest),
            full_attention=full_attention,
            location_steps=np.geomspace(*self._location_steps, 32),
            jump_steps=np.geomspace(TUNE["jl"], TUNE["jl"] / (2 + typical_events) ** TUNE["jp"], 32),
            highest_bar=TUNE["bar"],
        )
        large_moves = int(TUNE["k"] * count * (4 + typical_events) ** TUNE["kp"])
        urn_size = max(self._expected_urn / 2, np.mean([state.tally["members"][0] for state in self._states]))
        urn_moves = (3 + urn_size) * TUNE["urn"] * min(2.0, 0.1 + 10 * math.sqrt((3 + urn_size) / (1 + events)) / 3)
        if warming_up:
            # A cluster takes about as many sweeps to grow as it has members.
            urn_moves = max(urn_moves, (3 + urn_size) * (1 + threshold / 5))
        urn_moves = int(urn_moves + TUNE["urn0"] * large_moves) if events else 0
        regroup_chance = min(
            1.0,
            TUNE["regroup"]
            * (large_moves + urn_moves)
            / (1 + events * min(count, 30) / (30 if family == "step" else 5)),
        )
        self._effort = Effort(large_moves, urn_moves, regroup_chance)

    def _advance(self, draws: int, thinning: int, task: str) -> list[Trace]:
        moves_per_draw = thinning * (self._effort.large_moves + self._effort.urn_moves)
        block, traces = 1 + _MOVES_BETWEEN_REPORTS // moves_per_draw, []
        for chain, (likelihood, state) in enumerate(zip(self._likelihoods, self._states, strict=True)):
            per_draw = np.zeros(draws, np.int64), np.empty(draws), np.empty(draws)
            pooled = np.zeros((draws, len(self._pooling_floors)))
            trace = Trace(np.empty(0), np.empty(0), *per_draw, pooled, self._pooling_floors)
            for first in range(0, draws, block):
                last = min(draws, first + block)
                trace = run_chain(
                    self._target, likelihood, self._proposals, self._effort, state, trace, first, last, thinning
                )
                self._progress(task, (chain + last / draws) / self._chains)
            traces.append(trace)
        return traces

    def draw(self, draws: int, thinning: int) -> dict[str, np.ndarray]:
        """Carry the chains on. The result has one chain's draws after another's."""
        traces = self._advance(draws, thinning, "sampling" if thinning == 1 else f"sampling, thinned by {thinning}")
        if self._terrain.sharpen(self._states):
            self._start()
            return self.draw(draws, thinning)
        counts = np.concatenate([np.diff(trace.ends, prepend=0) for trace in traces])
        return {
            "starts": np.concatenate([[0], np.cumsum(counts)]),
            "locations": np.concatenate([trace.locations[: trace.ends[-1]] for trace in traces]),
            "jumps": np.concatenate([trace.jumps[: trace.ends[-1]] for trace in traces]),
            "pooled": np.concatenate([trace.pooled for trace in traces]),
            "mass": np.concatenate([trace.mass for trace in traces]),
            "urn_size": np.concatenate([trace.urn_size for trace in traces]),
        }
