from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.experiments.contract import CHAINS, Outcome, Spec, Streams
from bnpsim.experiments.outcomes import metric_rows
from bnpsim.functionals import log_likelihood
from bnpsim.posterior import Posterior
from bnpsim.specs import build

# A fit thins to so few draws from a converged run, which leaves them independent.
DRAWS = 32
_PROBES = np.array([0.1, 0.4, 0.9])  # as shares of the follow-up
# Values of H(t) and t h(t) below this rank as ties. A mixture hazard has its smallest jumps replaced by their mean,
# so it gives no true order to values that are all but 0, which are common near t = 0 at sigma = 0.
_RESOLUTION = 1e-3
_SECTIONS = 8


def run(spec: Spec, dataset: Any, streams: Streams) -> Outcome:
    model = build("models", spec["model"]).with_defaults(None)
    truth = model.sample_prior(1, 1, streams("prior", spec))
    data = simulate_from(truth, spec, streams("data", spec))
    posterior = model.fit(data, DRAWS // CHAINS, CHAINS, streams("fit", spec))

    times, ties = _PROBES * spec["follow_up"], streams("ties", spec)
    draws = _quantities(posterior, data, times)
    rows = metric_rows({"censored_share": 1 - data.event.mean()}, quantity="data")
    for name, true_value in _quantities(truth, data, times).items():
        rows += metric_rows({"rank": rank(true_value.item(), draws[name], ties)}, quantity=name)
    return Outcome(rows, posterior.converged)


def rank(value: float, draws: Floats, rng: np.random.Generator) -> int:
    """How many draws are below the value, with ties broken at random."""
    if np.isnan(value) or np.isnan(draws).any():
        raise FloatingPointError("a test quantity is NaN")
    return int(np.sum(draws < value) + rng.integers(np.sum(draws == value) + 1))


def _quantities(draws: Any, data: SurvivalData, times: Floats) -> dict[str, Floats]:
    """The log likelihood is among them, since a sampler that ignores the data passes on all the others."""
    found = {"log_likelihood": log_likelihood(draws, data).sum(axis=-1)}
    # -H has the ranks of S, without rounding to 0.
    curves = {"survival": -np.maximum(draws.values("cumulative_hazard", times), _RESOLUTION)}
    if draws.has_density:
        curves["hazard"] = np.maximum(times * draws.values("hazard", times), _RESOLUTION)
    for curve, values in curves.items():
        found |= {f"{curve}({time:g})": values[..., index] for index, time in enumerate(times)}
    for name, parameter in (draws.parameters() if hasattr(draws, "parameters") else {}).items():
        columns = parameter.to_numpy().reshape(draws.chains * draws.draws, -1).T
        found |= {f"{name}({index + 1})" if len(columns) > 1 else name: values for index, values in enumerate(columns)}
    return found


def simulate_from(truth: Any, spec: Spec, rng: np.random.Generator) -> SurvivalData:
    """Lifetimes from one draw of the distribution. Half the subjects drop out at a uniform time before the end."""
    n, follow_up = int(spec["n"]), float(spec["follow_up"])
    ends = follow_up * np.minimum(2 * (1 - rng.random(n)), 1)
    delayed = spec["delayed_entry"] and truth.model.uses_entry
    entry = ends * np.maximum(rng.uniform(-0.5, 0.5, n), 0) if delayed else np.zeros(n)
    covariates = _covariates(n, len(truth.covariate_names), rng) if truth.model.uses_covariates else None
    waits, time, event = rng.standard_exponential(n), ends.copy(), np.zeros(n, bool)
    for row in [None] if covariates is None else np.unique(covariates, axis=0):
        alike = np.arange(n) if row is None else np.flatnonzero((covariates == row).all(axis=1))
        subject = truth if row is None else truth.given(row)
        at_entry, at_end = (_cumulative_hazard(subject, times[alike]) for times in (entry, ends))
        levels = at_entry + waits[alike]
        dying = at_end >= levels
        event[alike[dying]] = True
        if dying.any():
            time[alike[dying]] = first_times(subject, levels[dying], entry[alike[dying]], ends[alike[dying]])
    return SurvivalData(time, event, entry if delayed else None, covariates)


def _covariates(n: int, count: int, rng: np.random.Generator) -> Floats:
    """Each takes the values -1/2 and 1/2 equally often, and 0 once if n is odd, so that centring changes nothing."""
    column = np.sign(np.arange(n) - (n - 1) / 2) / 2
    return np.column_stack([rng.permutation(column) for _ in range(count)])


def first_times(path: Posterior, levels: Floats, after: Floats, until: Floats) -> Floats:
    """The first float in (after, until] at which H reaches each level, so that a jump of H gives exact ties.

    Non-negative floats are ordered as their bit patterns are, and the search runs over those.
    """
    low, high, rows = after.view(np.int64), until.view(np.int64), np.arange(len(levels))
    while (high - low > 1).any():
        steps = -((low - high) // _SECTIONS)
        points = np.minimum(low[:, None] + steps[:, None] * np.arange(_SECTIONS + 1), high[:, None])
        reached = _cumulative_hazard(path, points[:, 1:-1].copy().view(float)) >= levels[:, None]
        section = np.where(reached.any(axis=1), reached.argmax(axis=1), _SECTIONS - 1)
        low, high = points[rows, section], points[rows, section + 1]
    return high.view(float)


def _cumulative_hazard(path: Posterior, times: Floats) -> Floats:
    return path.values("cumulative_hazard", times.ravel()).reshape(times.shape)
