"""The model, times and subjects that command-line flags describe."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bnpsim import specs
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError, under
from bnpsim.estimators import KaplanMeier, kaplan_meier

_FEWEST_IN_A_LARGE_TIE = 10
# A smaller lag behind Kaplan-Meier is not worth the loss of the hazard rate.
_LEAST_STEP_TO_SWITCH = 0.02
SWITCH_NOTE = (
    "So many events share a time that a smooth curve would lag behind the data, so the model is the beta process, "
    "which jumps with them. For a hazard rate, ask for --model mixture_hazard."
)


def has_large_tie(curve: KaplanMeier, least_step: float) -> bool:
    """Whether Kaplan-Meier drops somewhere by more than two of its standard errors, which no smooth curve can."""
    steps = -np.diff(curve.survival(curve.times), prepend=1)
    large = steps > np.maximum(2 * curve.standard_error(curve.times), least_step)
    return bool((large & (curve.events >= _FEWEST_IN_A_LARGE_TIE)).any())


def needs_jumps(groups: Iterable[SurvivalData]) -> bool:
    return any(has_large_tie(kaplan_meier(data), _LEAST_STEP_TO_SWITCH) for data in groups)


def choose_model(name: str | None, kernel: str | None, settings: Sequence[str], has_covariates: bool) -> Any:
    """`settings` are `key=value` with dotted keys, as the same model is written in a study file."""
    default = "proportional_hazards" if has_covariates else "mixture_hazard"
    spec: dict[str, Any] = {"type": _type_name(name or default)}
    if kernel is not None:
        spec["kernel"] = {"type": _type_name(kernel)}
    for setting in settings:
        path, value = _pair(setting, "--set")
        *parents, key = path.split(".")
        place = spec
        for parent in parents:
            place = place.setdefault(parent, {})
            if not isinstance(place, dict):
                raise InputError(f"--set gives both {parent} and {path}")
        place[key] = _value(value)
    with under("model"):
        return specs.build("models", _with_default_types(spec))


def _type_name(text: str) -> str:
    return text.strip().lower().replace("-", "_")


def _value(text: str) -> Any:
    for parse in (json.loads, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return text


def _with_default_types(spec: dict[str, Any]) -> dict[str, Any]:
    """`--set kernel.memory=0.1` alone means the default kernel, and `--set guess=weibull` names a type."""
    for key in specs.PART_FAMILIES.keys() & spec.keys():
        if isinstance(spec[key], str):
            spec[key] = {"type": _type_name(spec[key])}
        elif isinstance(spec[key], dict) and "type" not in spec[key] and "type" in spec:
            plain = specs.build("models", {"type": spec["type"]}).with_defaults(None)
            if (default := specs.describe(getattr(plain, key, None))) is not None:
                spec[key]["type"] = default["type"]
        if isinstance(spec[key], dict) and specs.PART_FAMILIES[key] == "models":
            _with_default_types(spec[key])
    return spec


def parse_times(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--at takes numbers with commas between them, such as 0.5,1,2, not {text!r}") from None


def parse_subject(text: str) -> dict[str, str]:
    return dict(_pair(part, "--subject") for part in text.split(","))


def _pair(text: str, flag: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value:
        raise InputError(f"{flag} takes name=value, not {text!r}")
    return key, value
