import math
from itertools import pairwise
from typing import Any

import pandas as pd

from bnpsim.experiments.clt.design import Settings
from bnpsim.experiments.clt.replicate import standardizers
from bnpsim.experiments.contract import Catalogue
from bnpsim.experiments.settings import labelled_models
from bnpsim.experiments.single_runs import run_table
from bnpsim.specs import build

CELL_KEYS = ("truth", "model", "n")
STANDARDIZED = ("mean_z", "variance_ratio", "skewness", "ks_distance", "ks_noise_floor")
MOMENTS = ("mean", "variance", "trend_exponent", "variance_exponent", "effective_draws", "largest_observation")
SOURCES = ("exact", "limit", "printed")


def summarize(settings: Settings, catalogue: Catalogue, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The standardized draws, the same by the slides' printed constants, and raw moments beside theory's."""
    standardized = run_table(rows, CELL_KEYS, STANDARDIZED, ["functional", "horizon", "standardized_by"])
    printed = standardized["standardized_by"] == "printed"
    moments = run_table(rows, CELL_KEYS, MOMENTS, ["functional", "horizon"])
    horizons = sorted(set(settings.horizons))
    stated = {
        (label, functional, *place): values
        for label, model in _built_models(settings, catalogue).items()
        for functional in moments.loc[moments["model"] == label, "functional"].dropna().unique()
        for place, values in _stated_moments(model, functional, horizons).items()
    }
    places = moments[["model", "functional", "horizon", "metric"]].itertuples(index=False, name=None)
    beside = pd.DataFrame([stated.get(place, {}) for place in places], columns=list(SOURCES), dtype=float)
    return {
        "": standardized[~printed],
        "printed": standardized[printed],
        "moments": pd.concat([moments.loc[:, :"horizon"], beside, moments.loc[:, "metric":]], axis=1),
    }


def _built_models(settings: Settings, catalogue: Catalogue) -> dict[str, Any]:
    specs = labelled_models(settings.models, catalogue, ())
    return {label: build("models", spec).with_defaults(None) for label, spec in specs}


def _stated_moments(model: Any, functional: str, horizons: list[float]) -> dict[tuple[float, str], dict[str, float]]:
    """For each horizon and metric, its value by each source. An exponent is the slope from the horizon before."""
    stated: dict[tuple[float, str], dict[str, float]] = {}
    for horizon in horizons:
        scales = standardizers(model, functional, horizon).items()
        stated[horizon, "mean"] = {source: centre for source, (centre, _) in scales}
        stated[horizon, "variance"] = {source: sd**2 for source, (_, sd) in scales}
    for early, late in pairwise(horizons):
        for exponent, moment in (("trend_exponent", "mean"), ("variance_exponent", "variance")):
            stated[late, exponent] = {
                source: math.log(value / stated[early, moment][source], late / early)
                for source, value in stated[late, moment].items()
            }
    return stated
