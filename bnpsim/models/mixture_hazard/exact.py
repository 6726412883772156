"""Exact posterior moments for a few events, by summing over their partitions. It shares no code with the sampler.

With G(x) = gamma(x) + K(x), the marginal likelihood is exp(-int psi dlambda) * sum over partitions of prod w(C):

    psi = (G^sigma - gamma^sigma) / sigma,
    w(C) = Gamma(|C| - sigma) / Gamma(1 - sigma) * int G^(sigma - |C|) prod_(i in C) k(Y_i, x) lambda(dx).

E h(t)^m adds m events at t that bring no exposure, and E S(t)^m adds m subjects censored at t.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError
from bnpsim.kernels import StepKernel
from bnpsim.measures import GammaPrior
from bnpsim.numerics.jit import compiled
from bnpsim.posterior import as_times

MAX_EVENTS = 12


def moments(model: Any, data: SurvivalData, times: ArrayLike) -> pd.DataFrame:
    """`mean` and `sd` of each `quantity` (survival, hazard) at each `time`."""
    model = model.with_defaults(data)
    base, rows = log_marginal_likelihood(model, data), []
    for quantity in ("survival", "hazard"):
        for time in as_times(times):
            added = "censored_at" if quantity == "survival" else "events_at"
            first, second = (np.exp(log_marginal_likelihood(model, data, **{added: [time] * m}) - base) for m in (1, 2))
            rows.append({"quantity": quantity, "time": time, "mean": first, "sd": np.sqrt(max(second - first**2, 0))})
    return pd.DataFrame(rows)


def log_marginal_likelihood(
    model: Any, data: SurvivalData, events_at: ArrayLike = (), censored_at: ArrayLike = ()
) -> float:
    if data.event.sum() > MAX_EVENTS:
        raise InputError(f"exact moments take at most {MAX_EVENTS} events, not {data.event.sum()}")
    model = model.with_defaults(data)
    kernel, measure, sigma = model.kernel, model.measure, model.measure.sigma
    events, exits = np.append(data.time[data.event], events_at), np.append(data.time, censored_at)
    entries = np.empty(0) if data.entry is None else data.entry
    x, weights = _quadrature(kernel, np.concatenate([events, exits, entries]))
    exposure = kernel.integral(exits, x[:, None]).sum(axis=1) - kernel.integral(entries, x[:, None]).sum(axis=1)
    gamma = measure.gamma_at(x)
    log_ratio = np.log1p(exposure / gamma)
    exponent = weights @ (gamma**sigma * log_ratio * special.exprel(sigma * log_ratio))

    rate = gamma + exposure
    factors = np.ascontiguousarray(kernel.value(events[:, None], x) / rate)
    sizes = np.bitwise_count(np.arange(2 ** len(events)))
    blocks = _subset_integrals(factors, weights * rate**sigma) * special.poch(1 - sigma, np.maximum(sizes, 1) - 1.0)
    if not isinstance(measure.mass, GammaPrior):
        return float(np.log(_partition_sums(measure.mass * blocks, False)[0]) - measure.mass * exponent)
    shape, prior_rate, counts = measure.mass.shape, measure.mass.rate, np.arange(len(events) + 1)
    mass_integrals = special.poch(shape, counts) / (prior_rate + exponent) ** counts
    return float(np.log(_partition_sums(blocks, True) @ mass_integrals) - shape * np.log1p(exponent / prior_rate))


def _quadrature(kernel: Any, times: Floats) -> tuple[Floats, Floats]:
    """Gauss's rule against lambda, on panels within which the integrands are smooth."""
    if isinstance(kernel, StepKernel):
        clock, (_, _, lead, lag) = kernel.clock(np.append(times, 0)), kernel.window
        breaks = np.unique(np.maximum(np.concatenate([clock + lead, clock - lag, [0]]), 0))
        # Graded towards each end, where a small gamma or a fast decay makes a layer.
        near = 0.5 / 3.0 ** np.arange(22)
        grading = np.concatenate([[0], near[::-1], 1 - near[1:]])
        edges = np.append([low + (high - low) * grading for low, high in pairwise(breaks)], breaks[-1])
    else:
        low, high = np.log(kernel.support) if kernel.log_spaced else kernel.support
        edges = np.linspace(low, high, 161)
    nodes, weights = np.polynomial.legendre.leggauss(7)
    halves = np.diff(edges)[:, None] / 2
    x, weights = (edges[:-1, None] + halves * (1 + nodes)).ravel(), (halves * weights).ravel()
    if getattr(kernel, "log_spaced", False):
        x, weights = np.exp(x), weights * np.exp(x)
    return x, weights * kernel.base_density(x)


@compiled
def _subset_integrals(factors: Floats, weights: Floats) -> Floats:
    """For each subset of the rows, as a bit mask, the weighted sum of their product."""
    integrals, products = np.zeros(1 << len(factors)), np.empty(1 << len(factors))
    for node in range(len(weights)):
        products[0] = weights[node]
        for row in range(len(factors)):
            for subset in range(1 << row):
                products[subset + (1 << row)] = products[subset] * factors[row, node]
        for subset in range(len(products)):
            integrals[subset] += products[subset]
    return integrals


@compiled
def _partition_sums(blocks: Floats, by_count: bool) -> Floats:
    """The sum over partitions of the product of their blocks' weights; if asked, for each number of blocks."""
    columns = int(np.log2(len(blocks)) + 1.5) if by_count else 1
    sums = np.zeros((len(blocks), columns))
    sums[0, 0] = 1.0
    for subset in range(1, len(blocks)):
        lowest = subset & -subset
        rest = others = subset ^ lowest
        while True:
            for count in range(int(by_count), columns):
                sums[subset, count] += blocks[lowest | others] * sums[rest ^ others, count - int(by_count)]
            if others == 0:
                break
            others = (others - 1) & rest
    return sums[-1]
