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
    draws: np.ndarray | None = None  # of the last run


@dataclass(frozen=True)
class Comparison:
    feature: str
    case: str
    ours: Speed
    peer: Speed
    must_reach: float
    approximate_peer: bool = False

    @property
    def ratio(self) -> float:
        return self.ours.per_second / self.peer.per_second

    @property
    def shift(self) -> float:
        """The greatest gap between the two sides' means at a probe, in our posterior standard deviations."""
        ours, peer = (np.reshape(speed.draws, (-1, np.shape(speed.draws)[-1])) for speed in (self.ours, self.peer))
        return float(np.max(np.abs(peer.mean(axis=0) - ours.mean(axis=0)) / ours.std(axis=0)))


def side_by_side(ours: Sample, peer: Sample, repeats: int) -> tuple[Speed, Speed]:
    """For each, the median over seeds of the least bulk ESS per CPU-second, by ArviZ, with the worst R-hat.

    They take turns, since a shared machine's speed drifts.
    """
    runs = [[_effective_speed(sample, seed) for sample in (ours, peer)] for seed in range(repeats)]
    first, second = (
        Speed(float(np.median([run.per_second for run in side])), max(run.r_hat for run in side), side[-1].draws)
        for side in zip(*runs, strict=True)
    )
    return first, second


def _effective_speed(sample: Sample, seed: int) -> Speed:
    start = time.process_time()
    draws = sample(seed)
    seconds = time.process_time() - start
    by_probe = np.moveaxis(np.asarray(draws), -1, 0)
    return Speed(array_stats.ess(by_probe).min() / seconds, array_stats.rhat(by_probe).max(), draws)
