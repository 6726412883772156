"""Measuring effective samples per CPU-second, and comparing two measurements.

A benchmark is a function from `quick` to an iterator of `Comparison`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

# From a seed to (chain, draw, probe). It does all the work that counts, and is already compiled.
Sample = Callable[[int], np.ndarray]


@dataclass(frozen=True)
class Speed:
    per_second: float
    r_hat: float = float("nan")


@dataclass(frozen=True)
class Comparison:
    feature: str
    case: str
    ours: Speed
    peer: Speed
    must_reach: float

    @property
    def ratio(self) -> float:
        return self.ours.per_second / self.peer.per_second


def side_by_side(ours: Sample, peer: Sample, repeats: int) -> tuple[Speed, Speed]:
    """For each, the median over seeds of the least bulk ESS per CPU-second, by ArviZ, with the worst R-hat.

    They take turns, since a shared machine's speed drifts.
    """
    found = np.array([[_effective_speed(sample, seed) for sample in (ours, peer)] for seed in range(repeats)])
    speeds, r_hats = np.median(found[..., 0], axis=0), found[..., 1].max(axis=0)
    return Speed(speeds[0], r_hats[0]), Speed(speeds[1], r_hats[1])


def _effective_speed(sample: Sample, seed: int) -> tuple[float, float]:
    start = time.process_time()
    draws = sample(seed)
    seconds = time.process_time() - start
    by_probe = np.moveaxis(np.asarray(draws), -1, 0)
    return array_stats.ess(by_probe).min() / seconds, array_stats.rhat(by_probe).max()
