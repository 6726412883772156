"""The mix of moves on the large atoms that suits each kind of kernel. It affects speed only."""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.models.mixture_hazard.helpers import ALONE, ONE_FIXED, ONE_MOVING, TWO_FIXED, TWO_MOVING
from bnpsim.models.mixture_hazard.large_atoms import BIRTH, RESIZE, SHIFT, STRETCH

Shares = dict[tuple[int, int], float]

_MOVES_PER_ATOM = 15
# For the last few atoms under a step kernel.
TAIL_SHARES: Shares = {
    (BIRTH, ALONE): 6,
    (BIRTH, ONE_FIXED): 3,
    (SHIFT, ALONE): 2,
    (SHIFT, TWO_FIXED): 2,
    (RESIZE, ALONE): 3,
    (RESIZE, ONE_FIXED): 3,
}


class Style(NamedTuple):
    """What differs between the two kinds of kernel. A birth's share includes the deaths with the same helpers."""

    shares: Shares
    deaths_per_birth: float
    birth_power: float
    bars: tuple[float, float]
    attention: float  # the size that gets full attention, over the typical size
    tail_attention: float  # the exposure that gets it, over the terrain's thin exposure
    moves_per_atom: float
    most_crossings: int
    atoms_weighed_per_move: int  # in regrouping, at the cost of one move
    stride: float = 1.0  # a factor on the terrain's steps in location


def largeness(events: int) -> float:
    """From 0 for a few thousand events, to 1 for some tens of thousands."""
    return float(np.interp(math.log10(1 + events), (3.5, 4.8), (0, 1)))


def step_style(events: int, sigma: float, combs: bool) -> Style:
    large = largeness(events)
    shares = {
        (BIRTH, ALONE): 3.5,
        (BIRTH, ONE_FIXED): 3.8,
        (BIRTH, ONE_MOVING): 1.1,
        (BIRTH, TWO_FIXED): (2.8 + 2 * large) * (1 - sigma),
        (SHIFT, ALONE): 1.7,
        (SHIFT, ONE_MOVING): 1.6,
        (SHIFT, TWO_FIXED): (4 + events**0.15) * (0.6 if combs else 1.3) ** large,
        (STRETCH, ALONE): 0.5 + 60 / (30 + events),
        (RESIZE, ALONE): 0.4 + 2 * sigma,
        (RESIZE, ONE_FIXED): 9.4 * (1 if combs else 1.5) ** large,
        (RESIZE, TWO_FIXED): 2.8,
    }
    # Sigma brings many lesser atoms, which make poor helpers and need few moves.
    bars = 0.07 * (1 + 2 * sigma), 0.14 * (1 + 2 * sigma)
    moves_per_atom = _MOVES_PER_ATOM * (1 - sigma / 2) * (1.4 if combs else 1) ** large
    birth_power = 0.2 if combs else 0.45 + 0.12 * max(sigma, large)
    tail_attention = 3 * (1 + (2 + 14 * sigma) * large)
    return Style(shares, 1.6, birth_power, bars, 0.27, tail_attention, moves_per_atom, 8, 30)


def leaping_style(usual: Style) -> Style:
    """A leap waits for light atoms to stand at the comb's new place, so they are born and shifted more."""
    shares: Shares = {
        (BIRTH, ALONE): 0.7,
        (BIRTH, ONE_FIXED): 9,
        (BIRTH, ONE_MOVING): 0.5,
        (BIRTH, TWO_FIXED): 2,
        (SHIFT, ALONE): 8,
        (SHIFT, ONE_MOVING): 1,
        (SHIFT, TWO_FIXED): 1.2,
        (STRETCH, ALONE): 0.3,
        (RESIZE, ALONE): 0.3,
        (RESIZE, ONE_FIXED): 9,
        (RESIZE, TWO_FIXED): 1.2,
    }
    return usual._replace(shares=shares, birth_power=0.54, stride=1.4)


def smooth_style(events: int) -> Style:
    """One or two giants hold most of the size, and the lesser atoms shape the tail."""
    # Few events leave an atom free to move alone.
    tight = float(np.interp(math.log10(1 + events), (2, 4.3), (0.3, 1)))
    shares: Shares = {
        (BIRTH, ALONE): 1 / tight**0.5,
        (BIRTH, ONE_MOVING): 14 * tight,
        (SHIFT, ALONE): 9,
        (SHIFT, ONE_MOVING): 8 * tight,
        (RESIZE, ALONE): 2 / tight**0.7,
        (RESIZE, ONE_MOVING): 5 * tight**0.5,
    }
    moves_per_atom = _MOVES_PER_ATOM * (0.9 + events**0.4 / 150)
    # So many events pin down more moments than one helper can keep.
    if events > 100_000:
        shares |= {(BIRTH, TWO_MOVING): 5, (SHIFT, TWO_MOVING): 4.5, (RESIZE, TWO_MOVING): 3.5}
        moves_per_atom *= 2
    attention = min(0.12, max(events, 1000) ** 0.4 / 350)
    return Style(shares, 3, 0.64, (0.08, 0.45), attention, 0.2, moves_per_atom, 4, 5)
