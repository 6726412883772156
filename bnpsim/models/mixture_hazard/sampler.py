"""Several chains of the split sampler: dispersed starts, warm-up, and tuning that stops before the first draw."""

import math

import numpy as np

from bnpsim.errors import InputError
from bnpsim.mcmc import Progress
from bnpsim.measures import GammaPrior
from bnpsim.models.mixture_hazard.chain import run_chain, start_chain, start_on_comb
from bnpsim.models.mixture_hazard.comb_routes import Routes, dispersed_routes
from bnpsim.models.mixture_hazard.effort import cost_of, is_seeded, usual_iterations
from bnpsim.models.mixture_hazard.seeding import seed_urn
from bnpsim.models.mixture_hazard.state import Target, empty_state
from bnpsim.models.mixture_hazard.terrain import Terrain
from bnpsim.models.mixture_hazard.trace import Trace, atoms_of, begin_trace, resume_trace
from bnpsim.models.mixture_hazard.tuning import Tuner
from bnpsim.numerics.streams import new_keys

_WARM_UP_STAGES = (5, 10, 15, 30)
# A start shares h(0) among several combs, which take this long to become one.
_STAGES_TO_GATHER_A_COMB = (60, 90)
# This much of a round that falls short becomes warm-up. The next round keeps the rest.
_DISCARDED_SHARE = 0.25
_POOL_ABOVE = 300
_STIFF_ABOVE = 10_000
_MOST_ROOM_AHEAD = 2_000_000  # atoms in a trace; a vast urn is pooled, and needs far less than its size suggests
_MOVES_BETWEEN_REPORTS = 3_000_000


