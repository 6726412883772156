"""One step of many random streams at once, which runs on vector registers."""

import numpy as np

from bnpsim.arrays import Floats, Keys
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import callee
from bnpsim.numerics.streams import _INCREMENT, _scramble

_ONE_BITS = 0x3FF << 52
_FRACTION_MASK = (1 << 52) - 1


@callee
def add_exponentials(states: Keys, scale: float, totals: Floats) -> None:
    """Add an exponential variate of mean `scale` to each total. states[k:] is the stream of totals[k]."""
    for index in range(len(states)):
        states[index] += _INCREMENT
        from_one_to_two = elementary.from_bits(_ONE_BITS | (_FRACTION_MASK & np.int64(_scramble(states[index]))))
        totals[index] -= scale * elementary.log(from_one_to_two - (1 - 2.0**-53))
