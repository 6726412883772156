"""Claims about the limits as the horizon grows, from `clt` experiments."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from bnpsim import kernels, theory
from bnpsim.claims import rules
from bnpsim.claims.base import KERNEL_NAMES, SLIDES, Claim, Result
from bnpsim.claims.rules import Comparison, Interval, exactly, within
from bnpsim.specs import build

H, M, V = theory.FUNCTIONALS
SYMBOLS = {H: "H", M: "M", V: "V"}
# A design must reach a horizon at which the prior's H(T) has at most this skewness.
MOST_SKEWNESS = 0.3
# The earlier horizon is the latest at which theory makes a gap at least this many times as large.
SHRINKAGE = 10
# The exact moments are followed until theory has shrunk their gap this many times more, and must end this close.
FAR_SHRINKAGE, FAR_GAP = 1e5, 2e-3


@dataclass(frozen=True)
class _Run:
    """One cell. `estimates` maps (functional, horizon, standardized_by or "raw", metric) to (estimate, mcse)."""

    name: str
    model: Any
    is_prior: bool
    estimates: dict[tuple[str, float, str, str], tuple[float, float]]
    last: float
    earlier: float | None
    decay: float  # a finite horizon's gap falls like T^-decay

    def interval(self, functional: str, horizon: float, source: str, metric: str) -> Interval:
        estimate, mcse = self.estimates.get((functional, horizon, source, metric), (math.nan, math.nan))
        if metric == "ks_distance":
            return rules.kolmogorov(estimate, self.interval(functional, horizon, "raw", "effective_draws").estimate)
        return (rules.log_normal if metric == "variance_ratio" else rules.normal)(estimate, mcse)

    def describe(self, functional: str, metric: str) -> str:
        return f"{self.name}, {metric} of {SYMBOLS[functional]} at T = {self.last:g}"

    def shrunk(self, functional: str, metric: str) -> rules.Range:
        """Where a gap may be at the last horizon: twice what theory's rate leaves of it from the earlier one."""
        assert self.earlier is not None
        ideal = 1.0 if metric == "variance_ratio" else 0.0
        _, low, high = self.interval(functional, self.earlier, "exact", metric)
        margin = 2 * (self.earlier / self.last) ** self.decay * max(abs(low - ideal), abs(high - ideal))
        return (0.0, margin) if metric == "ks_distance" else within(margin, ideal)

    def shrinks(self, functional: str, metrics: Sequence[str]) -> Iterator[Comparison]:
        for metric in metrics if self.earlier else ():
            measured = self.interval(functional, self.last, "exact", metric)
            yield Comparison(self.describe(functional, metric), measured, self.shrunk(functional, metric))


def _runs(result: Result, kernel: str) -> Iterator[_Run | Comparison]:
    """The kernel's cells whose horizons are long enough, with a broken comparison for any that failed."""
    tables = result.tables
    rows = pd.concat([tables[""], tables["printed"], tables["moments"].assign(standardized_by="raw")])
    for (truth, label, n), cell in rows.groupby(["truth", "model", "n"]):
        if result.kind(label) != kernel:
            continue
        name = f"{label}, {truth}, n = {n:.0f}" if n else f"{label}, prior"
        if cell["failed"].any():
            yield rules.missing(name)
            continue
        model = build("models", result.model(label)).with_defaults(None)
        *horizons, last = sorted(set(cell["horizon"].dropna()))
        if theory.cumulant(model, 3, last) > MOST_SKEWNESS * theory.cumulant(model, 2, last) ** 1.5:
            continue
        largest = cell.loc[cell["metric"] == "largest_observation", "estimate"].sum()
        decay, settled = 0.25 if kernel == "exponential" else 0.5, _settled(model.kernel, n, largest)
        usable = [horizon for horizon in horizons if settled <= horizon <= 1.001 * last / SHRINKAGE ** (1 / decay)]
        keys = cell[["functional", "horizon", "standardized_by", "metric"]].itertuples(index=False, name=None)
        estimates = dict(zip(keys, zip(cell["estimate"], cell["mcse"], strict=True), strict=True))
        name += " (unconverged)" if cell["unconverged"].any() else ""
        yield _Run(name, model, not n, estimates, last, max(usable, default=None), decay)


