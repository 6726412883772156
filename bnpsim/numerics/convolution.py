"""Convolution by direct sums, which keep the relative accuracy of small terms as a Fourier transform would not."""

from bnpsim.arrays import Floats
from bnpsim.numerics.elementary import multiply_add
from bnpsim.numerics.jit import callee

PADDING = 8


@callee
def convolve(values: Floats, count: int, weights: Floats, sums: Floats) -> None:
    """The last sums of values[j] * weights[PADDING + m - j] over j <= m, for m < count.

    `weights` begins with zeros, and `values` has as much room after its `count`.
    """
    for index in range(PADDING):
        values[count + index] = 0.0
    for index in range(len(sums)):
        sums[index] = 0.0
    # Eight values at a time, so that a sum is loaded and stored once for eight products.
    for first in range(0, count, PADDING):
        start = max(first, count - len(sums))
        lagged, part = weights[start - first + 1 :], sums[start - count + len(sums) :]
        a, b, c, d, e, f, g, h = (
            values[first], values[first + 1], values[first + 2], values[first + 3],
            values[first + 4], values[first + 5], values[first + 6], values[first + 7],
        )  # fmt: skip
        for m in range(len(part)):
            one = multiply_add(a, lagged[m + 7], multiply_add(b, lagged[m + 6], part[m]))
            two = multiply_add(e, lagged[m + 3], f * lagged[m + 2])
            one = multiply_add(c, lagged[m + 5], multiply_add(d, lagged[m + 4], one))
            two = multiply_add(g, lagged[m + 1], multiply_add(h, lagged[m], two))
            part[m] = one + two
