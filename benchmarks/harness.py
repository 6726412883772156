"""Measuring effective samples per CPU-second, and comparing two measurements.

A benchmark is a function from `quick` to an iterator of `Comparison`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats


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


def effective_speed(sample: Callable[[int], np.ndarray], repeats: int = 3) -> Speed:
    """The median over seeds of the least bulk ESS per CPU-second, by ArviZ, with the worst R-hat.

    `sample(seed)` does all the work that counts, already compiled, and returns (chain, draw, probe).
    """
    speeds, r_hats = [], []
    for seed in range(repeats):
        start = time.process_time()
        draws = sample(seed)
        seconds = time.process_time() - start
        by_probe = np.moveaxis(np.asarray(draws), -1, 0)
        speeds.append(array_stats.ess(by_probe).min() / seconds)
        r_hats.append(array_stats.rhat(by_probe).max())
    return Speed(float(np.median(speeds)), float(max(r_hats)))
