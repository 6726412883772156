import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from bnpsim import theory
from bnpsim.arrays import Floats
from bnpsim.experiments.contract import CHAINS, Outcome, Spec, Streams
from bnpsim.experiments.draw_statistics import Estimate, Sample, exponents
from bnpsim.experiments.outcomes import Row
from bnpsim.experiments.samples import survival_data
from bnpsim.specs import build

NORMAL_QUANTILES = np.linspace(-2.5, 2.5, 11)
BIN_EDGES = np.linspace(-5, 5, 26)
_PATH_POINTS = 30


def run(spec: Spec, dataset: Any, streams: Streams) -> Outcome:
    model = build("models", spec["model"]).with_defaults(None)
    horizons = np.array(spec["horizons"])
    data = survival_data(dataset) if dataset else None
    draws = math.ceil(spec["draws"] / CHAINS)
    rng = streams("paths", spec["model"], len(data) if data else 0)
    if data is None:
        posterior, times = model.sample_prior(draws, CHAINS, rng), horizons
    else:
        posterior = model.fit(data, draws, CHAINS, rng)
        start = min(horizons[0], data.time_scale) / 3
        times = np.union1d(horizons, np.geomspace(start, horizons[-1], _PATH_POINTS)[:-1])
    paths = dict(zip(theory.FUNCTIONALS, posterior.path_functionals(times), strict=True))

    rows = []
    for functional, values in paths.items():
        samples = [Sample(values[..., index], data is None) for index in np.searchsorted(times, horizons)]
        for index, (horizon, sample) in enumerate(zip(horizons.tolist(), samples, strict=True)):
            place: Row = {"functional": functional, "horizon": horizon}
            raw = {"mean": sample.standardized_mean(), "variance": sample.variance_ratio()}
            raw["effective_draws"] = sample.effective_draws, sample.effective_draws_error
            if index:
                raw |= exponents(samples[index - 1], sample, horizon / horizons[index - 1])
            rows += _rows(raw, place)
            rows += _standardized(sample, standardizers(model, functional, horizon), place)
    if data is not None:
        rows += _mean_path(model, times, paths["cumulative_hazard"])
        rows += _rows({"largest_observation": (float(data.time.max()), 0.0)}, {})
    return Outcome(rows, posterior.converged)


def standardizers(model: Any, functional: str, horizon: float) -> dict[str, tuple[float, float]]:
    """Each centre and sd that theory offers. `exact` is the prior's at this horizon, whatever the data."""
    found = {"exact": (theory.mean(model, functional, horizon), theory.variance(model, functional, horizon) ** 0.5)}
    for name, limit in (("limit", theory.limit), ("printed", theory.printed_limit)):
        if constants := limit(model, functional):
            found[name] = constants.centre(horizon), constants.sd(horizon)
    return found


def _standardized(sample: Sample, scales: dict[str, tuple[float, float]], place: Row) -> Iterator[Row]:
    for name, (centre, sd) in scales.items():
        metrics = {
            "mean_z": sample.standardized_mean(centre, sd),
            "variance_ratio": sample.variance_ratio(sd),
            "skewness": sample.skewness(),
            "ks_distance": sample.ks_distance(centre, sd),
            "ks_noise_floor": sample.ks_noise_floor(),
        }
        yield from _rows(metrics, place | {"standardized_by": name})

    name = "limit" if "limit" in scales else "exact"
    centre, sd = scales[name]
    z = Sample((sample.values - centre) / sd, sample.independent)
    for point in NORMAL_QUANTILES.tolist():
        yield from _rows({"quantile": z.quantile(ndtr(point))}, place | {"standardized_by": name, "z": point})
    width = float(BIN_EDGES[1] - BIN_EDGES[0])
    for left in BIN_EDGES[:-1].tolist():
        share, error = z.share((left < z.values) & (z.values <= left + width))
        keys = place | {"standardized_by": name, "z": round(left + width / 2, 9)}
        yield from _rows({"density": (share / width, error / width)}, keys)


def _mean_path(model: Any, times: Floats, cumulative_hazards: Floats) -> Iterator[Row]:
    """E[H(t) | data] / E H(t)."""
    for index, time in enumerate(times.tolist()):
        ratio = Sample(cumulative_hazards[..., index], False).standardized_mean(0, theory.cumulant(model, 1, time))
        yield from _rows({"mean_over_prior_mean": ratio}, {"functional": "cumulative_hazard", "horizon": time})


def _rows(estimates: dict[str, Estimate], keys: Row) -> list[Row]:
    return [keys | {"metric": metric, "value": value, "mcse": mcse} for metric, (value, mcse) in estimates.items()]
