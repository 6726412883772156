"""Competing estimators, built in or the user's own, in one form."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError
from bnpsim.estimators import kaplan_meier, weibull_fit
from bnpsim.experiments.contract import Spec
from bnpsim.experiments.outcomes import normal_interval
from bnpsim.specs import build

_FORMS = "an estimator returns S(times), or (S, lower, upper), or a dict of survival and any of se, lower, upper"


def estimate_curve(
    estimator: str | Spec, data: SurvivalData, times: Floats, horizon: float
) -> tuple[dict[str, Floats], float] | None:
    """`estimate`, `se`, `lower` and `upper` of S(times), and the standard error of the restricted mean.

    What the estimator does not give is NaN. The result is None where the Weibull likelihood has no maximum.
    """
    if not isinstance(estimator, str):
        return _read_result(build("estimators", estimator)(data, times.copy()), len(times)), np.nan
    try:
        fit = kaplan_meier(data) if estimator == "kaplan_meier" else weibull_fit(data)
    except InputError:
        return None
    lower, upper = fit.interval(times)
    parts = {"estimate": fit.survival(times), "se": fit.standard_error(times), "lower": lower, "upper": upper}
    return parts, float(fit.restricted_mean(horizon)[1])


def _read_result(result: Any, size: int) -> dict[str, Floats]:
    if isinstance(result, tuple) and len(result) == 3:
        result = dict(zip(("survival", "lower", "upper"), result, strict=True))
    given = result if isinstance(result, Mapping) else {"survival": result}
    if "survival" not in given or set(given) - {"survival", "se", "lower", "upper"}:
        raise InputError(f"{_FORMS}; this has {', '.join(map(str, given))}")
    parts = {name: np.asarray(values, dtype=float) for name, values in given.items()}
    for name, values in parts.items():
        if values.shape != (size,):
            raise InputError(f"{name} has shape {values.shape} for {size} times; {_FORMS}")
    survival = parts.pop("survival")
    if not np.all((survival >= -1e-9) & (survival <= 1 + 1e-9)):
        raise InputError("the estimator's survival must lie between 0 and 1 at every time, past the data too")
    if survival[0] < survival[-1]:
        raise InputError("the estimator's curve rises: return the survival function, not the distribution function")
    return normal_interval(survival, parts.get("se", np.full(size, np.nan))) | parts
