"""Classical estimators of a survival curve, against which the Bayesian ones are compared."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, softmax

from bnpsim.arrays import Floats, Ints
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError

_STEEPEST_WEIBULL = 1e4


def at_risk(data: SurvivalData, times: ArrayLike) -> Ints:
    """How many subjects have entry < t <= time."""
    not_left = len(data) - np.searchsorted(np.sort(data.time), times)
    if data.entry is None:
        return not_left
    return not_left - (len(data) - np.searchsorted(np.sort(data.entry), times))


def log_log_interval(survival: Floats, error: Floats, level: float = 0.95) -> tuple[Floats, Floats]:
    """Pointwise limits that are symmetric in log(-log S), so that they stay within [0, 1]."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        spread = np.exp(ndtri((1 + level) / 2) * error / (survival * -np.log(survival)))
    spread = np.where((survival > 0) & (survival < 1), spread, 1.0)
    return survival**spread, survival ** (1 / spread)


@dataclass(frozen=True)
class KaplanMeier:
    """The product-limit estimate. It steps at the distinct event `times`, and is flat after the last."""

    data: SurvivalData
    times: Floats
    events: Ints
    exposed: Ints

    @property
    def _levels(self) -> Floats:
        return np.append(1, np.cumprod(1 - self.events / self.exposed))

    @property
    def _greenwood_terms(self) -> Floats:
        survivors = self.exposed - self.events
        return np.divide(self.events / self.exposed, survivors, out=np.zeros(len(survivors)), where=survivors > 0)

    def _step(self, times: ArrayLike) -> Ints:
        return np.searchsorted(self.times, times, side="right")

    def survival(self, times: ArrayLike) -> Floats:
        return self._levels[self._step(times)]

    def standard_error(self, times: ArrayLike) -> Floats:
        """Greenwood's. It is 0 once the estimate has reached 0."""
        return self.survival(times) * np.sqrt(_running(self._greenwood_terms)[self._step(times)])

    def interval(self, times: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
        return log_log_interval(self.survival(times), self.standard_error(times), level)

    def at_risk(self, times: ArrayLike) -> Ints:
        return at_risk(self.data, times)

    def restricted_mean(self, horizons: ArrayLike) -> tuple[Floats, Floats]:
        """The area under the curve up to each horizon, and its standard error."""
        starts, levels, step = np.append(0, self.times), self._levels, self._step(horizons)
        areas = _running(np.diff(starts) * levels[:-1])
        area = areas[step] + levels[step] * (horizons - starts[step])
        # The variance is the sum of term * (area - area at the event)^2 over earlier events.
        plain, first, second = (_running(self._greenwood_terms * areas[1:] ** power)[step] for power in range(3))
        return area, np.sqrt(np.maximum(area**2 * plain - 2 * area * first + second, 0))


def _running(terms: Floats) -> Floats:
    return np.append(0, np.cumsum(terms))


def kaplan_meier(data: SurvivalData) -> KaplanMeier:
    times, events = np.unique(data.time[data.event], return_counts=True)
    return KaplanMeier(data, times, events, at_risk(data, times))


@dataclass(frozen=True)
class WeibullFit:
    """H(t) = (t / scale)^shape, with the inverse observed information of (log H(scale), shape)."""

    shape: float
    scale: float
    covariance: Floats

    def survival(self, times: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(-(np.divide(times, self.scale) ** self.shape))

    def _gradient(self, times: Floats) -> Floats:
        log_time = np.log(np.maximum(times / self.scale, 1e-300))
        log_spent = np.minimum(self.shape * log_time, 100)
        return -np.exp(log_spent - np.exp(log_spent)) * np.stack([np.ones_like(log_time), log_time])

    def _delta_error(self, gradient: Floats) -> Floats:
        return np.sqrt(np.einsum("i...,ij,j...->...", gradient, self.covariance, gradient))

    def standard_error(self, times: ArrayLike) -> Floats:
        return self._delta_error(self._gradient(np.asarray(times, dtype=float)))

    def interval(self, times: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
        return log_log_interval(self.survival(times), self.standard_error(times), level)

    def restricted_mean(self, horizons: ArrayLike) -> tuple[Floats, Floats]:
        """The area under the curve up to each horizon, and its standard error."""
        nodes, weights = np.polynomial.legendre.leggauss(128)
        # Integrating over the fourth root of time smooths the cusp that a small shape has at 0.
        root = (1 + nodes) / 2
        end = np.minimum(horizons, self.scale * 40 ** (1 / self.shape))
        times, widths = np.multiply.outer(end, root**4), np.multiply.outer(end, 2 * root**3 * weights)
        area, gradient = (self.survival(times) * widths).sum(-1), (self._gradient(times) * widths).sum(-1)
        return area, self._delta_error(gradient)


def weibull_fit(data: SurvivalData) -> WeibullFit:
    """Maximum likelihood, with censoring and delayed entry."""
    from scipy.optimize import brentq

    data.refuse_rows(data.event & (data.time == 0), "a Weibull fit cannot use an event at time 0")
    if not data.event.any():
        raise InputError("a Weibull fit needs at least one event")
    entries = np.empty(0) if data.entry is None else data.entry[data.entry > 0]
    exits = data.time[data.time > 0]
    # Exposure is the sum of H over exits, less its sum over entries.
    logs, signs = np.log(np.append(exits, entries)), np.append(np.ones(len(exits)), -np.ones(len(entries)))
    mean_log_event = np.log(data.time[data.event]).mean()

    def shares(shape: float) -> Floats:
        signed = signs * softmax(shape * logs)
        return signed / signed.sum()

    def profile_score(shape: float) -> float:
        return float(1 / shape + mean_log_event - shares(shape) @ logs)

    if not profile_score(1e-2) > 0 > profile_score(_STEEPEST_WEIBULL):
        raise InputError("the Weibull likelihood of these data has no maximum")
    shape, events = brentq(profile_score, 1e-2, _STEEPEST_WEIBULL, xtol=1e-12), data.event.sum()
    log_scale = logs.max() + np.log(signs @ np.exp(shape * (logs - logs.max())) / events) / shape
    first, second = shares(shape) @ (logs - log_scale), shares(shape) @ (logs - log_scale) ** 2
    information = events * np.array([[1, first], [first, second + 1 / shape**2]])
    return WeibullFit(float(shape), float(np.exp(log_scale)), np.linalg.inv(information))
