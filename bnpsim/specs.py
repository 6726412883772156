"""Models, kernels, measures and truths as plain mappings: the form that study files and stored results use.

`{type: some_name, ...}` in a family is the dataclass `SomeName` in the module `bnpsim.<family>.some_name`.
`{type: python, file: ..., name: ..., ...}` is a class or a function in a user's file.
"""

import dataclasses
import inspect
import pkgutil
from annotationlib import Format
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bnpsim import own_parts
from bnpsim.errors import InputError, under

Spec = Mapping[str, Any]
# The family of each parameter that is itself a part.
PART_FAMILIES = {"kernel": "kernels", "baseline": "models", "guess": "truths", "factor": "truths"}
_BASES = {"kernels": "Kernel", "models": "Model", "truths": "Truth"}
_UNTYPED_PARTS = {"measure": "GeneralizedGamma", "mass": "GammaPrior"}


def type_names(family: str) -> list[str]:
    modules = pkgutil.iter_modules(import_module(f"bnpsim.{family}").__path__)
    return [module.name for module in modules if _find(family, module.name)]


def _find(family: str, name: str) -> type | None:
    if name not in {module.name for module in pkgutil.iter_modules(import_module(f"bnpsim.{family}").__path__)}:
        return None
    found = getattr(import_module(f"bnpsim.{family}.{name}"), name.title().replace("_", ""), None)
    return found if isinstance(found, type) and dataclasses.is_dataclass(found) else None


def build(family: str, spec: Spec) -> Any:
    """The object that `spec` describes. An error begins with the path of keys to its cause."""
    if own_parts.is_own(spec):
        return _build_own(family, spec)
    if family == "estimators":
        raise InputError("needs type: python, with the file and the name of your function")
    if not isinstance(spec, Mapping) or not isinstance(spec.get("type"), str):
        raise InputError(f"needs a type, one of {', '.join(type_names(family))}")
    parameters = {key: value for key, value in spec.items() if key != "type"}
    found = _find(family, spec["type"])
    if found is None:
        raise InputError(f"unknown type {spec['type']!r}; choose from {', '.join(type_names(family))}")
    return _construct(found, parameters)


def _build_own(family: str | None, spec: Spec) -> Any:
    """`family` is None for a parameter that is a plain function, such as gamma(x)."""
    found = own_parts.load(spec.get("file"), spec.get("name"))
    parameters = {key: value for key, value in spec.items() if key not in ("type", "file", "name")}
    if isinstance(found, type) and family in _BASES:
        base = getattr(import_module(f"bnpsim.{family}.base"), _BASES[family])
        if not issubclass(found, base):
            raise InputError(f"name: {spec['name']} must subclass {base.__module__}.{base.__name__}")
    if isinstance(found, type) and dataclasses.is_dataclass(found):
        return _construct(found, parameters)
    if not callable(found):
        raise InputError(f"name: {spec['name']} must be a function or a class")
    arguments = 0 if isinstance(found, type) else 2 if family == "estimators" else 1
    signature = inspect.signature(found, annotation_format=Format.FORWARDREF)
    try:
        signature.bind(*range(arguments), **parameters)
    except TypeError as error:
        raise InputError(f"{spec['name']}{signature}: {error}") from None
    if isinstance(found, type):
        return found(**parameters)
    if family in ("kernels", "models"):
        raise InputError(f"name: {spec['name']} must be a class; a kernel subclasses bnpsim.kernels.SmoothKernel")
    function = partial(found, **parameters)
    return _construct(_find("truths", "hazard_function"), {"function": function}) if family == "truths" else function


def _construct(cls: Any, parameters: Spec) -> Any:
    fields = {field.name: field for field in dataclasses.fields(cls) if field.init}
    for key in parameters:
        if key not in fields:
            raise InputError(f"unknown key {key!r}; {cls.__name__} takes {', '.join(fields) or 'no parameters'}")
    for name, field in fields.items():
        if field.default is field.default_factory is dataclasses.MISSING and name not in parameters:
            raise InputError(f"{name} is missing")
    return cls(**{key: _build_parameter(key, value) for key, value in parameters.items()})


def _build_parameter(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return tuple(value)
    if not isinstance(value, Mapping):
        return value
    with under(key):
        if own_parts.is_own(value):
            return _build_own(PART_FAMILIES.get(key), value)
        if key in _UNTYPED_PARTS:
            return _construct(getattr(import_module("bnpsim.measures"), _UNTYPED_PARTS[key]), value)
        return build(PART_FAMILIES[key], value) if key in PART_FAMILIES else value


def describe(part: Any) -> Any:
    """The inverse of `build`. A Python function or a SciPy distribution is left as it is."""
    if isinstance(part, np.ndarray | np.generic):
        return part.tolist()
    if isinstance(part, tuple | list):
        return [describe(item) for item in part]
    if not dataclasses.is_dataclass(part):
        return part
    spec = {field.name: describe(getattr(part, field.name)) for field in dataclasses.fields(part) if field.init}
    name = type(part).__name__
    if name in _UNTYPED_PARTS.values():
        return spec
    return {"type": "".join(f"_{c.lower()}" if c.isupper() else c for c in name).lstrip("_"), **spec}
