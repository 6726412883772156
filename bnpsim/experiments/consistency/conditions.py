"""Whether the consistency theorem of De Blasi (2007) and its Propositions 1 to 3 cover a cell.

The truth is judged by its hazard's values until S = exp(-40), so the user's own is treated like any other.
"""

import math
from typing import Any

import numpy as np

from bnpsim import kernels
from bnpsim.arrays import Floats
from bnpsim.measures import GammaPrior
from bnpsim.truths import KernelMixture, Truth

COVERED = "covered"
# Well above the error of an integrated hazard.
_NOISE = 1e-8
_MOST_TIMES = 20_000


def theory_label(model: Any, truth: Truth, censored: bool) -> str:
    """`COVERED`, or every condition that fails."""
    return "; ".join([*failed_conditions(model, truth), *(["censoring"] if censored else [])]) or COVERED


def failed_conditions(model: Any, truth: Truth) -> list[str]:
    if not hasattr(model, "kernel"):
        return ["not a mixture hazard"]
    kernel: Any = model.kernel
    measure: Any = model.measure
    kind = type(kernel)
    if kind not in (kernels.DykstraLaud, kernels.Rectangular, kernels.OrnsteinUhlenbeck, kernels.Exponential):
        return ["not one of the four kernels"]
    times = _times(truth)
    hazards, at_zero = truth.hazard(times), _hazard_at_zero(truth)
    steps = kind is not kernels.Exponential
    by_construction = isinstance(truth, KernelMixture) and truth.kernel == kernel
    failures = {
        "h0 is no mixture of the kernel": not (by_construction or _is_mixture(kernel, truth, times, hazards, at_zero)),
        "sigma = 0": steps and measure.sigma == 0,
        "gamma varies": steps and callable(measure.gamma),
        "mass is random": isinstance(measure.mass, GammaPrior),
        "h0(0) > 0": kind in (kernels.DykstraLaud, kernels.OrnsteinUhlenbeck) and at_zero > 0,
        "h0(0) is infinite": not steps and math.isinf(at_zero),
        "h0 = 0 somewhere": bool((hazards == 0).any()),
        "h0 jumps": steps and _jumps(truth, times, hazards),
        "infinite mean": not _has_moment(truth, 1),
        "infinite variance": kind is kernels.DykstraLaud and _has_moment(truth, 1) and not _has_moment(truth, 2),
    }
    return [name for name, failed in failures.items() if failed]


def _reach(truth: Truth, levels: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return truth.inverse_cumulative_hazard(levels).clip(1e-150, 1e150)


def _times(truth: Truth) -> Floats:
    """Dense where lifetimes end, and also where none do."""
    by_probability = _reach(truth, np.geomspace(1e-12, 40, 600))
    first, bulk, last = 0.99 * by_probability[0], float(truth.quantile(0.99)), by_probability[-1]
    beside_knots = np.outer(truth.knots, [1 - 1e-6, 1 + 1e-6]).ravel().clip(first, last)
    parts = [by_probability, np.geomspace(first, last, 400), np.linspace(first, bulk, 1000), beside_knots]
    return np.unique(np.concatenate(parts))


def _hazard_at_zero(truth: Truth) -> float:
    """The limit from the right, since a formula may be undefined at 0 itself."""
    nearer, near = truth.hazard(truth.quantile(0.5) * np.array([2.0**-60, 2.0**-50]))
    return math.inf if nearer > near * (1 + 1e-4) else 0.0 if nearer < near * (1 - 1e-4) else float(nearer)


def _has_moment(truth: Truth, order: int) -> bool:
    """t h(t) tends to the order of the first infinite moment."""
    times = _reach(truth, np.array([20.0, 40.0]))
    far, further = times * truth.hazard(times)
    return further > order * (1 + 1e-6) or further > 1.1 * far


def _jumps(truth: Truth, times: Floats, hazards: Floats) -> bool:
    """Halve the cells whose slope stands out most from their neighbours'. Only a jump survives that."""
    slopes = np.abs(np.diff(hazards)) / np.diff(times)
    floor = _NOISE * hazards[1:] / np.diff(times) + 1e-300
    suspects = np.argsort(slopes / (np.roll(slopes, 1) + np.roll(slopes, -1) + floor))[-16:]
    left, right, before, after = times[suspects], times[suspects + 1], hazards[suspects], hazards[suspects + 1]
    size = np.maximum(before, after)
    for _ in range(40):
        middle = (left + right) / 2
        value = truth.hazard(middle)
        first = np.abs(value - before) > np.abs(after - value)
        left, before = np.where(first, [left, before], [middle, value])
        right, after = np.where(first, [middle, value], [right, after])
    return bool((np.abs(after - before) > 1e-4 * size).any())


def _is_mixture(kernel: Any, truth: Truth, times: Floats, hazards: Floats, at_zero: float) -> bool:
    if type(kernel) is kernels.Exponential:
        return _never_falls(hazards[::-1]) and _is_completely_monotone(truth, times[0], times[-1])
    if hasattr(kernel, "tau"):
        return math.isfinite(at_zero) and _is_moving_sum(truth, kernel.tau, times[-1], at_zero)
    # h exp(kappa t) is a measure's distribution function, and Dykstra and Laud's kernel has kappa = 0.
    return _never_falls(hazards, np.exp(-getattr(kernel, "kappa", 0.0) * np.diff(times)))


def _never_falls(values: Floats, decay: Floats | float = 1.0) -> bool:
    return bool(np.all(values[1:] >= values[:-1] * decay * (1 - _NOISE)))


def _is_completely_monotone(truth: Truth, first: float, last: float) -> bool:
    """Divided differences alternate in sign (up to the sixth), and h falls all the way to 0."""
    times = np.geomspace(first, last, int(2 * np.log2(last / first)) + 8)
    differences = truth.hazard(times)
    noise = _NOISE * differences
    ratio = times[1] / times[0]
    for order in range(1, 7):
        # Each difference is scaled by a power of its first time, which keeps its sign and avoids overflow.
        shift = ratio ** (1 - order)
        differences, noise = differences[:-1] - shift * differences[1:], noise[:-1] + shift * noise[1:]
        if np.any(differences < -noise):
            return False
    far, further = truth.hazard(last * np.array([1e6, 2e6]))
    return further <= far * (1 - 1e-6)


def _is_moving_sum(truth: Truth, tau: float, last: float, at_zero: float) -> bool:
    """h(t) = mu0(t - tau, t + tau], so mu0 at x + 2 tau is mu0 at x plus the rise of h at x + tau.

    Falls of h must therefore be paid for by earlier rises at the same phase, or from mu0(0, tau] = h(0).
    """
    periods = min(math.ceil(last / (2 * tau)), _MOST_TIMES // 2)
    phases = 2 * min(64, _MOST_TIMES // (2 * periods))
    hazards = np.append(at_zero, truth.hazard(2 * tau / phases * np.arange(1, periods * phases + 1, dtype=float)))
    with np.errstate(invalid="ignore"):
        rises = np.diff(hazards).reshape(periods, phases).cumsum(axis=0)
        noise = _NOISE * hazards[1:].reshape(periods, phases).cumsum(axis=0)
        debts = np.maximum(-np.nan_to_num(rises + noise).min(axis=0), 0)
    return not debts[: phases // 2].any() and debts.sum() <= at_zero
