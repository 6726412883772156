from typing import Annotated

from pydantic import Field

from bnpsim.experiments.contract import Catalogue, Cell, ExperimentSettings
from bnpsim.experiments.costs import fit_seconds
from bnpsim.experiments.settings import Names, labelled_models


class Settings(ExperimentSettings):
    models: Names
    n: Annotated[list[Annotated[int, Field(ge=1, le=10_000)]], Field(min_length=1)] = Field([20])
    replicates: Annotated[int, Field(ge=1, le=20_000)] = 200
    follow_up: Annotated[float, Field(gt=0)] = 2.0  # nobody is followed for longer
    delayed_entry: bool = False  # for the models that can use it


def plan(settings: Settings, catalogue: Catalogue) -> list[Cell]:
    """Each model's data come from its own prior, so a replicate simulates them itself."""
    design = {"follow_up": float(settings.follow_up), "delayed_entry": settings.delayed_entry}
    return [
        Cell({"model": label, "n": n}, None, {"model": model, "n": n, **design}, settings.replicates, seconds, n)
        for label, model in labelled_models(settings.models, catalogue, ())
        for n in sorted(set(settings.n))
        for seconds in [fit_seconds(model, n)]
    ]
