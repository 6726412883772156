"""A model whose parameters are lists stands for every combination of them."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

from bnpsim.errors import InputError
from bnpsim.experiments.contract import Spec

MAX_COMBINATIONS = 1000
# Elsewhere a list of numbers is one value, such as the breaks of a guess.
_NUMBERS_VARY_UNDER = {"kernel", "measure", "n0", "c"}
_LISTS_OF_TERMS = ("shapes", "scales")

Choice = tuple[Any, list[str]]  # a value, and the words that tell it from the others


def expand(name: str, spec: Spec) -> dict[str, Spec]:
    """The spec of each combination, by a label that does not depend on the order of the file."""
    labelled = [(f"{name}({', '.join(words)})" if words else name, value) for value, words in _choices(spec, ())]
    if len(dict(labelled)) < len(labelled):
        raise InputError("a list repeats a value")
    return dict(sorted(labelled))


def _choices(value: Any, keys: tuple[str, ...]) -> list[Choice]:
    if isinstance(value, Mapping):
        names = sorted(value)
        options = [_choices(value[name], (*keys, name)) for name in names]
        if (total := math.prod(map(len, options))) > MAX_COMBINATIONS:
            raise InputError(f"{total:,} combinations pass the limit of {MAX_COMBINATIONS:,}")
        return [
            (
                {name: item for name, (item, _) in zip(names, picked, strict=True)},
                [word for _, words in picked for word in words],
            )
            for picked in product(*options)
        ]
    if not isinstance(value, list):
        return [(value, [])]
    if not value:
        raise InputError(f"{'.'.join(keys)}: the list is empty")
    numbers_vary = _NUMBERS_VARY_UNDER & set(keys) and (keys[-1] not in _LISTS_OF_TERMS or isinstance(value[0], list))
    if not all(isinstance(item, Mapping) for item in value) and not numbers_vary:
        return [(value, [])]
    items = [
        choice for item in value for choice in (_choices(item, keys) if isinstance(item, Mapping) else [(item, [])])
    ]
    return [(item, _words(keys[-1], item) if len(items) > 1 else []) for item, _ in items]


def _words(key: str, value: Any) -> list[str]:
    if not isinstance(value, Mapping):
        return [f"{key}={value}"]
    title = value.get("name", value.get("type"))
    parameters = sorted(set(value) - {"type", "name", "file"})
    return [*([str(title)] if title else []), *(word for name in parameters for word in _words(name, value[name]))]
