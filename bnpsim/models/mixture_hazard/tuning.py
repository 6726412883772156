"""How often each move is tried, and how boldly. These numbers affect speed only: any values sample exactly."""

import math
from collections.abc import Sequence

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.measures import GammaPrior
from bnpsim.models.mixture_hazard.chain import Combs, Effort
from bnpsim.models.mixture_hazard.comb_gibbs import TOOTH, Lattices
from bnpsim.models.mixture_hazard.comb_hops import Hops
from bnpsim.models.mixture_hazard.comb_leaps import Leaps
from bnpsim.models.mixture_hazard.comb_routes import crowded_windows, plan_routes
from bnpsim.models.mixture_hazard.comb_trades import Trades
from bnpsim.models.mixture_hazard.junctions import EDGE
from bnpsim.models.mixture_hazard.large_atoms import Proposals
from bnpsim.models.mixture_hazard.leap_plan import plan_leaps
from bnpsim.models.mixture_hazard.quantiles import blend
from bnpsim.models.mixture_hazard.state import ATOM, MOST_TEETH, Records, State, size_of
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.models.mixture_hazard.styles import TAIL_SHARES, Shares, largeness, smooth_style, step_style
from bnpsim.models.mixture_hazard.sweeps import PLACE, Sweeps
from bnpsim.models.mixture_hazard.terrain import Terrain
from bnpsim.models.mixture_hazard.trace import Trace
from bnpsim.models.mixture_hazard.visits import Visits, visits_in

_REGROUPING_SHARE = 0.08
# Any rarer, and it is a long wait for a step that a chain takes only once or twice.
_RAREST_REGROUPING = 0.015
# With a few dozen events the urn is quick. Past this many it holds little of the hazard, unless sigma fills it.
_URN_IS_SLOWEST_BELOW = 5000
_SEEDED_ABOVE = 20_000
_MOST_TEETH = 256
# With more windows than this, of a few hundred events each, one comb is too stiff to move by small steps.
_HOPS_ABOVE, _CROWDED = 4.5, 300
_EVENTS_UNDER_PIN = 30
_LEAPS_ABOVE = 20_000  # events
_HOPS_BESIDE_LEAPS_ABOVE = 7  # windows; leaps reach only the first few
_SWEEPS, _TAIL_EVENTS = 6, 120

Moves = tuple[Proposals, Combs | None, Hops | None, Leaps | None, Sweeps | None]


