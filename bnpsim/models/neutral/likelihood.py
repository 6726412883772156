"""The likelihood of proportional hazards, with a Dirichlet or gamma baseline integrated out.

With R the weight at risk in a cell, and c its concentration at the cell's end, the cell contributes

    Dirichlet   log Gamma(c + R) - log Gamma(c + shape + R), less the same at R = 0;
    gamma       -shape log(1 + R / c),

where shape is the integral of c dL0 over the cell. Events contribute c h0 times the integral in `ties`.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from bnpsim.arrays import Floats, Ints
from bnpsim.models.neutral.cells import Cells, exponentiate, sum_risk
from bnpsim.models.neutral.posterior import Update
from bnpsim.models.neutral.ties import NODES, log_tie_integral
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import callee, compiled, inlined
from bnpsim.truths.base import as_truth

# From here on, the asymptotic series for the gamma function are good to twelve digits.
_LARGE = 12.0
_STIRLING = (-1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


class Likelihood(NamedTuple):
    """`covariates` is (covariate, subject). The first `untied` of `event_cells` have one event each."""

    cells: Cells
    covariates: Floats
    c: Floats
    shape: Floats
    event_cells: Ints
    event_first: Ints
    event_c: Floats
    untied: int
    dirichlet: bool


class Work(NamedTuple):
    log_weights: Floats
    weights: Floats
    risk: Floats
    survivors: Floats
    dying: Floats
    sums: Floats
    nodes: Floats


def make_likelihood(update: Update, covariates: Floats) -> tuple[Likelihood, Work]:
    """`covariates` has the data's rows."""
    cells, levels, dirichlet = update.cells, update.cell_levels[:-1], update.prior.beta_family
    c, rise = update.prior.concentration(cells.ends[:-1], levels), np.diff(levels, prepend=0)
    shape = update.prior.concentration(cells.ends[:-1], levels - rise) * (-np.expm1(-rise) if dirichlet else rise)
    shape[cells.at_risk[:-1] == 0] = 0
    tied = update.deaths > 1
    events = np.append(update.event_cells[~tied], update.event_cells[tied])
    columns = np.ascontiguousarray(covariates[cells.order].T)
    likelihood = Likelihood(
        cells, columns, c, shape, events, cells.first[events], c[events], int((~tied).sum()), dirichlet
    )
    subjects, groups = len(cells.order), len(events)
    sizes = (subjects, subjects, len(cells.ends), groups, groups, (4, subjects + 1), (3, NODES))
    return likelihood, Work(*(np.zeros(size) for size in sizes))


def log_constant(update: Update, likelihood: Likelihood) -> float:
    """The part of the log likelihood that is free of the coefficients."""
    cells, levels, log_c = update.cells, update.cell_levels[:-1], np.log(likelihood.c)
    total = 0.0
    if likelihood.dirichlet:
        # Gamma(c) = Gamma(1 + c) / c, and log c is known even where c underflows.
        change = gammaln(1 + likelihood.c + likelihood.shape) - gammaln(1 + likelihood.c) - np.diff(levels, prepend=0)
        total = change[cells.at_risk[:-1] > 0].sum()
        # Where nobody survives, the tie integral goes like 1 / c, so there the same floor on c must be used.
        log_start = np.log(update.prior.concentration(np.zeros(1), np.zeros(1)))
        log_c = np.where(cells.at_risk[:-1] > cells.deaths[:-1], log_start - levels, log_c)
    with np.errstate(divide="ignore"):
        log_hazard = np.log(as_truth("guess", update.prior.guess).hazard(update.event_times))
    return float(total + log_c[update.event_cells].sum() + log_hazard.sum())


@compiled
def log_likelihoods(likelihood: Likelihood, work: Work, betas: Floats) -> Floats:
    """For each row of `betas`, without `log_constant`."""
    values = np.empty(len(betas))
    for row in range(len(betas)):
        values[row] = log_likelihood(likelihood, work, betas[row])
    return values


