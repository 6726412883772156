"""exp and log in plain arithmetic, so that a compiled loop over them runs on vector registers.

A call to the C library stops that, and costs about four times as much. These are good to a few units in the
last place. They do not handle NaN, and the logarithms need finite arguments above 1e-307.
"""

import math
from itertools import batched
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from bnpsim.numerics.jit import inlined

_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to a whole number, which then sits in the low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
ONE_BITS, FRACTION_MASK = 1023 << 52, (1 << 52) - 1
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, 1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@intrinsic
def _to_bits(context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.int64))

    return types.int64(types.float64), emit


@intrinsic
def _from_bits(context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float64))

    return types.float64(types.int64), emit


@intrinsic
def _estrin(context: Any, x: Any, coefficients: Any) -> Any:
    """Terms are joined in pairs, so fewer steps wait for one another. The constant comes last, to round only once."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def line(slope: Any, at: Any, intercept: Any) -> Any:
            return builder.fadd(builder.fmul(slope, at, flags=["contract"]), intercept, flags=["contract"])

        constant, *terms = (builder.extract_value(arguments[1], index) for index in reversed(range(len(coefficients))))
        power = arguments[0]
        while len(terms) > 1:
            terms = [line(pair[1], power, pair[0]) if pair[1:] else pair[0] for pair in batched(terms, 2, strict=False)]
            power = builder.fmul(power, power)
        return line(terms[0], arguments[0], constant)

    return types.float64(types.float64, coefficients), emit


@intrinsic
def _add_in_any_order(context: Any, total: Any, term: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=["reassoc"])

    return types.float64(types.float64, types.float64), emit


# Compiled code calls an intrinsic without its first argument, which a type checker cannot know.
to_bits: Any = _to_bits
from_bits: Any = _from_bits
# polynomial(x, coefficients), with the highest power first.
polynomial: Any = _estrin
# `total = accumulate(total, term)` lets a loop keep several partial sums at once.
accumulate: Any = _add_in_any_order


@inlined
def multiply_add(first: float, second: float, term: float) -> float:
    """In one step, where the processor has one."""
    return polynomial(first, (second, term))


@inlined
def _split_exp(x: float) -> tuple[float, float]:
    """exp(x) as scale * (1 + excess), where scale is a power of two."""
    x = -708.0 if x < -708.0 else 709.0 if x > 709.0 else x
    rounded = x * (1 / math.log(2)) + _ROUNDER
    power = rounded - _ROUNDER
    rest = x - power * _LOG2_HIGH - power * _LOG2_LOW
    return from_bits((to_bits(rounded) + 1023) << 52), rest + rest * rest * polynomial(rest, _EXP_SERIES)


@inlined
def exp(x: float) -> float:
    """x is clipped to [-708, 709]."""
    scale, excess = _split_exp(x)
    return scale + scale * excess


@inlined
def floored_exp(x: float) -> float:
    """At least exp(-300), since products that come near the very smallest floats are slow."""
    return exp(-300.0 if x < -300.0 else x)


@inlined
def expm1(x: float) -> float:
    scale, excess = _split_exp(x)
    return (scale - 1) + scale * excess


@inlined
def _split_log(x: float) -> tuple[float, float]:
    """x as 2^power * (1 + excess), where the second factor is within a factor of root 2 of 1."""
    shifted = to_bits(x) + (ONE_BITS - _ROOT_HALF_BITS)
    power = from_bits(_ROUNDER_BITS + np.int64(np.uint64(shifted) >> np.uint64(52))) - (_ROUNDER + 1023)
    return power, from_bits((shifted & FRACTION_MASK) + _ROOT_HALF_BITS) - 1


@inlined
def _join_log(power: float, excess: float) -> float:
    ratio = excess / (2 + excess)
    return power * math.log(2) + ratio * polynomial(ratio * ratio, _ATANH_SERIES)


@inlined
def log(x: float) -> float:
    power, excess = _split_log(x)
    return _join_log(power, excess)


@inlined
def log1p(x: float) -> float:
    power, excess = _split_log(1 + x)
    return _join_log(power, x if power == 0 else excess)
