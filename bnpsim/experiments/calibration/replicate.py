from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.experiments.calibration.simulation import simulate_from
from bnpsim.experiments.contract import CHAINS, Outcome, Spec, Streams
from bnpsim.experiments.outcomes import metric_rows
from bnpsim.pointwise import log_likelihood
from bnpsim.specs import build

# A fit thins to so few draws from a converged run, which leaves them independent.
DRAWS = 32
_PROBES = np.array([0.1, 0.4, 0.9])  # as shares of the follow-up
# Values of H(t) and t h(t) below this rank as ties. A mixture hazard has its smallest jumps replaced by their mean,
# so it gives no true order to values that are all but 0, which are common near t = 0 at sigma = 0.
_RESOLUTION = 1e-3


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
    for name, parameter in draws.parameters().items():
        columns = parameter.to_numpy().reshape(draws.chains * draws.draws, -1).T
        found |= {f"{name}({index + 1})" if len(columns) > 1 else name: values for index, values in enumerate(columns)}
    return found
