"""How often each move is tried. These numbers affect speed only: any values sample exactly."""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard.chain import Effort, Moves
from bnpsim.models.mixture_hazard.styles import Style, largeness
from bnpsim.models.mixture_hazard.terrain import Terrain

LEAPS_ABOVE = 20_000  # events
_SEEDED_ABOVE = 20_000
_REGROUPING_SHARE = 0.08
# Any rarer, and it is a long wait for a step that a chain takes only once or twice.
_RAREST_REGROUPING = 0.015
# With a few dozen events the urn is quick. Past this many it holds little of the hazard, unless sigma fills it.
_URN_IS_SLOWEST_BELOW = 5000
_SWEEPS = 6
# Leaps soon exhaust what one arrangement of the light atoms offers, so iterations with leaps are short and many.
_PARTS_BETWEEN_LEAPS = 4


class Census(NamedTuple):
    """What the chains are like, when their work is set."""

    sizes: Floats  # of the large atoms in all chains
    chains: int
    urn_size: float
    warming_up: bool
    leaping: bool

    @property
    def warm_and_leaping(self) -> bool:
        return self.leaping and not self.warming_up

    def atoms_above(self, size: float) -> float:
        return float(np.sum(self.sizes > size)) / self.chains


def is_seeded(terrain: Terrain) -> bool:
    return terrain.events > _SEEDED_ABOVE


def effort_for(terrain: Terrain, style: Style, moves: Moves, census: Census) -> Effort:
    effort = _basic_effort(terrain, style, census, _more_for_combs(terrain, moves, census)[0])
    if moves.tier and moves.tier.bar > 1:
        upper_moves = int(1.5 * style.moves_per_atom * (1 + census.atoms_above(moves.tier.bar)))
        effort = effort._replace(large_moves=int(4 * (1 + census.atoms_above(0))), upper_moves=upper_moves)
    if moves.sweeps:
        effort = _with_sweeps(effort, terrain, moves, census)
    if moves.combs:
        effort = _with_combs(effort, terrain, moves, census)
    return effort if effort.regroup_chance > _RAREST_REGROUPING else effort._replace(regroup_chance=0.0)


def usual_iterations(terrain: Terrain, moves: Moves, effort: Effort) -> int:
    """About as many as it takes to converge, over all chains."""
    if moves.leaps and effort.comb_leaps:
        return _PARTS_BETWEEN_LEAPS * (8000 if moves.leaps.plan.teeth < 5 else 12_000)
    return 2000 if terrain.events < 50 else 3000


def cost_of(effort: Effort, atoms: int) -> int:
    """In units of a large atom's move, roughly."""
    singles = effort.large_moves + effort.upper_moves + effort.tail_moves + effort.urn_moves
    combs = effort.comb_moves + effort.comb_rounds * effort.large_moves // 10 + 20 * effort.comb_hops
    return singles + effort.sweeps * atoms + combs + effort.comb_leaps


def _basic_effort(terrain: Terrain, style: Style, census: Census, more_moves: float) -> Effort:
    events, count = terrain.events, census.atoms_above(0)
    large_moves = int(style.moves_per_atom * more_moves * max(1 + count, events ** (1 / 3) / 2))
    urn_moves = _urn_moves(terrain, census, large_moves)
    regrouping_cost = 1 + events * min(1 + count, 30) / style.atoms_weighed_per_move
    crossings = min(1 + large_moves / 400, style.most_crossings)
    crossings *= 1 + 4 * terrain.measure.sigma * (1 - 0.8 * largeness(events))
    regroup_chance = min(1.0, _REGROUPING_SHARE * (large_moves + urn_moves) / regrouping_cost)
    return Effort(large_moves, int(crossings), urn_moves, regroup_chance)


def _urn_moves(terrain: Terrain, census: Census, large_moves: int) -> int:
    """The urn gets more passes the more of the hazard it holds.

    A cluster takes about as many passes to grow as it has members, which sets the pace for a learned mass, and for
    filling an urn that was not seeded.
    """
    events, sigma, large = terrain.events, terrain.measure.sigma, largeness(terrain.events)
    passes = min(2.0 if events < 1000 else 0.7, 0.07 + 2.5 * math.sqrt((3 + census.urn_size) / (1 + events)))
    passes *= (1 + 10 * large * census.urn_size / (1 + events)) / (1 + 3 * large)
    if terrain.learns_mass:
        passes = max(passes, 1 + terrain.highest_threshold / 2 * large)
    if census.warming_up:
        passes = max(passes, 1 if is_seeded(terrain) else 1 + terrain.highest_threshold / 8 * (1 + 6 * sigma * large))
    moves = int(passes * (3 + census.urn_size) + min(large_moves / min(10 + 40 * large, 25), 150)) if events else 0
    if 50 <= events < _URN_IS_SLOWEST_BELOW:
        return 2 * moves
    return int(1.4 * moves) if 50 <= events < _URN_IS_SLOWEST_BELOW * (1 + 4 * sigma) else moves


def _with_sweeps(effort: Effort, terrain: Terrain, moves: Moves, census: Census) -> Effort:
    """Sweeps take over most of the work, unless there are few posts, as beside one giant."""
    assert moves.sweeps
    sigma, large = terrain.measure.sigma, largeness(terrain.events)
    posts = np.mean([census.atoms_above(bar) for bar in moves.sweeps.bars])
    share = float(np.clip(3.6 / (0.1 + posts), 0.15, 1))
    # Sigma multiplies the atoms, but those that it adds need few moves unless they are being counted.
    fewer = 1 if census.warming_up or terrain.learns_mass else share ** (1.3 * sigma)
    return effort._replace(
        large_moves=int(effort.large_moves * share * fewer),
        regroup_chance=effort.regroup_chance * (1 + share) / 2,
        sweeps=round(_SWEEPS * (1 + 0.7 * sigma * (1 - 0.8 * large))),
        tail_moves=int((4 - 2 * sigma * large) * moves.sweeps.tail.pool),
    )


def _more_for_combs(terrain: Terrain, moves: Moves, census: Census) -> tuple[float, float]:
    """Factors on the single moves and on the Gibbs rounds."""
    if census.leaping:
        return 1.3, 0.45
    # Combs that neither hop nor leap move only as the atoms around them give way, which takes many moves.
    return (1.8, 2.2) if moves.combs and terrain.events > LEAPS_ABOVE and not moves.hops else (1, 1)


def _with_combs(effort: Effort, terrain: Terrain, moves: Moves, census: Census) -> Effort:
    part = 1 / _PARTS_BETWEEN_LEAPS if census.warm_and_leaping else 1
    # Once warm, the atoms that sigma adds matter less to the leaps than its urn does to h.
    sigma = terrain.measure.sigma if census.warm_and_leaping and not terrain.learns_mass else 0.0
    return effort._replace(
        large_moves=int(part * effort.large_moves / (1 + 1.2 * sigma)),
        urn_moves=int(part * effort.urn_moves * (1 + 3 * sigma)),
        crossings=math.ceil(part * effort.crossings),
        # Many narrow windows of the tail hold a few events each, whose atoms must cross the threshold.
        regroup_chance=part * max(effort.regroup_chance, 0.08 * bool(moves.hops)),
        comb_moves=int(part * effort.large_moves / (4 if census.leaping else 13)),
        comb_rounds=round(part * terrain.atoms_in_window / 2 * _more_for_combs(terrain, moves, census)[1]),
        comb_hops=int(part * 0.7 * census.atoms_above(0)) if moves.hops else 0,
        comb_leaps=int(part * 40 * terrain.events**0.2) if census.leaping else 0,
    )