@callee
def log_likelihood(likelihood: Likelihood, work: Work, beta: Floats) -> float:
    log_weights, weights, survivors, dying = work.log_weights, work.weights, work.survivors, work.dying
    for subject in range(len(weights)):
        log_weights[subject] = 0.0
    for covariate in range(len(beta)):
        column, coefficient = likelihood.covariates[covariate], beta[covariate]
        for subject in range(len(weights)):
            log_weights[subject] += coefficient * column[subject]
    exponentiate(log_weights, weights)
    sum_risk(likelihood.cells, weights, likelihood.event_cells, work.risk, survivors, work.sums)
    for group in range(len(survivors)):
        survivors[group] += likelihood.event_c[group]
        dying[group] = weights[np.uint64(likelihood.event_first[group])]
    untied = likelihood.untied
    if likelihood.dirichlet:
        total = _dirichlet_cells(likelihood.c, likelihood.shape, work.risk)
        total += _dirichlet_events(dying[:untied], survivors)
    else:
        total = _gamma_cells(likelihood.c[0], likelihood.shape, work.risk) + _gamma_events(dying[:untied], survivors)
    for group in range(untied, len(survivors)):
        first = likelihood.event_first[group]
        end = first + likelihood.cells.deaths[likelihood.event_cells[group]]
        b = survivors[group]
        total += log_tie_integral(weights[first:end], log_weights[first:end], b, likelihood.dirichlet, work.nodes)
    return total


@callee
def _gamma_cells(c: float, shape: Floats, risk: Floats) -> float:
    total, scale = 0.0, 1 / c
    for cell in range(len(shape)):
        total = elementary.accumulate(total, -shape[cell] * elementary.log1p(risk[cell] * scale))
    return total


@callee
def _gamma_events(a: Floats, b: Floats) -> float:
    """For one event the tie integral is log(1 + a / b). This overwrites `a`."""
    for event in range(len(a)):
        a[event] = elementary.log1p(a[event] / b[event])
    return _sum_of_logs(a)


@callee
def _sum_of_logs(values: Floats) -> float:
    total = 0.0
    for index in range(len(values)):
        total = elementary.accumulate(total, elementary.log(values[index]))
    return total


@callee
def _dirichlet_cells(c: Floats, shape: Floats, risk: Floats) -> float:
    total = 0.0
    for cell in range(len(shape)):
        x = c[cell] + risk[cell]
        rise = _log_gamma_rise(max(x, _LARGE), shape[cell])
        total = elementary.accumulate(total, 0.0 if x < _LARGE else -rise)
    for cell in range(len(shape)):
        x = c[cell] + risk[cell]
        if x < _LARGE:
            total += math.lgamma(x) - math.lgamma(x + shape[cell])
    return total


@inlined
def _log_gamma_rise(x: float, step: float) -> float:
    """log Gamma(x + step) - log Gamma(x) for large x, without the cancellation."""
    u, w = 1 / x, 1 / (x + step)
    series = w * elementary.polynomial(w * w, _STIRLING) - u * elementary.polynomial(u * u, _STIRLING)
    return (x - 0.5) * elementary.log1p(step * u) + step * (elementary.log(x + step) - 1) + series


@callee
def _dirichlet_events(a: Floats, b: Floats) -> float:
    """For one event the tie integral is digamma(b + a) - digamma(b). This overwrites `a`."""
    for event in range(len(a)):
        a[event] = a[event] if b[event] < _LARGE else _digamma_rise(b[event], a[event])
    for event in range(len(a)):
        x, rise = b[event], 0.0
        if x < _LARGE:
            while x < _LARGE:
                rise += a[event] / (x + a[event]) / x
                x += 1
            a[event] = rise + _digamma_rise(x, a[event])
    return _sum_of_logs(a)


@inlined
def _digamma_rise(x: float, step: float) -> float:
    """digamma(x + step) - digamma(x) for large x, with 1 / x - 1 / (x + step) factored out of the series."""
    u, w = 1 / x, 1 / (x + step)
    p, q = u * u, w * w
    series = 1 / 12 - (p + q) * (1 / 120 + (p * p + q * q) * (1 / 240)) + (p * p + p * q + q * q) * (1 / 252)
    return elementary.log1p(step * u) + step * w * u * (0.5 + (u + w) * series)
