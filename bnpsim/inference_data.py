"""A posterior as ArviZ sees it, and leave-one-out."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bnpsim.arrays import Floats
from bnpsim.errors import InputError
from bnpsim.pointwise import log_likelihood as pointwise_log_likelihood
from bnpsim.posterior import Posterior, as_times

MAX_LOG_LIKELIHOODS = 100_000_000
_LOG_LIKELIHOODS_BY_DEFAULT = 4_000_000

# Each variable's axes and values. A variable named as its axis labels that axis.
Group = dict[str, tuple[tuple[str, ...], np.ndarray]]


def probe_times(posterior: Posterior) -> Floats:
    """Deciles of the observed times, or of the unit interval for a prior."""
    shares = np.arange(1, 10) / 10
    return shares if posterior.data is None else np.unique(np.quantile(posterior.data.time, shares))


def arviz_groups(posterior: Posterior, times: ArrayLike | None, log_likelihood: bool | None) -> dict[str, Group]:
    at, data = probe_times(posterior) if times is None else as_times(times), posterior.data
    counters: Group = {
        "chain": (("chain",), np.arange(posterior.chains)),
        "draw": (("draw",), np.arange(posterior.draws)),
    }
    drawn = counters | {"time": (("time",), at)}
    for name in ["survival", *["hazard"] * posterior.has_density]:
        drawn[name] = (("chain", "draw", "time"), posterior.values(name, at))
    for name, parameter in posterior.parameters().items():
        axes = tuple(map(str, parameter.dims))
        drawn |= {name: (axes, parameter.to_numpy())} | {axis: ((axis,), parameter[axis].to_numpy()) for axis in axes}
    if data is None:
        return {"prior": drawn}
    observed = {"time": data.time, "event": data.event, "entry": data.entry}
    columns: Group = {name: (("subject",), values) for name, values in observed.items() if values is not None}
    groups = {"posterior": drawn, "observed_data": columns}
    if log_likelihood is None:
        size = posterior.chains * posterior.draws * len(data)
        log_likelihood = posterior.has_density and size <= _LOG_LIKELIHOODS_BY_DEFAULT
    if log_likelihood:
        pointwise = pointwise_log_likelihood(posterior, data)
        groups["log_likelihood"] = counters | {"time": (("chain", "draw", "subject"), pointwise)}
    return groups


def to_datatree(posterior: Posterior, times: ArrayLike | None, log_likelihood: bool | None) -> xr.DataTree:
    groups = arviz_groups(posterior, times, log_likelihood)
    return xr.DataTree.from_dict({name: xr.Dataset(group) for name, group in groups.items()})


def require_loo(model: Any, log_likelihoods: int) -> None:
    if not model.posterior_class.has_density:
        raise InputError(
            f"leave-one-out needs a density, but {type(model).__name__} draws are step functions, "
            "which give no probability to an event time that they have not seen"
        )
    if log_likelihoods > MAX_LOG_LIKELIHOODS:
        raise InputError(
            f"leave-one-out needs {log_likelihoods:,} log likelihoods, and the limit is {MAX_LOG_LIKELIHOODS:,}; "
            "take fewer draws"
        )


def loo(posterior: Posterior) -> Any:
    if posterior.data is None:
        raise InputError("a prior has no data to leave out")
    require_loo(posterior.model, posterior.chains * posterior.draws * len(posterior.data))
    import arviz_stats

    return arviz_stats.loo(to_datatree(posterior, None, log_likelihood=True), pointwise=True)
