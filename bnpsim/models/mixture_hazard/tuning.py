"""Which moves are tried, and how boldly. These numbers affect speed only: any values sample exactly."""

import math
from collections.abc import Sequence

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.models.mixture_hazard.chain import Combs, Effort, Moves
from bnpsim.models.mixture_hazard.comb_gibbs import TOOTH, Lattices
from bnpsim.models.mixture_hazard.comb_hops import Hops
from bnpsim.models.mixture_hazard.comb_leaps import leaps_for
from bnpsim.models.mixture_hazard.comb_routes import crowded_windows, plan_routes
from bnpsim.models.mixture_hazard.comb_trades import Trades
from bnpsim.models.mixture_hazard.effort import LEAPS_ABOVE, Census, effort_for
from bnpsim.models.mixture_hazard.junctions import EDGE
from bnpsim.models.mixture_hazard.large_atoms import Proposals
from bnpsim.models.mixture_hazard.leap_plan import plan_leaps
from bnpsim.models.mixture_hazard.quantiles import blend
from bnpsim.models.mixture_hazard.state import ATOM, MOST_TEETH, Records, State, Target, size_of
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.models.mixture_hazard.styles import TAIL_SHARES, Shares, leaping_style, smooth_style, step_style
from bnpsim.models.mixture_hazard.sweeps import PLACE, Sweeps
from bnpsim.models.mixture_hazard.terrain import Terrain
from bnpsim.models.mixture_hazard.trace import Trace
from bnpsim.models.mixture_hazard.upper_tier import UpperTier, raise_threshold
from bnpsim.models.mixture_hazard.visits import visits_in

_MOST_TEETH = 256
# With more windows than this, of a few hundred events each, one comb is too stiff to move by small steps.
_HOPS_ABOVE, _CROWDED = 4.5, 300
_EVENTS_UNDER_PIN = 30
_HOPS_BESIDE_LEAPS_ABOVE = 7  # windows; leaps reach only the first few
_TAIL_EVENTS = 120
_TIERS_ABOVE = 20_000  # events


