"""Searching sorted values in compiled loops."""

import numpy as np

from bnpsim.numerics.branches import select
from bnpsim.numerics.jit import inlined


@inlined
def count_below(values: np.ndarray, start: int, stop: int, bound: float) -> int:
    """The first index in start, ..., stop whose value is at least `bound`, by bisection."""
    start, length = np.int64(start), stop - start  # type: ignore[assignment]  # `select` needs one width
    while length > 0:
        half = length >> 1
        start = select(values[np.uint64(start + half)] < bound, start + length - half, start)
        length = half
    return start
