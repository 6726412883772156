"""Claims about the posterior as the sample grows, from `consistency` experiments."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bnpsim.claims import rules
from bnpsim.claims.base import KERNEL_NAMES, SLIDES, SURVEY, Claim, Result
from bnpsim.claims.rules import Comparison
from bnpsim.experiments.consistency.conditions import COVERED
from bnpsim.experiments.samples import true_distribution
from bnpsim.truths.base import Truth

# What a design needs. Even a Dirichlet process leaves the mass 2 exp(-n epsilon^2) outside a neighbourhood.
LEAST_N_EPSILON_SQUARED = 20
LEAST_GROWTH = 10
FEWEST_REPLICATES = 10
MOST_MASS = 0.05


def _uncensored_series(result: Result, kinds: Sequence[str]) -> Iterator[tuple[str, Any, Any, pd.DataFrame]]:
    """For each truth and model of these kinds: a name, the two, and their rows over n."""
    table = result.tables[""]
    uncensored = table[pd.to_numeric(table["censoring"], errors="coerce") == 0]
    for (truth, label), series in uncensored.groupby(["truth", "model"]):
        if result.kind(label) in kinds:
            yield f"{label}, {truth}", truth, label, series


def _interval(row: Any) -> rules.Interval:
    return rules.student(row.estimate, row.mcse, row.completed)


def _describe(name: str, row: Any) -> str:
    troubles = "".join(f", {count} {kind}" for kind in ("failed", "unconverged") if (count := getattr(row, kind)))
    what = f"mass outside {row.epsilon:g}" if row.metric == "mass_outside" else "mean distance"
    return f"{name}, {what} at n = {row.n} ({row.completed} replicates{troubles})"


def _concentrates(kinds: Sequence[str], result: Result) -> Iterator[Comparison]:
    for name, _, label, series in _uncensored_series(result, kinds):
        first, last = series[series["n"] == series["n"].min()], series[series["n"] == series["n"].max()]
        covered = result.kind(label) == "dirichlet_process" or (series["theory"] == COVERED).all()
        long_enough = series["n"].max() >= LEAST_GROWTH * series["n"].min()
        if not (covered and long_enough and series["planned"].min() >= FEWEST_REPLICATES):
            continue
        if not (first["completed"].any() and last["completed"].any()):
            yield rules.missing(name)
            continue
        masses = last[
            (last["metric"] == "mass_outside") & (last["n"] * last["epsilon"] ** 2 >= LEAST_N_EPSILON_SQUARED)
        ]
        if masses.empty:
            continue
        for row in masses.sort_values("epsilon").itertuples():
            yield Comparison(_describe(name, row), _interval(row), (-math.inf, MOST_MASS), strict=True)
        start = first.loc[first["metric"] == "distance", "estimate"].iloc[0]
        for row in last[last["metric"] == "distance"].itertuples():
            yield Comparison(_describe(name, row), _interval(row), (-math.inf, start), strict=True)


def out_of_reach(truth: Truth, epsilon: float, rising: bool) -> bool:
    """Whether no survival curve with a rising (or falling) hazard comes within epsilon of the truth.

    A rising hazard makes H(t) / t rise, which the bounds on H at two times can rule out.
    """
    survival = np.linspace(1, 0, 201)[1:-1]
    times = truth.quantile(1 - survival)
    with np.errstate(divide="ignore"):
        least, most = (-np.log(np.clip(survival + sign * epsilon, 0, 1)) / times for sign in (1, -1))
    return bool((np.maximum.accumulate(least) > most).any() if rising else (least > np.minimum.accumulate(most)).any())


def _stays_away(result: Result) -> Iterator[Comparison]:
    for name, truth, label, series in _uncensored_series(result, ["dykstra_laud", "exponential"]):
        last = series[(series["n"] == series["n"].max()) & (series["metric"] == "mass_outside")]
        distribution = true_distribution(result.catalogue.truths[str(truth)])
        for row in last[last["completed"] > 1].itertuples():
            # The tenth to spare covers the grid on which the distance is measured.
            if out_of_reach(distribution, 1.1 * row.epsilon, rising=result.kind(label) == "dykstra_laud"):
                yield Comparison(_describe(name, row), _interval(row), (1 - MOST_MASS, math.inf), strict=True)


_RULE = (
    f"In every uncensored cell that meets the conditions, at the largest n: the posterior mass outside each "
    f"neighbourhood with n epsilon^2 >= {LEAST_N_EPSILON_SQUARED} is below {MOST_MASS} beyond Monte Carlo error, "
    "and the mean distance is below that at the smallest n."
)


def _consistent(id: str, statement: str, source: str, *kinds: str) -> Claim:
    return Claim(id, statement, source, "consistency", _RULE, partial(_concentrates, kinds))


CLAIMS = (
    _consistent(
        "consistency_theorem",
        "The posterior is weakly consistent at a mixture hazard that is positive from time 0 on",
        f"{SLIDES}, weak consistency theorem",
        "rectangular",
        "exponential",
    ),
    *(
        _consistent(
            f"proposition_1_{kernel}",
            f"With the {KERNEL_NAMES[kernel]} kernel, consistency holds also when the true hazard starts at 0",
            f"{SLIDES}, Proposition 1",
            kernel,
        )
        for kernel in ("dykstra_laud", "ornstein_uhlenbeck")
    ),
    *(
        _consistent(
            f"proposition_2_{kernel}",
            f"The {KERNEL_NAMES[kernel]} kernel with a generalized gamma measure, sigma > 0, is weakly consistent",
            f"{SLIDES}, Proposition 2",
            kernel,
        )
        for kernel in ("dykstra_laud", "rectangular", "ornstein_uhlenbeck")
    ),
    _consistent(
        "proposition_3_exponential",
        "The exponential kernel is weakly consistent at a completely monotone hazard that is finite at 0",
        f"{SLIDES}, Proposition 3",
        "exponential",
    ),
    Claim(
        "monotone_kernels",
        "The Dykstra-Laud and exponential kernels give monotone hazards, and stay away from a truth of another shape",
        f"{SLIDES}, kernels, and the theorem's assumption on h0",
        "consistency",
        "Wherever the true hazard's shape puts every monotone hazard outside a neighbourhood, the posterior mass "
        f"outside it is above {1 - MOST_MASS} at the largest n.",
        _stays_away,
    ),
    _consistent(
        "dirichlet_consistency",
        "The Dirichlet process posterior converges to the truth, as the empirical distribution does",
        f"{SURVEY}, section 2.2.1",
        "dirichlet_process",
    ),
)
