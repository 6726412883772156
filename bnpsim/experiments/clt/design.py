from typing import Annotated

from pydantic import Field

from bnpsim.errors import InputError
from bnpsim.experiments.contract import Catalogue, Cell, ExperimentSettings, Spec
from bnpsim.experiments.costs import fit_seconds
from bnpsim.experiments.settings import Names, labelled_models

KERNELS = ("dykstra_laud", "rectangular", "ornstein_uhlenbeck", "exponential")
MOST_SCALES = 1e15  # for the exponential kernel: horizon / scale
LONGEST_STEP_PATH = 1e6  # for the others, whose paths take time in proportion to it: mass * horizon


class Settings(ExperimentSettings):
    truths: Names
    models: Names
    n: Annotated[list[Annotated[int, Field(ge=0, le=1_000_000)]], Field(min_length=1)]  # 0 is the prior
    horizons: Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=1, max_length=30)]
    draws: Annotated[int, Field(ge=100, le=200_000)] = 2000


def plan(settings: Settings, catalogue: Catalogue) -> list[Cell]:
    """One run for each truth, model and n: the theorems are conditional on one data set."""
    horizons = sorted({float(horizon) for horizon in settings.horizons})
    cells = []
    for label, model in labelled_models(settings.models, catalogue, ()):
        _check(label, model, horizons[-1])
        fit = {"model": model, "horizons": horizons, "draws": settings.draws}
        for truth in dict.fromkeys(settings.truths):
            for n in sorted(set(settings.n)):
                data = {"truth": catalogue.truths[truth], "n": n, "censoring": None} if n else None
                seconds = settings.draws * _path_seconds(model, horizons[-1]) + fit_seconds(model, n, settings.draws)
                cells.append(Cell({"truth": truth, "model": label, "n": n}, data, fit, 1, seconds, n))
    return cells


def _check(label: str, model: Spec, horizon: float) -> None:
    measure = model.get("measure") or {}
    if model["type"] != "mixture_hazard" or (model.get("kernel") or {}).get("type") not in KERNELS:
        raise InputError(f"models: {label} must be a mixture_hazard whose kernel is one of {', '.join(KERNELS)}")
    if not measure or not all(isinstance(value, int | float) for value in measure.values()):
        raise InputError(f"models: {label} needs a measure with fixed numbers for gamma and mass, as the theorems do")
    longest = LONGEST_STEP_PATH / measure.get("mass", 1)
    if _is_smooth(model):
        longest = MOST_SCALES * (model["kernel"].get("scale") or 1)
    if horizon > longest:
        raise InputError(f"horizons: {horizon:g} passes the limit of {longest:g} for the model {label}")


def _is_smooth(model: Spec) -> bool:
    return model["kernel"]["type"] == "exponential"


def _path_seconds(model: Spec, horizon: float) -> float:
    return 4e-4 if _is_smooth(model) else 1e-4 + 3e-7 * horizon * model["measure"].get("mass", 1)
