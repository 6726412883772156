"""The cells of a regression experiment."""

from itertools import product
from typing import Annotated

from pydantic import AfterValidator, Field

from bnpsim.errors import InputError
from bnpsim.experiments.contract import CHAINS, Catalogue, Cell, Spec
from bnpsim.experiments.costs import fit_seconds
from bnpsim.experiments.settings import Replicates, SimulationSettings, labelled_models

KEYS = ["truth", "model", "n", "censoring", "scheme", "rounding"]
COX = {"cox_breslow": "breslow", "cox_efron": "efron"}


class Settings(SimulationSettings):
    coefficients: Annotated[list[Annotated[float, Field(ge=-5, le=5)]], Field(min_length=1, max_length=20)] = Field(
        default_factory=lambda: [0.7]
    )
    rounding: Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=1), AfterValidator(sorted)] = Field(
        default_factory=lambda: [0.0]
    )
    replicates: Replicates = 100


def plan(settings: Settings, catalogue: Catalogue) -> list[Cell]:
    methods: dict[str, Spec] = {label: {"ties": ties} for label, ties in COX.items()}
    for label, model in labelled_models(settings.models, catalogue, COX):
        if model["type"] != "proportional_hazards":
            raise InputError(f"models: {label} has no covariates; a regression needs proportional_hazards")
        methods[label] = {"model": model, "draws": settings.draws}
    if min(settings.n) <= len(settings.coefficients):
        raise InputError(f"n: {min(settings.n)} subjects cannot tell {len(settings.coefficients)} coefficients apart")
    if any(censoring.time for censoring in settings.censoring):
        raise InputError("censoring: give a fraction, not a time, as the share censored depends on the coefficients")
    cells = []
    for name, n, censoring, rounding in product(settings.truths, settings.n, settings.censoring, settings.rounding):
        truth = catalogue.truths[name]
        data = {"truth": truth, "n": n, "censoring": censoring.spec, "rounding": rounding}
        data["coefficients"] = settings.coefficients
        for label, method in methods.items():
            keys = {"truth": name, "model": label, "n": n, **censoring.keys_for(truth), "rounding": rounding}
            seconds = fit_seconds(method.get("model"), n, CHAINS * settings.draws)
            cells.append(Cell(keys, data, {**method, "data": data}, settings.replicates, seconds, n))
    return cells
