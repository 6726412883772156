"""The model, times and subjects that command-line flags describe."""

import json
from collections.abc import Sequence
from typing import Any

from bnpsim import specs
from bnpsim.errors import InputError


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
    try:
        return specs.build("models", _with_default_types(spec))
    except InputError as error:
        raise InputError(f"model: {error}") from None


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
    """`--set kernel.tau=5` alone means the default kernel, and `--set guess=weibull` names a type."""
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
