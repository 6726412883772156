"""Exact moments of S(t), as products over the independent increments of H."""

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.neutral.guess import DiscreteGuess
from bnpsim.models.neutral.posterior import Update
from bnpsim.models.neutral.ties import log_unit_tie_integrals


def log_survival_moment(update: Update, times: Floats, power: int) -> Floats:
    """log E S(t)^power."""
    with np.errstate(divide="ignore"):
        moment = _fixed_jumps(update, times, power)
    if isinstance(update.guess, DiscreteGuess):
        return moment
    distinct, position = np.unique(times, return_inverse=True)
    return moment + _between_events(update, update.levels(distinct), power)[position]


def _fixed_jumps(update: Update, times: Floats, power: int) -> Floats:
    if update.prior.beta_family:
        jump_times, surviving, dying = update.beta_factors(times.max())
        factors = sum(-np.log1p(dying / (surviving + step)) for step in range(power))
    else:
        jump_times, deaths = update.event_times, update.deaths
        b = update.event_concentration + (update.cells.at_risk[update.event_cells] - deaths)
        factors = log_unit_tie_integrals(deaths, b + power) - log_unit_tie_integrals(deaths, b)
    return np.append(0, np.cumsum(factors))[np.searchsorted(jump_times, times, "right")]


def _between_events(update: Update, levels: Floats, power: int) -> Floats:
    """Minus the integral over dL0 of c times the sum of 1 / (b + j) for j < power, or of c log(1 + power / b)."""
    finite = levels[np.isfinite(levels)]
    knots = update.prior.knots(update.pieces(finite.max(initial=0)).levels[-1])
    cuts = np.unique(np.concatenate([knots[0], update.cell_levels[:-1], finite]))
    log_c, width = np.interp(cuts, *knots), np.diff(cuts)
    risk = update.cells.at_risk[np.searchsorted(update.cell_levels, cuts[1:])]
    if update.prior.beta_family:
        rate = sum(_mean_share(log_c[:-1], log_c[1:], risk + step) for step in range(power))
    else:
        rate = np.exp(log_c[1:]) * np.log1p(power / (np.exp(log_c[1:]) + risk))
    return np.concatenate([[0], -np.cumsum(rate * width), [-np.inf]])[np.searchsorted(cuts, levels)]


def _mean_share(log_start: Floats, log_end: Floats, risk: np.ndarray) -> Floats:
    """The mean of c / (c + risk) while log c moves linearly: the change in log(c + risk) over that in log c."""
    low, rise = np.exp(np.minimum(log_start, log_end)), np.abs(log_end - log_start)
    share = low / (low + risk)
    with np.errstate(invalid="ignore"):
        return np.where(rise > 0, np.log1p(share * np.expm1(rise)) / rise, share)
