"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021).

All quantities are done at once, because a study asks for these tens of thousands of times.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from bnpsim.arrays import Floats
from bnpsim.numerics.jit import compiled

_FEWEST_DRAWS = 8
# Bounds the work on a stuck chain, whose ESS is by then far below any target.
_LONGEST_LAG = 4000


def ess_and_r_hat(draws: Floats) -> tuple[Floats, Floats]:
    """For draws of shape (chain, draw, quantity). Both are NaN for a quantity that never moves or has a NaN."""
    chains, length, quantities = draws.shape
    if length < _FEWEST_DRAWS:
        return np.full(quantities, np.nan), np.full(quantities, np.nan)
    half = length // 2
    halves = np.concatenate([draws[:, :half], draws[:, length - half :]])
    rows = np.ascontiguousarray(halves.reshape(2 * chains * half, quantities).T, dtype=float)
    ess, r_hat = _diagnose(rows, np.argsort(rows, axis=1), _normal_scores(rows.shape[1]), 2 * chains)
    return ess, r_hat


@lru_cache(maxsize=4)
def _normal_scores(size: int) -> Floats:
    """Blom's scores for the ranks 1, 1.5, 2, ..., size; ties take half ranks."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


@compiled
def _diagnose(rows: Floats, orders: np.ndarray, scores: Floats, chains: int) -> Floats:
    result = np.full((2, len(rows)), np.nan)
    for index in range(len(rows)):
        row, order = rows[index], orders[index]
        if not row[order[0]] < row[order[-1]]:
            continue
        bulk = _rank_normalise(row, order, scores).reshape(chains, -1)
        distance, distance_order = _distance_from_median(row, order)
        tail = _rank_normalise(distance, distance_order, scores).reshape(chains, -1)
        bulk_within, bulk_total = _centre(bulk)
        tail_within, tail_total = _centre(tail)
        result[0, index] = row.size / _autocorrelation_time(bulk, bulk_within, bulk_total)
        result[1, index] = np.sqrt(np.fmax(bulk_total / bulk_within, tail_total / tail_within))
    return result


@compiled
def _rank_normalise(values: Floats, order: np.ndarray, scores: Floats) -> Floats:
    normalised = np.empty(len(values))
    first = 0
    while first < len(values):
        last = first
        while last + 1 < len(values) and values[order[last + 1]] == values[order[first]]:
            last += 1
        for position in range(first, last + 1):
            normalised[order[position]] = scores[first + last]
        first = last + 1
    return normalised


@compiled
def _distance_from_median(values: Floats, order: np.ndarray) -> tuple[Floats, np.ndarray]:
    """The distances and their order, which is a merge of the two sorted halves."""
    size = len(values)
    left, right = size // 2 - 1, size // 2
    median = (values[order[left]] + values[order[right]]) / 2
    distance, merged = np.empty(size), np.empty_like(order)
    for position in range(size):
        distance[position] = 0.0 if values[position] == median else abs(values[position] - median)
    for position in range(size):
        if right == size or (left >= 0 and distance[order[left]] <= distance[order[right]]):
            merged[position] = order[left]
            left -= 1
        else:
            merged[position] = order[right]
            right += 1
    return distance, merged


@compiled
def _centre(values: Floats) -> tuple[float, float]:
    """Centre each chain in place, and return the within-chain and the total variance."""
    chains, length = values.shape
    squares = means = squared_means = 0.0
    for chain in range(chains):
        mean = values[chain].sum() / length
        means += mean
        squared_means += mean * mean
        for draw in range(length):
            values[chain, draw] -= mean
            squares += values[chain, draw] ** 2
    between = (squared_means - means * means / chains) / (chains - 1)
    return squares / (chains * (length - 1)), squares / (chains * length) + between


@compiled
def _autocorrelation(centred: Floats, lag: int, within: float, total: float) -> float:
    products = 0.0
    for chain in range(len(centred)):
        for draw in range(centred.shape[1] - lag):
            products += centred[chain, draw] * centred[chain, draw + lag]
    return 1 - (within - products / centred.size) / total


@compiled
def _autocorrelation_time(centred: Floats, within: float, total: float) -> float:
    """Geyer's initial monotone sequence: sum pairs of autocorrelations while they stay positive."""
    time, pair, even = -1.0, np.inf, 1.0
    for lag in range(0, min(centred.shape[1] - 4, _LONGEST_LAG), 2):
        pair = min(pair, even + _autocorrelation(centred, lag + 1, within, total))
        if pair <= 0:
            break
        time += 2 * pair
        even = _autocorrelation(centred, lag + 2, within, total)
    return max(time + max(even, 0.0), 1 / np.log10(centred.size))
