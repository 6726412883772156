"""Picking an event for a small atom to explain, when nothing says where that atom is."""

import math

from bnpsim.arrays import Keys
from bnpsim.numerics import elementary
from bnpsim.numerics.branches import select
from bnpsim.numerics.jit import inlined
from bnpsim.numerics.streams import below, uniform

# Small atoms explain most where few are at risk or the hazard is low, so both ends get extra picks.
_FROM_START, _FROM_END = 0.1, 0.2


@inlined
def _octave(rank: int) -> int:
    return (elementary.to_bits(float(rank)) >> 52) - 1023


@inlined
def pick_event(stream: Keys, events: int) -> int:
    """It may be out of range.

    From an end, each octave of ranks is as likely as any other. Else the root of the rank from the last is uniform.
    """
    choice, start = uniform(stream), 1 << below(stream, _octave(events) + 1)
    rank, share = start + below(stream, start), uniform(stream)
    from_an_end = select(choice < _FROM_START, rank - 1, events - rank)
    return select(choice > _FROM_START + _FROM_END, events - 1 - int(events * share * share), from_an_end)


@inlined
def pick_chance(event: int, events: int) -> float:
    ends = _FROM_START / (1 << _octave(event + 1)) + _FROM_END / (1 << _octave(events - event))
    by_root = 1 / (math.sqrt(events) * (math.sqrt(events - event) + math.sqrt(events - event - 1)))
    return (1 - _FROM_START - _FROM_END) * by_root + ends / (_octave(events) + 1)