def _settled(kernel: Any, n: Any, largest: float) -> float:
    """From this horizon on, gaps fall at theory's rate: it is past the data, and past the kernel's memory."""
    if isinstance(kernel, kernels.Exponential):
        return max(n * largest, 100 * (kernel.scale or 1))
    return max(2 * largest, 4 * getattr(kernel, "tau", 0), 4 / getattr(kernel, "kappa", math.inf))


def _exact_gap(run: _Run, functional: str, horizon: float) -> dict[str, float]:
    """The prior's exact mean and variance, standardized by the theorem's constants."""
    limit = theory.limit(run.model, functional)
    assert limit is not None
    centre, sd = limit.centre(horizon), limit.sd(horizon)
    return {
        "mean_z": (theory.mean(run.model, functional, horizon) - centre) / sd,
        "variance_ratio": theory.variance(run.model, functional, horizon) / sd**2,
    }


def _gaussian_limit(run: _Run, functional: str) -> Iterator[Comparison]:
    if not (run.is_prior or run.earlier):
        return
    gap = _exact_gap(run, functional, run.last)
    for metric, expected in gap.items() if run.is_prior else ():
        measured = run.interval(functional, run.last, "limit", metric)
        yield Comparison(run.describe(functional, metric), measured, exactly(expected))
    yield from run.shrinks(functional, ["skewness", "ks_distance", *([] if run.is_prior else gap)])

    # Otherwise the allowance for a finite horizon would excuse a wrong constant.
    far = run.last * FAR_SHRINKAGE ** (1 / run.decay)
    for (metric, value), ideal in zip(_exact_gap(run, functional, far).items(), (0, 1), strict=True):
        what = f"{run.name}, exact {metric} of {SYMBOLS[functional]} at T = {far:g}"
        yield Comparison(what, rules.known(value), within(FAR_GAP, ideal))


def _against_printed(run: _Run) -> Iterator[Comparison]:
    """Both forms get the same allowance, in the units of H: the corrected form's own gap at this horizon."""
    limit, printed = theory.limit(run.model), theory.printed_limit(run.model)
    if not (limit and printed and (run.is_prior or run.earlier)):
        return
    gap = _exact_gap(run, H, run.last)
    shift, factor = abs(gap["mean_z"]), max(gap["variance_ratio"], 1 / gap["variance_ratio"])
    if not run.is_prior:
        shift, factor = shift + run.shrunk(H, "mean_z")[1], factor * run.shrunk(H, "variance_ratio")[1]
    printed_z = (printed.centre(run.last) - limit.centre(run.last)) / limit.sd(run.last)
    printed_ratio = (printed.sd(run.last) / limit.sd(run.last)) ** 2
    ranges = {
        "mean_z": (within(shift), within(shift, printed_z)),
        "variance_ratio": ((1 / factor, factor), (printed_ratio / factor, printed_ratio * factor)),
    }
    for metric, (stated, as_printed) in ranges.items():
        yield Comparison(run.describe(H, metric), run.interval(H, run.last, "limit", metric), stated, as_printed)


def _theorem(kernel: str, functional: str, result: Result) -> Iterator[Comparison]:
    for run in _runs(result, kernel):
        if isinstance(run, Comparison):
            yield run
            continue
        yield from _gaussian_limit(run, functional)
        if functional == H:
            yield from _against_printed(run)


def _shared_limit(kernel: str, result: Result) -> Iterator[Comparison]:
    for run in _runs(result, kernel):
        if isinstance(run, Comparison):
            yield run
        elif not run.is_prior:
            for functional in (H,) if kernel == "exponential" else (H, M, V):
                yield from run.shrinks(functional, ["mean_z", "variance_ratio", "skewness", "ks_distance"])


def _no_gaussian_limit(result: Result) -> Iterator[Comparison]:
    for run in _runs(result, "exponential"):
        if isinstance(run, Comparison):
            yield run
        elif run.is_prior and run.earlier:
            for functional in (M, V):
                _, low, high = run.interval(functional, run.earlier, "exact", "ks_distance")
                measured = run.interval(functional, run.last, "exact", "ks_distance")
                gaussian = run.shrunk(functional, "ks_distance")
                yield Comparison(run.describe(functional, "ks_distance"), measured, (low, high), gaussian)


