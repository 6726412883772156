"""Data for the mixture hazards' benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import bnpsim as bs

_GRID = np.concatenate([[0], np.geomspace(1e-14, 1e7, 400_001)])


@dataclass(frozen=True)
class Scenario:
    name: str
    kernel: bs.kernels.Kernel
    cumulative_hazard: Callable[[np.ndarray], np.ndarray]
    mean_censoring: float = 3.0

    def _invert(self, level: np.ndarray) -> np.ndarray:
        return np.interp(level, self.cumulative_hazard(_GRID), _GRID)

    def sample(self, n: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        lifetime, censoring = self._invert(rng.exponential(size=n)), rng.exponential(self.mean_censoring, size=n)
        return np.minimum(lifetime, censoring), lifetime <= censoring

    @property
    def probes(self) -> np.ndarray:
        return self._invert(-np.log1p(-np.array([0.1, 0.25, 0.5, 0.75, 0.9])))


_DL, _OU = bs.kernels.DykstraLaud(), bs.kernels.OrnsteinUhlenbeck(kappa=1)
_RECTANGULAR, _EXPONENTIAL = bs.kernels.Rectangular(tau=0.5), bs.kernels.Exponential(scale=1)

STANDARD = [
    Scenario("Dykstra-Laud", _DL, lambda t: t**2),
    Scenario("OU", _OU, lambda t: np.sqrt(2) * (t - 1 + np.exp(-t))),
    Scenario("rectangular", _RECTANGULAR, lambda t: 0.5 * t + 0.25 * t**2 + 0.15 * np.sin(2 * t)),
    Scenario("exponential", _EXPONENTIAL, lambda t: 2 * np.log1p(t)),
]
# Other truths and time scales. The sampler's constants were not tuned on the last two.
HELD_OUT = [
    Scenario("Dykstra-Laud, cubic hazard", _DL, lambda t: (t / 6) ** 4, 25),
    Scenario("OU, hump", bs.kernels.OrnsteinUhlenbeck(kappa=0.3), lambda t: np.log1p((t / 5) ** 2.5), 12),
    Scenario("rectangular, falling", bs.kernels.Rectangular(tau=0.04), lambda t: 4 * np.log1p(3 * t), 0.3),
    Scenario(
        "exponential, two scales", bs.kernels.Exponential(scale=20), lambda t: np.sqrt(1 + t / 2) - np.exp(-t / 40), 90
    ),
]
# With the sigma at which each is hard.
HARD = [
    (Scenario("exponential, unbounded hazard", _EXPONENTIAL, np.sqrt), 0.5),
    (Scenario("Dykstra-Laud, constant hazard", _DL, lambda t: 1.0 * t), 0.5),
    *[
        (Scenario(f"rectangular, tau = {tau}", bs.kernels.Rectangular(tau), STANDARD[2].cumulative_hazard), 0.5)
        for tau in (0.1, 0.05, 0.02)
    ],
    *[(scenario, 0.9) for scenario in STANDARD],
]
