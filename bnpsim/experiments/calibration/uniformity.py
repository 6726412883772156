"""An exact simultaneous test that ranks are uniform, and its band for their ECDF.

The statistic is the least two-sided binomial tail probability over the ECDF's steps. Independent Poisson counts
given their total are multinomial, so convolving them step by step gives the statistic's exact law.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import bdtr, bdtrc, gammaln

from bnpsim.arrays import Floats, Ints

# Below this, 1 - P(inside) is lost to rounding, and Bonferroni's bound takes over.
_SMALLEST_EXACT = 1e-9


def p_value(counts: Ints) -> float:
    """`counts` has the number of replicates with each possible rank."""
    tails = _tails(int(counts.sum()), len(counts))
    least = float(tails[np.arange(len(tails)), np.cumsum(counts)[:-1]].min())
    return len(tails) * least if least < _SMALLEST_EXACT else _chance_of_reaching(tails, least)


@lru_cache(maxsize=16)
def band(replicates: int, ranks: int, level: float = 0.95) -> tuple[Floats, Floats]:
    """Limits that the whole ECDF stays within with at least this probability, at every rank but the last."""
    tails = _tails(replicates, ranks)
    low, high = (1 - level) / (2 * ranks), 1.0
    while high > 1.001 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if _chance_of_reaching(tails, middle) <= 1 - level else (low, middle)
    inside = tails > low
    return inside.argmax(axis=1) / replicates, 1 - inside[:, ::-1].argmax(axis=1) / replicates


@lru_cache(maxsize=4)
def _tails(replicates: int, ranks: int) -> Floats:
    """The two-sided tail probability of each cumulative count, as (step, count)."""
    share, count = np.arange(1, ranks)[:, None] / ranks, np.arange(replicates + 1)
    return np.minimum(1, 2 * np.minimum(bdtr(count, replicates, share), bdtrc(count - 1, replicates, share)))


def _chance_of_reaching(tails: Floats, least: float) -> float:
    steps, size = tails.shape
    replicates = size - 1
    mean = replicates / (steps + 1)
    increment = _poisson(np.arange(int(mean + 12 * math.sqrt(mean)) + 30), mean)
    inside = np.eye(1, size)[0]
    for step in tails:
        # The margin keeps mirror-image counts, whose tails differ only by rounding, on the same side.
        inside = np.convolve(inside, increment)[:size] * (step > least * (1 + 1e-9))
    return float(max(0.0, 1 - np.convolve(inside, increment)[replicates] / _poisson(np.array(replicates), replicates)))


def _poisson(count: Ints, mean: float) -> Floats:
    return np.exp(count * math.log(mean) - mean - gammaln(count + 1))