def _trend(result: Result) -> Iterator[Comparison]:
    for kernel in KERNEL_NAMES:
        for run in _runs(result, kernel):
            if isinstance(run, Comparison):
                yield run
            elif run.is_prior and run.earlier:
                before = max(horizon for _, horizon, _, _ in run.estimates if horizon < run.last)
                limit = theory.limit(run.model)
                assert limit is not None
                growth = theory.mean(run.model, H, run.last) / theory.mean(run.model, H, before)
                gap = abs(math.log(growth, run.last / before) - limit.trend_exponent)
                measured = run.interval(H, run.last, "raw", "trend_exponent")
                yield Comparison(
                    run.describe(H, "trend_exponent"), measured, within(min(gap, 0.2), limit.trend_exponent)
                )


_SHRINKS = "have shrunk from an earlier horizon at half the theoretical rate or better"
_THEOREM_RULE = (
    "At the last horizon the prior's standardized mean and variance equal their exact finite-horizon values, and "
    f"those tend to 0 and 1. Skewness, KS distance and the posteriors' gaps {_SHRINKS}."
)
_LINEAR = {
    "ornstein_uhlenbeck": ("linear CLT 1", "T^(-1/2) [H(T) - sqrt(2/kappa) K1 T] tends to N(0, 2 K2/kappa)"),
    "dykstra_laud": ("linear CLT 2", "T^(-3/2) [H(T) - K1 T^2/2] tends to N(0, K2/3)"),
    "exponential": ("linear CLT 3", "T^(-1/4) [H(T) - K1 sqrt(T)] tends to N(0, (2 - sqrt 2) K2)"),
    "rectangular": ("applications (no formula printed)", "T^(-1/2) [H(T) - 2 tau K1 T] tends to N(0, 4 tau^2 K2)"),
}
_QUADRATIC = f"{SLIDES}, CLTs for linear and quadratic functionals"

CLAIMS = (
    *(
        Claim(
            f"linear_clt_{kernel}",
            f"With the {KERNEL_NAMES[kernel]} kernel, {formula}",
            f"{SLIDES}, {place}",
            "clt",
            _THEOREM_RULE,
            partial(_theorem, kernel, H),
        )
        for kernel, (place, formula) in _LINEAR.items()
    ),
    *(
        Claim(
            f"{functional}_clt_{kernel}",
            f"With the {name} kernel, the {words} has a Gaussian limit",
            _QUADRATIC,
            "clt",
            _THEOREM_RULE,
            partial(_theorem, kernel, functional),
        )
        for kernel, name in KERNEL_NAMES.items()
        for functional, words in ((M, "path-second moment"), (V, "path-variance"))
        if kernel != "exponential"
    ),
    Claim(
        "quadratic_limit_exponential",
        "With the exponential kernel, the quadratic functionals settle to a law that is not Gaussian",
        _QUADRATIC,
        "clt",
        "The prior's KS distance from the normal law is the same at the last horizon as at an earlier one. A Gaussian "
        "limit is rejected if it has not shrunk at half the linear theorem's rate.",
        _no_gaussian_limit,
    ),
    *(
        Claim(
            f"shared_limit_{kernel}",
            f"With the {name} kernel, the posterior has the prior's Gaussian limits, whatever n",
            f"{SLIDES}, applications and concluding remarks",
            "clt",
            f"For every n, the gaps in mean, variance, skewness and KS distance from the prior's limit {_SHRINKS}.",
            partial(_shared_limit, kernel),
        )
        for kernel, name in KERNEL_NAMES.items()
    ),
    Claim(
        "trend",
        "E H(T) grows like T^2 for the Dykstra-Laud kernel and at most like T otherwise, as the moment conditions need",
        f"{SLIDES}, Propositions 2(ii) and 3(ii)",
        "clt",
        "The slope of log mean against log T over the last two horizons is the stated power, allowing for the "
        "exact finite-horizon gap up to 0.2.",
        _trend,
    ),
)
