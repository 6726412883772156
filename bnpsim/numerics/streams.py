"""Random numbers for compiled code, from streams that can be reopened anywhere at no cost.

A posterior draw stores a key in place of its infinitely many small jumps, and replays them on demand. NumPy
does not promise the same variates across versions, so stored results need a generator of their own.
A stream is a one-element uint64 array: the counter of SplitMix64 (Steele, Lea and Flood 2014).
Changing any function here changes what stored posteriors mean.
"""

import math
from collections.abc import Callable

import numpy as np

from bnpsim.arrays import Floats, Keys
from bnpsim.numerics.branches import usually
from bnpsim.numerics.jit import callee, inlined

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_LAYERS = 256


def new_keys(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Keys:
    """Independent keys. `new_keys(rng, 1)` is also a stream."""
    return rng.integers(0, 2**64, size=shape, dtype=np.uint64)


@inlined
def _scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def reopen(stream: Keys, key: np.uint64, branch: int) -> None:
    """Point `stream` at the start of the independent sequence that (key, branch) names."""
    stream[0] = _scramble(key + _scramble(np.uint64(branch) + _INCREMENT))


@inlined
def _bits(stream: Keys) -> np.uint64:
    stream[0] += _INCREMENT
    return _scramble(stream[0])


@inlined
def _open_unit(bits: np.uint64) -> float:
    return (float(np.int64(bits >> np.uint64(12))) + 0.5) * 2.0**-52


@inlined
def uniform(stream: Keys) -> float:
    """Uniform on the open interval (0, 1)."""
    return _open_unit(_bits(stream))


@inlined
def below(stream: Keys, count: int) -> int:
    """Uniform on 0, ..., count - 1."""
    return int(uniform(stream) * count)


@inlined
def log_uniform_rank(stream: Keys, most: int) -> int:
    """From 1 to `most`."""
    return min(int((most + 1.0) ** uniform(stream)), most)


def _ziggurat(
    density: Callable[[float], float], inverse: Callable[[float], float], tail_start: float, tail_area: float
) -> tuple[Floats, Floats]:
    """Widths and heights of equal-area layers under a falling density (Marsaglia and Tsang 2000)."""
    area = tail_start * density(tail_start) + tail_area
    widths = [area / density(tail_start), tail_start]
    while len(widths) < _LAYERS:
        widths.append(inverse(density(widths[-1]) + area / widths[-1]))
    widths.append(0.0)
    return np.array(widths), np.array([density(width) for width in widths])


_EXPONENTIAL_TAIL = 7.69711747013104972
_EXPONENTIAL_WIDTH, _EXPONENTIAL_HEIGHT = _ziggurat(
    lambda x: math.exp(-x), lambda y: -math.log(y), _EXPONENTIAL_TAIL, math.exp(-_EXPONENTIAL_TAIL)
)
_NORMAL_TAIL = 3.6541528853610088
_NORMAL_WIDTH, _NORMAL_HEIGHT = _ziggurat(
    lambda x: math.exp(-x * x / 2),
    lambda y: math.sqrt(-2 * math.log(y)),
    _NORMAL_TAIL,
    math.sqrt(math.pi / 2) * math.erfc(_NORMAL_TAIL / math.sqrt(2)),
)


@inlined
def _under_the_next_layer(stream: Keys, widths: Floats) -> tuple[bool, float, np.uint64]:
    """Whether a point needs no test, the point, and its bits. Once in a hundred it does, and the stream is put back."""
    bits = _bits(stream)
    layer = bits & np.uint64(_LAYERS - 1)
    x = _open_unit(bits) * widths[layer]
    if usually(x < widths[layer + np.uint64(1)]):
        return True, x, bits
    stream[0] -= _INCREMENT
    return False, x, bits


@inlined
def _sign(bits: np.uint64) -> float:
    return 1.0 - 2.0 * float(np.int64((bits >> np.uint64(8)) & np.uint64(1)))


@inlined
def exponential(stream: Keys) -> float:
    sure, x, _ = _under_the_next_layer(stream, _EXPONENTIAL_WIDTH)
    return x if sure else _tested_exponential(stream)


@inlined
def normal(stream: Keys) -> float:
    sure, x, bits = _under_the_next_layer(stream, _NORMAL_WIDTH)
    return x * _sign(bits) if sure else _tested_normal(stream)


@callee
def _tested_exponential(stream: Keys) -> float:
    while True:
        bits = _bits(stream)
        layer = np.int64(bits & np.uint64(_LAYERS - 1))
        x = _open_unit(bits) * _EXPONENTIAL_WIDTH[layer]
        if x < _EXPONENTIAL_WIDTH[layer + 1]:
            return x
        if layer == 0:
            return _EXPONENTIAL_TAIL - math.log(uniform(stream))
        low, high = _EXPONENTIAL_HEIGHT[layer], _EXPONENTIAL_HEIGHT[layer + 1]
        if low + (high - low) * uniform(stream) < math.exp(-x):
            return x


@callee
def _tested_normal(stream: Keys) -> float:
    while True:
        bits = _bits(stream)
        layer = np.int64(bits & np.uint64(_LAYERS - 1))
        sign, x = _sign(bits), _open_unit(bits) * _NORMAL_WIDTH[layer]
        if x < _NORMAL_WIDTH[layer + 1]:
            return sign * x
        while layer == 0:
            excess = -math.log(uniform(stream)) / _NORMAL_TAIL
            if -2 * math.log(uniform(stream)) > excess * excess:
                return sign * (_NORMAL_TAIL + excess)
        low, high = _NORMAL_HEIGHT[layer], _NORMAL_HEIGHT[layer + 1]
        if low + (high - low) * uniform(stream) < math.exp(-x * x / 2):
            return sign * x


@inlined
def _gamma_from_one(stream: Keys, shape: float) -> float:
    """Marsaglia and Tsang's method, for shape >= 1."""
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        x = normal(stream)
        v = (1 + c * x) ** 3
        if v <= 0:
            continue
        u = uniform(stream)
        if u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v)):
            return d * v


@callee
def gamma(stream: Keys, shape: float) -> float:
    """Gamma(shape, rate 1). It underflows to 0 for a tiny shape: see `log_gamma`."""
    if shape == 1:
        return exponential(stream)
    if shape > 1:
        return _gamma_from_one(stream, shape)
    return _gamma_from_one(stream, shape + 1) * math.exp(-exponential(stream) / shape)


@callee
def log_gamma(stream: Keys, shape: float) -> float:
    """The logarithm of a Gamma(shape, rate 1) variate."""
    if shape >= 1:
        return math.log(_gamma_from_one(stream, shape))
    return math.log(_gamma_from_one(stream, shape + 1)) - exponential(stream) / shape