class Tuner:
    def __init__(self, terrain: Terrain, room: int) -> None:
        self._terrain, self._step_kernel = terrain, isinstance(terrain, StepTerrain)
        events, sigma, combs = terrain.events, terrain.measure.sigma, bool(terrain.comb_period)
        self._room, self._swept = room, self._step_kernel and not combs
        self.leaps = None
        if isinstance(terrain, StepTerrain) and combs and events > _LEAPS_ABOVE and (plan := plan_leaps(terrain)):
            chances = np.array([0, 0.15, *[0.7] * (plan.teeth - 2)])
            self.leaps = Leaps(plan, chances, *np.empty((2, plan.teeth), ATOM))
        self.hops, hops_above = None, _HOPS_BESIDE_LEAPS_ABOVE if self.leaps else _HOPS_ABOVE
        if isinstance(terrain, StepTerrain) and crowded_windows(terrain, _CROWDED) > hops_above:
            self.hops = Hops(plan_routes(terrain), _EVENTS_UNDER_PIN, *np.empty((2, MOST_TEETH), ATOM))
        self._style = step_style(events, sigma, combs) if self._step_kernel else smooth_style(events)
        self._recipes = _interleave(self._style.shares)
        self._birth_quantiles, self._location_steps = terrain.birth_quantiles(), terrain.location_steps()
        threshold = terrain.threshold
        self._highest_threshold = threshold.least + threshold.slope * math.sqrt(terrain.cells.exposure.max())
        # About as many as there are atoms in a window.
        self._comb_scale = (1 + terrain.crowd) ** (1 / 3)
        self._learns_mass = isinstance(terrain.measure.mass, GammaPrior)
        self.seeded = events > _SEEDED_ABOVE
        self.expected_urn = min(float(terrain.small_events().sum()), terrain.events)

    def __call__(self, states: Sequence[State], warming_up: bool, traces: Sequence[Trace] = ()) -> tuple[Moves, Effort]:
        """Settings that suit the chains' present states, and these draws from warm-up."""
        atoms = np.concatenate([state.atoms[: state.tally["atoms"][0]] for state in states])
        urn_size = sum(int(state.tally["members"][0]) for state in states) / len(states)
        moves = self._moves(atoms, len(states), warming_up, visits_in(traces, self._terrain))
        return moves, self._effort(atoms, len(states), moves[-1], max(urn_size, self.expected_urn / 2), warming_up)

    def _moves(self, atoms: Records, chains: int, warming_up: bool, visits: Visits) -> Moves:
        terrain, style, sizes = self._terrain, self._style, size_of(atoms)
        largest = max(0.65 * sizes.max(initial=15), warming_up * terrain.events / self._highest_threshold)
        if self._swept and len(atoms) > chains:
            # A giant in each chain, as under a constant hazard, would set the scale for all the rest.
            sizes = np.minimum(sizes, 3 * np.sort(sizes)[-chains - 1])

        def typical(values: Floats) -> float:
            return float(values @ sizes / sizes.sum()) if len(atoms) else 1.0

        jump, explained = typical(atoms["jump"]), 2 + typical(atoms["jump"] * atoms["exposure"])
        # A heavy comb would set the scale for all the lesser atoms.
        size = 1.3 * float(sizes.mean()) if terrain.comb_period and len(sizes) else typical(sizes * atoms["prominence"])
        # The lesser atoms hardly matter to h. But warm-up must bring enough of them, and a learned mass counts them.
        counting = warming_up or self._learns_mass
        births = self._birth_quantiles
        if terrain.comb_period and visits.draws:
            births = blend(visits.quantiles_above(0.15 * size), births, 0.65)
        proposals = Proposals(
            recipes=self._recipes,
            pool=self._room,
            deaths_per_birth=style.deaths_per_birth,
            birth_quantiles=births,
            birth_power=style.birth_power / (1 + counting),
            largest_newborn=float(largest),
            full_attention=max(1.0, size * (1 + 1.5 * terrain.measure.sigma) * style.attention / (1 + 9 * counting)),
            thin_exposure=terrain.thin_exposure * style.tail_attention,
            lone_exposure=self._lone_exposure(len(atoms) / chains),
            location_steps=self._location_steps,
            halving_size=0.3 * size,
            root_steps=self._jump_steps(explained) * math.sqrt(size),
            bars=style.bars,
        )
        combs = self._combs(jump, explained) if terrain.comb_period else None
        sweeps = self._sweeps(proposals, size, atoms, chains, visits) if self._swept else None
        return proposals, combs, self.hops, self.leaps, sweeps

    def _sweeps(self, usual: Proposals, size: float, atoms: Records, chains: int, visits: Visits) -> Sweeps:
        terrain = self._terrain
        assert isinstance(terrain, StepTerrain)
        lowest = 0.03 if self._learns_mass else 0.06 * (1 + terrain.measure.sigma)
        bars = np.maximum(1, size * np.geomspace(lowest, 0.52, 16))
        last = int(_TAIL_EVENTS * (1 + 6 * terrain.measure.sigma))
        start = terrain.event_times[-last] if terrain.events >= last else 0.0
        # Posts can give out long before the events do, as under a constant hazard.
        posts = np.sort(atoms["location"][size_of(atoms) > bars[-1]])
        start = min(start, posts[-chains]) if len(posts) >= chains else 0.0
        tail = usual._replace(
            recipes=_interleave(TAIL_SHARES),
            pool=int((atoms["location"] > start).sum() / chains + 2.5),
            deaths_per_birth=1.3,
            birth_quantiles=terrain.birth_quantiles_after(start),
            birth_power=0.3,
            largest_newborn=30.0,
            full_attention=3.2,
            lone_exposure=math.inf,
            location_steps=self._location_steps[0] * np.geomspace(0.18, 0.9, 8),
            halving_size=10.0,
            root_steps=np.geomspace(1.4, 0.7, 8),
        )
        slots, places = np.empty(self._room, np.int64), np.empty(self._room, PLACE)
        return Sweeps(bars, visits.quantiles_above(bars[len(bars) // 2]), slots, places, np.empty_like(places), tail)

    def _lone_exposure(self, atoms: float) -> float:
        """Under a step kernel a lone move changes every later step. Among many atoms, only the tail needs it."""
        if not self._step_kernel:
            return math.inf
        return float(100 * self._terrain.thin_exposure + self._terrain.cells.exposure.max() * (10 / (1 + atoms)) ** 2)

    def _jump_steps(self, explained: float) -> Floats:
        """Relative to the root of a typical size. The shortest suits an atom that alone explains this many events."""
        rungs = np.linspace(0, 1, 32)
        if not self._step_kernel:
            return 0.32 / (2 + self._terrain.events) ** (0.08 + 0.1 * rungs)
        return 0.32 / explained ** (0.21 * rungs + 0.32 * rungs**30)

    def _combs(self, typical_jump: float, explained: float) -> Combs:
        """Wide stretches let a comb hop between the places that the data favour."""
        period, shape = self._terrain.comb_period, (_MOST_TEETH, int(4 + (1 if self.hops else 1.5) * self._comb_scale))
        widths = period * np.minimum(1.5 * 1.35 ** np.arange(8) / self._comb_scale, 1)
        work = np.empty(_MOST_TEETH, TOOTH), np.empty((2, *shape), EDGE), np.empty(shape)
        trades = Trades(period, period / np.linspace(13, 50, 8), typical_jump)
        return Combs(trades, Lattices(period, widths, 0.5 * typical_jump, explained, *work))

    def _urn_moves(self, urn_size: float, large_moves: int, warming_up: bool) -> int:
        """The urn gets more passes the more of the hazard it holds.

        A cluster takes about as many passes to grow as it has members, which sets the pace for a learned mass, and for
        filling an urn that was not seeded.
        """
        events, sigma, large = self._terrain.events, self._terrain.measure.sigma, largeness(self._terrain.events)
        passes = min(2.0 if events < 1000 else 0.7, 0.07 + 2.5 * math.sqrt((3 + urn_size) / (1 + events)))
        passes /= 1 + 3 * large
        if self._learns_mass:
            passes = max(passes, 1 + self._highest_threshold / 2 * large)
        if warming_up:
            passes = max(passes, 1 if self.seeded else 1 + self._highest_threshold / 8 * (1 + 6 * sigma * large))
        moves = int(passes * (3 + urn_size) + min(large_moves / min(10 + 40 * large, 25), 150)) if events else 0
        if 50 <= events < _URN_IS_SLOWEST_BELOW:
            return 2 * moves
        return int(1.4 * moves) if 50 <= events < _URN_IS_SLOWEST_BELOW * (1 + 4 * sigma) else moves

    def _leaping(self, atoms: Records) -> bool:
        """Whether the first comb is heavy. It is not under a hazard that starts near 0."""
        first = atoms[atoms["location"] < self._terrain.comb_period / 2]
        return bool(self.leaps and np.any(first["jump"] * first["exposure"] > 0.3 * (first["last"] - first["first"])))

    def _effort(self, atoms: Records, chains: int, sweeps: Sweeps | None, urn_size: float, warming_up: bool) -> Effort:
        events, combs, count = self._terrain.events, bool(self._terrain.comb_period), len(atoms) / chains
        leaping = self._leaping(atoms)
        # Combs that neither hop nor leap move only as the atoms around them give way, which takes many moves.
        creeping = combs and events > _LEAPS_ABOVE and not (leaping or self.hops)
        more_moves, more_rounds = (1.3, 0.67) if leaping else (1.8, 2.2) if creeping else (1, 1)
        large_moves = int(self._style.moves_per_atom * more_moves * max(1 + count, events ** (1 / 3) / 2))
        urn_moves = self._urn_moves(urn_size, large_moves, warming_up)
        regrouping_cost = 1 + events * min(1 + count, 30) / (30 if self._step_kernel else 5)
        regroup_chance = min(1.0, _REGROUPING_SHARE * (large_moves + urn_moves) / regrouping_cost)
        if self.hops:
            # Many narrow windows of the tail hold a few events each, whose atoms must cross the threshold.
            regroup_chance = max(regroup_chance, 0.08)
        crossings = min(1 + large_moves / 400, 8 if self._step_kernel else 4)
        crossings *= 1 + 4 * self._terrain.measure.sigma * (1 - 0.8 * largeness(events))
        if sweeps:
            # Sweeps take over most of the work, unless there are few posts, as beside one giant.
            posts = np.sum(size_of(atoms) > sweeps.bars[:, None]) / (chains * len(sweeps.bars))
            share = float(np.clip(3.6 / (0.1 + posts), 0.15, 1))
            large_moves, regroup_chance = int(large_moves * share), regroup_chance * (1 + share) / 2
        return Effort(
            large_moves=large_moves,
            sweeps=round(_SWEEPS * (1 + 0.7 * self._terrain.measure.sigma)) if sweeps else 0,
            tail_moves=4 * sweeps.tail.pool if sweeps else 0,
            comb_moves=combs * large_moves // 13,
            comb_rounds=combs * round(self._comb_scale / 2 * more_rounds),
            comb_hops=int(0.7 * count) if self.hops else 0,
            comb_leaps=int(2 * count * leaping),
            crossings=int(crossings),
            urn_moves=urn_moves,
            regroup_chance=regroup_chance if regroup_chance > _RAREST_REGROUPING else 0.0,
        )


def _interleave(shares: Shares) -> Ints:
    """A cycle of about 64 recipes in these proportions, with each kind spread evenly round it."""
    weights = np.array(list(shares.values()))
    counts = np.maximum(np.round(64 * weights / weights.sum()), 1).astype(int)
    places = [(np.arange(count) + row / len(counts)) / count for row, count in enumerate(counts)]
    return np.repeat(list(shares), counts, axis=0)[np.argsort(np.concatenate(places), kind="stable")]
