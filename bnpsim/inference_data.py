"""A posterior as ArviZ sees it, and leave-one-out."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bnpsim.arrays import Floats
from bnpsim.errors import InputError
from bnpsim.posterior import Posterior

MAX_LOG_LIKELIHOODS = 100_000_000
_LOG_LIKELIHOODS_BY_DEFAULT = 4_000_000


def parameters(posterior: Posterior) -> dict[str, xr.DataArray]:
    """The model's finite-dimensional unknowns, such as coefficients or a learned mass."""
    return dict(getattr(posterior, "parameters", dict)())


def probe_times(posterior: Posterior) -> Floats:
    """Deciles of the observed times, or of the unit interval for a prior."""
    shares = np.arange(1, 10) / 10
    return shares if posterior.data is None else np.unique(np.quantile(posterior.data.time, shares))


def to_datatree(posterior: Posterior, times: ArrayLike | None, log_likelihood: bool | None) -> xr.DataTree:
    at = probe_times(posterior) if times is None else times
    curves = {name: posterior.curve(name, at) for name in ["survival", *["hazard"] * posterior.has_density]}
    data = posterior.data
    groups = {"prior" if data is None else "posterior": xr.Dataset(curves | parameters(posterior))}
    if data is not None:
        observed = {"time": data.time, "event": data.event, "entry": data.entry}
        columns = {name: ("subject", np.array(values)) for name, values in observed.items() if values is not None}
        groups["observed_data"] = xr.Dataset(columns)
        if log_likelihood is None:
            size = posterior.chains * posterior.draws * len(data)
            log_likelihood = posterior.has_density and size <= _LOG_LIKELIHOODS_BY_DEFAULT
    if log_likelihood:
        groups["log_likelihood"] = xr.Dataset({"time": posterior.log_likelihood()})
    return xr.DataTree.from_dict(groups)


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
    require_loo(posterior.model, posterior.chains * posterior.draws * len(posterior.data or ()))
    import arviz_stats

    return arviz_stats.loo(to_datatree(posterior, None, log_likelihood=True), pointwise=True)
