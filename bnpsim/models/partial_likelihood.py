"""Likelihoods of the coefficients that use only the order of the times: Cox's, and the Dirichlet model's limit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gamma, polygamma

from bnpsim.arrays import Floats, Ints
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError
from bnpsim.models.neutral.cells import make_cells


def covariate_matrix(data: SurvivalData) -> Floats:
    if data.covariate_matrix is None:
        raise InputError("proportional hazards need covariates; without them, fit the baseline's process by itself")
    return data.covariate_matrix


def as_coefficients(data: SurvivalData, beta: ArrayLike, dimensions: int = 2) -> Floats:
    size = covariate_matrix(data).shape[1]
    try:
        values = np.array(beta, dtype=float, ndmin=1, order="C")
    except TypeError, ValueError:
        values = np.empty(0)
    if values.ndim > dimensions or values.shape[-1] != size or not np.isfinite(values).all():
        raise InputError(f"beta must have a finite number for each of the {size} covariates, not {beta!r}")
    return values


@dataclass(frozen=True, eq=False)
class CoxFit:
    """`converged` is false where the partial likelihood has no maximum, as under separation or collinearity."""

    coefficients: Floats
    covariance: Floats
    log_likelihood: float
    converged: bool

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))


class _PartialLikelihood:
    """Each event divides by the weight at risk. Efron's rule takes out j / d of its tie group for the j-th of d."""

    def __init__(self, data: SurvivalData, ties: str) -> None:
        if ties not in ("efron", "breslow"):
            raise InputError(f"ties must be 'efron' or 'breslow', not {ties!r}")
        self.cells = cells = make_cells(data)
        covariates = covariate_matrix(data)[cells.order]
        self.covariates = covariates - covariates.mean(axis=0)
        self.events = np.flatnonzero(data.event[cells.order])
        self.exit_cell = np.searchsorted(cells.ends, data.time[cells.order])
        self.entry_cell = None if data.entry is None else np.searchsorted(cells.ends, data.entry[cells.order])
        self.cell = cell = self.exit_cell[self.events]
        self.removed = (self.events - cells.first[cell]) / cells.deaths[cell] * (ties == "efron")

    def __call__(self, beta: Floats) -> tuple[float, Floats, Floats]:
        """The logarithm, its gradient and the information."""
        log_weights = self.covariates @ beta
        log_weights -= log_weights.max()
        weights = np.exp(log_weights)
        sums = self._denominators(np.column_stack([weights, weights[:, None] * self.covariates]))
        means = sums[:, 1:] / sums[:, :1]
        reached = np.cumsum(np.bincount(self.cell, 1 / sums[:, 0], len(self.cells.ends)))
        exposure = reached[self.exit_cell] - (0 if self.entry_cell is None else reached[self.entry_cell])
        exposure[self.events] -= np.bincount(self.cell, self.removed / sums[:, 0])[self.cell]
        information = (self.covariates.T * (weights * exposure)) @ self.covariates - means.T @ means
        value = (log_weights[self.events] - np.log(sums[:, 0])).sum()
        return float(value), (self.covariates[self.events] - means).sum(axis=0), information

    def _denominators(self, terms: Floats) -> Floats:
        cells, cell = self.cells, self.cell
        first = cells.first[cell]
        at_risk, survivors = _sums_from(terms, np.array([first, first + cells.deaths[cell]]))
        late = _sums_from(terms[cells.by_entry], cells.first_late[cell])
        return at_risk - self.removed[:, None] * (at_risk - survivors) - late


def _sums_from(terms: Floats, first: Ints) -> Floats:
    return np.cumsum(np.vstack([np.zeros(terms.shape[1]), terms[::-1]]), axis=0)[len(terms) - first]


def cox_log_likelihood(data: SurvivalData, beta: ArrayLike, ties: str = "efron") -> float:
    """The logarithm of Cox's partial likelihood."""
    return _PartialLikelihood(data, ties)(as_coefficients(data, beta, 1))[0]


def fit_cox(data: SurvivalData, ties: str = "efron") -> CoxFit:
    """Maximise Cox's partial likelihood by Newton's method, halving any step that lowers it."""
    likelihood = _PartialLikelihood(data, ties)
    spread = likelihood.covariates.std(axis=0)
    beta = np.zeros(len(spread))
    value, gradient, information = likelihood(beta)
    with np.errstate(all="ignore"):
        for _ in range(40):
            standardised = information / np.outer(spread, spread)
            if not np.isfinite(standardised).all() or np.linalg.eigvalsh(standardised)[0] < 1e-9:
                break
            covariance = np.linalg.inv(standardised) / np.outer(spread, spread)
            step = covariance @ gradient
            if np.abs(step * spread).max() < 1e-7:
                return CoxFit(beta + step, covariance, value, converged=True)
            while not (trial := likelihood(beta + step))[0] >= value - 1e-12 * abs(value):
                step /= 2
            beta, (value, gradient, information) = beta + step, trial
    return CoxFit(beta, np.full_like(information, np.inf), value, converged=False)


def limit_log_likelihood(data: SurvivalData, beta: ArrayLike, printed: bool = False) -> float:
    """The Dirichlet model's likelihood as n0 goes to 0, for uncensored lifetimes with no ties.

    With A_i the weight at risk at the i-th time, it is the product over i < n of digamma(A_i) - digamma(A_(i+1)).
    Covariates are taken as given, and shifting them changes the result. `printed` evaluates equation (5.9) of
    Florens, Mouchart and Rolin (1998) as it stands, which has Gamma(0) in its last factor and so is NaN.
    """
    if data.entry is not None or not data.event.all() or len(np.unique(data.time)) < len(data):
        raise InputError("the limit needs uncensored lifetimes with no ties or entry times; otherwise use a small n0")
    weights = np.exp(covariate_matrix(data)[np.argsort(data.time)] @ as_coefficients(data, beta, 1))
    risk = np.cumsum(weights[::-1])[::-1]
    if printed:
        later = np.append(risk[1:], 0)
        with np.errstate(all="ignore"):
            factors = gamma(risk) * gamma(later) * (digamma(risk) - digamma(later)) / gamma(later) ** 2
            return float(np.log(factors).sum() - np.log(gamma(risk[0])))
    a, b = weights[:-1], risk[1:]
    return float(np.log(np.where(a < 1e-5 * b, a * polygamma(1, b + a / 2), digamma(a + b) - digamma(b))).sum())
