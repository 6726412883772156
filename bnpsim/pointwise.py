"""The log likelihood of each subject under each draw."""

from typing import TYPE_CHECKING

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData

if TYPE_CHECKING:
    from bnpsim.posterior import Posterior


def log_likelihood(posterior: Posterior, data: SurvivalData) -> Floats:
    """Each subject's log likelihood, as (chain, draw, subject): event * log h(time) - H(time) + H(entry).

    A step function has no density, so an event has the log of the probability of its exact time instead.
    """
    if data.covariate_matrix is None:
        return _log_likelihood(posterior, data)
    result = np.empty((posterior.chains, posterior.draws, len(data)))
    for row in np.unique(data.covariate_matrix, axis=0):
        alike = (data.covariate_matrix == row).all(axis=1)
        subject = row if posterior.data is None else posterior.data.subject_from(data, row)
        result[..., alike] = _log_likelihood(posterior.given(subject), data[alike])
    return result


def _log_likelihood(posterior: Posterior, data: SurvivalData) -> Floats:
    result = -posterior.values("cumulative_hazard", data.time)
    events = data.time[data.event]
    with np.errstate(divide="ignore", invalid="ignore"):
        if len(events) and posterior.has_density:
            result[..., data.event] += np.log(posterior.values("hazard", events))
        elif len(events):
            before = np.where(events > 0, posterior.values("cumulative_hazard", np.nextafter(events, 0)), 0.0)
            jump = np.log(-np.expm1(result[..., data.event] + before))
            result[..., data.event] = np.where(np.isinf(before), -np.inf, jump - before)
        if data.entry is not None:
            result += posterior.values("cumulative_hazard", data.entry)
    return result
