"""Searching sorted values in compiled loops."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from bnpsim.numerics.jit import inlined


@intrinsic
def _select(context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_true(types.boolean, if_true, if_true), emit


# `a if condition else b`, with no branch. Left alone, LLVM makes one, which a coin toss mispredicts half the time.
select: Any = _select


@inlined
def count_below(values: np.ndarray, start: int, stop: int, bound: float) -> int:
    """The first index in start, ..., stop whose value is at least `bound`, by bisection."""
    start, length = np.int64(start), stop - start  # type: ignore[assignment]  # `select` needs one width
    while length > 0:
        half = length >> 1
        start = select(values[np.uint64(start + half)] < bound, start + length - half, start)
        length = half
    return start
