"""One step of many random streams at once, which runs on vector registers."""

import numpy as np

from bnpsim.arrays import Floats, Keys
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import callee
from bnpsim.numerics.streams import _INCREMENT, _scramble


@callee
def add_exponentials(states: Keys, scale: float, totals: Floats, work: Floats) -> None:
    """Add an exponential variate of mean `scale` to each total. states[k:] is the stream of totals[k].

    In two short loops the processor overlaps more of the logarithms than in one long one.
    """
    for index in range(len(states)):
        states[index] += _INCREMENT
        fraction = elementary.FRACTION_MASK & np.int64(_scramble(states[index]))
        work[index] = elementary.from_bits(elementary.ONE_BITS | fraction) - (1 - 2.0**-53)
    for index in range(len(states)):
        totals[index] -= scale * elementary.log(work[index])
