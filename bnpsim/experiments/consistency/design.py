"""The cells of a consistency experiment."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Annotated

from pydantic import AfterValidator, Field

from bnpsim.errors import InputError
from bnpsim.experiments.contract import CHAINS, Catalogue, Cell, ExperimentSettings, Spec
from bnpsim.experiments.costs import fit_seconds
from bnpsim.experiments.settings import Censorings, Names, SimulationSettings, Sizes, labelled_models

KEYS = ["truth", "model", "n", "censoring", "scheme"]
SERIES_KEYS = ["truth", "model", "censoring", "scheme"]
NOT_BAYESIAN = "not a posterior"
BUILT_IN = ("kaplan_meier", "weibull")

Probabilities = Annotated[
    list[Annotated[float, Field(ge=0.001, le=0.999)]], Field(min_length=1, max_length=50), AfterValidator(sorted)
]


class Block(ExperimentSettings):
    """More cells: every truth with every model. `n` and `censoring` default to the experiment's."""

    truths: Names
    models: Names
    n: Sizes | None = None
    censoring: Censorings | None = None


class Settings(SimulationSettings):
    also: list[Block] = Field(default_factory=list)
    estimators: Annotated[list[str], AfterValidator(sorted)] = Field(default_factory=list)
    epsilon: Probabilities = Field(default_factory=lambda: [0.05, 0.1])
    quantiles: Probabilities = Field(default_factory=lambda: [0.1, 0.25, 0.5, 0.75, 0.9])


def plan(settings: Settings, catalogue: Catalogue) -> list[Cell]:
    for name in settings.estimators:
        if name in BUILT_IN and name in catalogue.estimators:
            raise InputError(f"estimators: {name!r} is the name of a built-in estimator; rename yours")
        if name not in (*BUILT_IN, *catalogue.estimators):
            raise InputError(f"estimators: {name!r} is not among {', '.join([*BUILT_IN, *catalogue.estimators])}")
    for index, block in enumerate(settings.also):
        for family in ("truths", "models"):
            for name in getattr(block, family):
                if name not in (known := getattr(catalogue, family)):
                    raise InputError(f"also[{index}].{family}: {name!r} is not among {', '.join(known)}")
    blocks = [Block(truths=settings.truths, models=settings.models), *settings.also]
    cells = {tuple(cell.keys.values()): cell for block in blocks for cell in _cells(block, settings, catalogue)}
    return list(cells.values())


def _cells(block: Block, settings: Settings, catalogue: Catalogue) -> Iterator[Cell]:
    methods: dict[str, Spec] = {name: {"estimator": catalogue.estimators.get(name)} for name in settings.estimators}
    methods |= {name: {"estimator": name} for name in BUILT_IN}
    for label, model in labelled_models(block.models, catalogue, BUILT_IN):
        if model["type"] == "proportional_hazards":
            raise InputError(f"models: {label} needs covariates; use it in a regression experiment")
        methods[label] = {"model": model, "draws": settings.draws, "epsilon": settings.epsilon}
    for name, censoring in product(block.truths, block.censoring or settings.censoring):
        truth = catalogue.truths[name]
        censoring_keys = censoring.keys_for(truth)
        if float(censoring_keys["censoring"]) > 0.99:
            raise InputError(f"censoring: a time of {censoring.time:g} censors over 99% of {name}")
        for n, (label, method) in product(block.n or settings.n, methods.items()):
            data = {"truth": truth, "n": n, "censoring": censoring.spec}
            fit = {**method, "data": data, "quantiles": settings.quantiles, "cells": grid_cells(n, settings.epsilon)}
            keys = {"truth": name, "model": label, "n": n, **censoring_keys}
            seconds = fit_seconds(method.get("model"), n, CHAINS * settings.draws)
            yield Cell(keys, data, fit, settings.replicates, seconds, n)


def grid_cells(n: int, epsilon: list[float]) -> int:
    """The reciprocal bounds the grid's error in a supremum, which must be small beside epsilon and n^(-1/2)."""
    return math.ceil(max(200, 4 * math.sqrt(n), 5 / min(epsilon)))