class Sampler:
    def __init__(self, terrain: Terrain, chains: int, rng: np.random.Generator, progress: Progress) -> None:
        self._terrain, self._chains, self._rng, self._progress = terrain, chains, rng, progress
        measure, cells = terrain.measure, terrain.cells
        sigma, unoccupied = float(measure.sigma), cells.large_count(measure.sigma, terrain.threshold)
        self._room = terrain.events + int(100 * measure.mean_mass * unoccupied) + 10_000
        mass_law = (0.0, 0.0)
        if isinstance(measure.mass, GammaPrior):
            mass_law = (float(measure.mass.shape), measure.mass.rate + cells.laplace_exponent(sigma) + unoccupied)
        self._target = Target(
            sigma, terrain.threshold, terrain.events, math.gamma(1 - sigma), *terrain.gamma_table(), *mass_law
        )
        self._tuner = Tuner(terrain, self._target, self._room)
        self.has_stiff_comb = bool(self._tuner.hops or (terrain.comb_period and terrain.events > _STIFF_ABOVE))
        self._pooling_floors = terrain.pooling_floors() if terrain.expected_urn > _POOL_ABOVE else np.empty(0)
        self._start()

    def _start(self) -> None:
        events, mass = self._terrain.events, self._terrain.measure.mean_mass
        self._likelihoods = [self._terrain.new_likelihood() for _ in range(self._chains)]
        self._states = [empty_state(new_keys(self._rng, 1), events, self._room, mass) for _ in range(self._chains)]
        if self._tuner.hops:
            self._start_on_combs(self._tuner.hops.routes)
        else:
            self._start_in_runs()
        self._warm_up()
        self._last_round: tuple[list[Trace], int] | None = None
        if self._terrain.sharpen(self._states):
            self._start()

    def _warm_up(self) -> None:
        earlier: list[Trace] = []
        latest: list[Trace] = []
        for stage, iterations in enumerate(_WARM_UP_STAGES + _STAGES_TO_GATHER_A_COMB * bool(self._tuner.leaps)):
            self._moves, self._effort = self._tuner(self._states, warming_up=True)
            earlier, latest = latest, self._blank_traces(iterations)
            self._advance(latest, 0, 1, "warming up")
            if stage == 0 and is_seeded(self._terrain):
                self._seed_urns()
        self._moves, self._effort = self._tuner(self._states, warming_up=False, traces=earlier + latest)

    def _start_in_runs(self) -> None:
        """Chains begin with anything from one atom to several times the number that the data call for."""
        events = self._terrain.events
        runs = np.geomspace(1, 3 * (1 + events) ** (1 / 3), self._chains)
        for likelihood, state, count in zip(self._likelihoods, self._states, runs, strict=True):
            if not start_chain(self._target, likelihood, state, float(events / count)):
                raise InputError("the kernel is 0 at some event time for every location in its support")

    def _start_on_combs(self, routes: Routes) -> None:
        combs = dispersed_routes(routes, self._chains, self._rng)
        for likelihood, state, teeth in zip(self._likelihoods, self._states, combs, strict=True):
            start_on_comb(self._target, likelihood, state, teeth)

    def _seed_urns(self) -> None:
        for likelihood, state in zip(self._likelihoods, self._states, strict=True):
            seed_urn(self._target, likelihood, state, self._terrain.cells.edges, self._terrain.cells.base)

    @property
    def usual_iterations(self) -> int:
        return usual_iterations(self._terrain, self._moves, self._effort)

    @property
    def moves_per_iteration(self) -> int:
        return cost_of(self._effort, int(self._states[0].tally["atoms"][0]))

    def _blank_traces(self, draws: int) -> list[Trace]:
        most = max(int(state.tally["atoms"][0] + state.tally["clusters"][0]) for state in self._states)
        room = min(int(1.2 * most * draws), _MOST_ROOM_AHEAD)
        return [begin_trace(draws, self._pooling_floors, room) for _ in self._states]

    def _advance(self, traces: list[Trace], done: int, thinning: int, task: str) -> None:
        """Fill the traces, which have `done` draws already."""
        block, draws = 1 + _MOVES_BETWEEN_REPORTS // (thinning * self.moves_per_iteration), len(traces[0].ends)
        for chain, (likelihood, state) in enumerate(zip(self._likelihoods, self._states, strict=True)):
            for first in range(done, draws, block):
                last = min(draws, first + block)
                traces[chain] = run_chain(
                    self._target, likelihood, *self._moves, self._effort, state, traces[chain], first, last, thinning
                )
                self._progress(task, (chain + (last - done) / (draws - done)) / self._chains)

    def _reuse_last_round(self, draws: int, thinning: int) -> tuple[list[Trace], int]:
        """Traces that begin with the last round's draws at this thinning, and how many those are."""
        if self._last_round is None:
            return self._blank_traces(draws), 0
        traces, earlier_thinning = self._last_round
        length, stride = len(traces[0].ends), math.ceil(thinning / earlier_thinning)
        kept = np.arange(length - 1, int(_DISCARDED_SHARE * length), -stride)[:draws][::-1]
        return [resume_trace(trace, kept, draws) for trace in traces], len(kept)

    def draw(self, draws: int, thinning: int) -> dict[str, np.ndarray]:
        """The chains' latest draws at this thinning, one chain's after another's."""
        traces, done = self._reuse_last_round(draws, thinning)
        self._last_round = traces, thinning
        self._advance(traces, done, thinning, "sampling" if thinning == 1 else f"sampling, thinned by {thinning}")
        if self._terrain.sharpen(self._states):
            self._start()
            return self.draw(draws, thinning)
        counts = np.concatenate([np.diff(trace.ends, prepend=0) for trace in traces])
        locations, jumps = atoms_of(traces)
        return {
            "starts": np.concatenate([[0], np.cumsum(counts)]),
            "locations": locations,
            "jumps": jumps,
            "pooled": np.concatenate([trace.pooled for trace in traces]),
            "mass": np.concatenate([trace.mass for trace in traces]),
            "urn_size": np.concatenate([trace.urn_size for trace in traces]),
        }
