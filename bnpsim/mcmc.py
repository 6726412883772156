"""Running chains until they agree."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.numerics.diagnostics import ess_and_r_hat

TARGET_ESS = 400
TARGET_R_HAT = 1.01
# With fewer, even independent draws can miss the targets.
_FEWEST_JUDGED_PER_CHAIN = 250
FEWEST_JUDGED = 1000

# Called with what is being done, and the finished share of it.
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Convergence:
    """The least bulk ESS and the greatest R-hat over the monitored quantities."""

    ess: float
    r_hat: float
    worst: str
    thinning: int

    @property
    def converged(self) -> bool:
        return self.ess >= TARGET_ESS and self.r_hat <= TARGET_R_HAT

    def __str__(self) -> str:
        verdict = "converged" if self.converged else f"NOT converged (worst: {self.worst})"
        return f"{verdict}: least ESS {self.ess:.0f}, greatest R-hat {self.r_hat:.3f}"


def judge(monitored: Mapping[str, Floats], thinning: int) -> Convergence:
    """A NaN diagnostic fails, so leave out any quantity that is constant by construction."""
    ess, r_hat = ess_and_r_hat(np.stack(list(monitored.values()), axis=-1))
    return Convergence(float(ess.min()), float(r_hat.max()), list(monitored)[np.argmax(r_hat)], thinning)


def run_until_converged[Result](
    run: Callable[[int, int], Result],
    monitor: Callable[[Result], Mapping[str, Floats]],
    draws: int,
    chains: int,
    max_thinning: int,
) -> tuple[Result, Convergence]:
    """Call `run(draws, thinning)`, which carries the same chains on, with more thinning until the targets hold.

    It may reuse the later draws of the round before. `monitor` gives each judged quantity as (chain, draw).
    """
    judged = max(draws, _FEWEST_JUDGED_PER_CHAIN, math.ceil(FEWEST_JUDGED / chains))
    thinning = 1
    while True:
        result = run(judged, thinning)
        convergence = judge(monitor(result), thinning)
        if convergence.converged or thinning >= max_thinning:
            break
        # R-hat reliably passes 1.01 only at about twice the target ESS.
        shortfall = 2 * TARGET_ESS / convergence.ess if convergence.ess > 0 else 2
        thinning = min(max_thinning, thinning * min(8, max(2, round(shortfall))))
    if draws < judged:
        result = run(draws, thinning * math.ceil(judged / draws))
    return result, convergence
