"""Moves on the largest atoms alone, for a smooth kernel.

In a large sample most large atoms are too slight to matter, and picking, scanning and sliding past them costs more than
the moves do. Given those, the others have the same posterior under a higher threshold. So the slight ones are set
aside for a while. The likelihood keeps their hazard, since it is only ever told of changes.
"""

from typing import NamedTuple

from bnpsim.models.mixture_hazard.changes import require_room
from bnpsim.models.mixture_hazard.large_atoms import Proposals, move_large_atoms
from bnpsim.models.mixture_hazard.smooth_likelihood import SmoothLikelihood
from bnpsim.models.mixture_hazard.state import Records, State, Target, size_of
from bnpsim.numerics.jit import callee, inlined


class UpperTier(NamedTuple):
    bar: float  # a power of two, so that sizes in units of it convert back without rounding
    target: Target  # with the threshold at the bar
    proposals: Proposals  # for sizes in units of the bar
    aside: Records


def raise_threshold(target: Target, proposals: Proposals, bar: float, aside: Records) -> UpperTier:
    """The same moves, for the atoms whose size passes the bar."""
    least, slope, _ = target.threshold
    scaled = proposals._replace(
        largest_newborn=max(proposals.largest_newborn / bar, 2.0),
        full_attention=proposals.full_attention / bar,
        halving_size=proposals.halving_size / bar,
        root_steps=proposals.root_steps / bar**0.5,
    )
    threshold = target.threshold._replace(least=least * bar, slope=slope * bar)
    return UpperTier(bar, target._replace(threshold=threshold), scaled, aside)


@inlined
def _set_aside(tier: UpperTier, state: State) -> None:
    atoms, tally = state.atoms, state.tally[0]
    for slot in range(tally.atoms):
        if size_of(atoms[slot]) > tier.bar:
            atoms[slot].size_per_jump /= tier.bar
            atoms[slot - tally.aside] = atoms[slot]
        else:
            tier.aside[tally.aside] = atoms[slot]
            tally.aside += 1
    tally.atoms -= tally.aside


@inlined
def _merge_back(tier: UpperTier, state: State) -> None:
    atoms, tally, upper = state.atoms, state.tally[0], state.tally[0].atoms
    require_room(state, tally.aside)
    tally.atoms += tally.aside
    for slot in range(tally.atoms - 1, -1, -1):
        if tally.aside and (upper == 0 or tier.aside[tally.aside - 1].location > atoms[upper - 1].location):
            tally.aside -= 1
            atoms[slot] = tier.aside[tally.aside]
        else:
            upper -= 1
            atoms[slot] = atoms[upper]
            atoms[slot].size_per_jump *= tier.bar


@callee
def move_upper_tier(likelihood: SmoothLikelihood, tier: UpperTier, state: State, moves: int) -> None:
    _set_aside(tier, state)
    move_large_atoms(tier.target, likelihood, tier.proposals, state, moves)
    _merge_back(tier, state)