class Tuner:
    def __init__(self, terrain: Terrain, target: Target, room: int) -> None:
        self._terrain, self._target, self._room = terrain, target, room
        events, sigma, combs = terrain.events, terrain.measure.sigma, bool(terrain.comb_period)
        self._step_kernel = isinstance(terrain, StepTerrain)
        self._swept = self._step_kernel and not combs
        self.leaps = None
        if isinstance(terrain, StepTerrain) and combs and events > LEAPS_ABOVE and (plan := plan_leaps(terrain)):
            self.leaps = leaps_for(plan)
        self.hops, hops_above = None, _HOPS_BESIDE_LEAPS_ABOVE if self.leaps else _HOPS_ABOVE
        if isinstance(terrain, StepTerrain) and crowded_windows(terrain, _CROWDED) > hops_above:
            self.hops = Hops(plan_routes(terrain), _EVENTS_UNDER_PIN, *np.empty((2, MOST_TEETH), ATOM))
        self._style = step_style(events, sigma, combs) if self._step_kernel else smooth_style(events)
        self._birth_quantiles, self._location_steps = terrain.birth_quantiles(), terrain.location_steps()

    def __call__(self, states: Sequence[State], warming_up: bool, traces: Sequence[Trace] = ()) -> tuple[Moves, Effort]:
        """Settings that suit the chains' present states, and these draws from warm-up."""
        atoms = np.concatenate([state.atoms[: state.tally["atoms"][0]] for state in states])
        urn_size = max(np.mean([state.tally["members"][0] for state in states]), self._terrain.expected_urn / 2)
        census = Census(size_of(atoms), len(states), float(urn_size), warming_up, self._leaping(atoms))
        moves = self._moves(atoms, census, traces)
        return moves, effort_for(self._terrain, self._style, moves, census)

    def _leaping(self, atoms: Records) -> bool:
        """Whether the first comb is heavy. It is not under a hazard that starts near 0, or a sigma near 1."""
        if not self.leaps:
            return False
        first = atoms[atoms["location"] < self._terrain.comb_period / 2]
        return bool(np.any(first["jump"] * first["exposure"] > 0.45 * (first["last"] - first["first"])))

    def _moves(self, atoms: Records, census: Census, traces: Sequence[Trace]) -> Moves:
        terrain, style, sizes, chains = self._terrain, self._style, census.sizes, census.chains
        largest = max(0.65 * sizes.max(initial=15), census.warming_up * terrain.events / terrain.highest_threshold)
        if self._swept and len(atoms) > chains:
            # A giant in each chain, as under a constant hazard, would set the scale for all the rest.
            sizes = np.minimum(sizes, 3 * np.sort(sizes)[-chains - 1])

        def typical(values: Floats) -> float:
            return float(values @ sizes / sizes.sum()) if len(atoms) else 1.0

        jump, explained = typical(atoms["jump"]), 2 + typical(atoms["jump"] * atoms["exposure"])
        # So would a heavy comb.
        size = 1.3 * float(sizes.mean()) if terrain.comb_period and len(sizes) else typical(sizes * atoms["prominence"])
        if self.leaps and census.warm_and_leaping:
            light = np.sort(sizes)[: -chains * self.leaps.plan.teeth]
            style, size = leaping_style(style), 1 + 2 * float(light @ light / (1 + light.sum()))
            largest = max(15, 1.25 * size)
        births = self._birth_quantiles
        if terrain.comb_period and traces:
            births = blend(visits_in(traces, terrain).quantiles_above(0.15 * size), births, 0.65)
        usual = Proposals(
            recipes=_interleave(style.shares),
            pool=self._room,
            deaths_per_birth=style.deaths_per_birth,
            birth_quantiles=births,
            birth_power=style.birth_power,
            largest_newborn=float(largest),
            full_attention=size * (1 + 1.5 * terrain.measure.sigma) * style.attention,
            thin_exposure=terrain.thin_exposure * style.tail_attention,
            lone_exposure=self._lone_exposure(len(atoms) / chains),
            location_steps=self._location_steps * style.stride,
            halving_size=0.3 * size,
            root_steps=self._jump_steps(explained) * math.sqrt(size),
            bars=style.bars,
        )
        tier = None if self._step_kernel else self._upper_tier(usual)
        return Moves(
            proposals=_for_all_atoms(usual, tier, counting=census.warming_up or terrain.learns_mass),
            tier=tier,
            combs=self._combs(jump, explained, census.leaping) if terrain.comb_period else None,
            hops=self.hops,
            leaps=self.leaps,
            sweeps=self._sweeps(usual, size, atoms, chains, traces) if self._swept else None,
        )

    def _upper_tier(self, usual: Proposals) -> UpperTier:
        """With a bar of 1 it goes unused, as it should where a learned mass counts the lesser atoms."""
        used = self._terrain.events > _TIERS_ABOVE and not self._terrain.learns_mass
        doublings = round(math.log2(0.03 * usual.full_attention)) if used else 0
        return raise_threshold(self._target, usual, 2.0 ** max(doublings, 0), np.empty(self._room, ATOM))

    def _sweeps(self, usual: Proposals, size: float, atoms: Records, chains: int, traces: Sequence[Trace]) -> Sweeps:
        terrain, sigma = self._terrain, self._terrain.measure.sigma
        assert isinstance(terrain, StepTerrain)
        lowest = 0.03 if terrain.learns_mass else 0.06 * (1 + sigma)
        bars = np.maximum(1, size * np.geomspace(lowest, 0.52, 16))
        last = int(_TAIL_EVENTS * (1 + 6 * sigma))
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
            root_steps=np.geomspace(1.4, 0.7, 8) * (1 + 1.2 * sigma),
        )
        return Sweeps(
            bars=bars,
            smallest_newborn=0.025 * (1 if terrain.learns_mass else 1 + 6 * sigma),
            both_help=1 - min(1.3 * sigma, 0.7),
            quantiles=visits_in(traces, terrain).quantiles_above(bars[len(bars) // 2]),
            posts=np.empty(self._room, np.int64),
            places=np.empty(self._room, PLACE),
            proposed=np.empty(self._room, PLACE),
            tail=tail,
        )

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

    def _combs(self, typical_jump: float, explained: float, leaping: bool) -> Combs:
        """Wide stretches let a comb hop between the places that the data favour."""
        period, scale = self._terrain.comb_period, self._terrain.atoms_in_window
        shape = _MOST_TEETH, int(4 + (1 if self.hops else 1.5) * scale)
        widths = period * np.minimum(1.5 * 1.35 ** np.arange(8) / scale, 1)
        work = np.empty(_MOST_TEETH, TOOTH), np.empty((2, *shape), EDGE), np.empty(shape)
        # A comb that has split into two close ones cannot leap until they trade back into one.
        tolerances = period / np.append(np.linspace(13, 50, 8), np.geomspace(100, 4000, 8) if leaping else [])
        return Combs(
            Trades(period, tolerances, typical_jump), Lattices(period, widths, typical_jump / 2, explained, *work)
        )


def _for_all_atoms(usual: Proposals, tier: UpperTier | None, counting: bool) -> Proposals:
    """The lesser atoms hardly matter to h. But warm-up must bring enough of them, and a learned mass counts them."""
    attention = usual.full_attention / (1 + 9 * counting)
    if tier and tier.bar > 1:
        usual = usual._replace(largest_newborn=4 * tier.bar, thin_exposure=4 * usual.thin_exposure)
        attention = 3 * tier.bar / (1 + 5 * counting)
    return usual._replace(birth_power=usual.birth_power / (1 + counting), full_attention=max(1.0, attention))


def _interleave(shares: Shares) -> Ints:
    """A cycle of about 64 recipes in these proportions, with each kind spread evenly round it."""
    weights = np.array(list(shares.values()))
    counts = np.maximum(np.round(64 * weights / weights.sum()), 1).astype(int)
    places = [(np.arange(count) + row / len(counts)) / count for row, count in enumerate(counts)]
    return np.repeat(list(shares), counts, axis=0)[np.argsort(np.concatenate(places), kind="stable")]
