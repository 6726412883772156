"""The cells of a heterogeneity experiment."""

from itertools import product

from bnpsim.errors import InputError
from bnpsim.experiments.contract import CHAINS, Catalogue, Cell, Spec
from bnpsim.experiments.costs import fit_seconds
from bnpsim.experiments.settings import SimulationSettings, labelled_models

KEYS = ["truth", "model", "n", "censoring", "scheme"]
WEIBULL = "weibull"


class Settings(SimulationSettings):
    """The truths are scale mixtures, and the models have densities."""


def plan(settings: Settings, catalogue: Catalogue) -> list[Cell]:
    for name in settings.truths:
        if catalogue.truths[name]["type"] != "scale_mixture":
            raise InputError(f"truths: {name} has no hidden groups; a heterogeneity experiment needs a scale_mixture")
    methods: dict[str, Spec] = {WEIBULL: {}}
    for label, model in labelled_models(settings.models, catalogue, [WEIBULL]):
        if model["type"] not in ("dirichlet_mixture", "mixture_hazard"):
            raise InputError(f"models: {label} has no density; use a dirichlet_mixture or a mixture_hazard")
        methods[label] = {"model": model, "draws": settings.draws}
    cells = []
    for name, n, censoring, label in product(settings.truths, settings.n, settings.censoring, methods):
        truth, method = catalogue.truths[name], methods[label]
        data = {"truth": truth, "n": n, "censoring": censoring.spec}
        keys = {"truth": name, "model": label, "n": n, **censoring.keys_for(truth)}
        seconds = fit_seconds(method.get("model"), n, CHAINS * settings.draws)
        cells.append(Cell(keys, data, {**method, "data": data}, settings.replicates, seconds, n))
    return cells
