from typing import Annotated

from pydantic import Field

from bnpsim.errors import InputError
from bnpsim.experiments.contract import Catalogue, Cell, ExperimentSettings

# The module that holds each check, which is a function of the same name.
CHECKS = {
    "short_time": "random_measure",
    "support_lemma": "random_measure",
    "uniform_balls": "random_measure",
    "prior_mean_hazard": "random_measure",
    "rectangular_reach": "random_measure",
    "level_shift": "random_measure",
    "ties": "dirichlet",
    "dirichlet_moments": "dirichlet",
    "representations": "dirichlet",
    "discrete_part": "dirichlet",
    "posterior_split": "dirichlet",
    "two_cumulative_hazards": "dirichlet",
    "discrete_hazard": "dirichlet",
    "dirichlet_as_beta": "dirichlet",
    "censored_likelihood": "censored",
    "censored_cell": "censored",
    "susarla_van_ryzin": "censored",
    "kaplan_meier_limit": "censored",
    "spurious_dependence": "heterogeneous",
    "mixture_density": "heterogeneous",
    "joint_survivor": "heterogeneous",
    "noninformative_limit": "heterogeneous",
    "cox_comparison": "heterogeneous",
}
_SECONDS_PER_DRAW = 1.5e-4  # on average over the checks


class Settings(ExperimentSettings):
    checks: Annotated[list[str], Field(min_length=1)] = Field(list(CHECKS))
    # With fewer, a true inequality could fail to show beyond Monte Carlo error.
    draws: Annotated[int, Field(ge=4000, le=100_000)] = 4000


def plan(settings: Settings, catalogue: Catalogue) -> list[Cell]:
    for name in settings.checks:
        if name not in CHECKS:
            raise InputError(f"checks: {name!r} is not among {', '.join(CHECKS)}")
    fits = {name: {"check": name, "topic": CHECKS[name], "draws": settings.draws} for name in sorted(settings.checks)}
    return [Cell({"check": name}, None, fit, 1, settings.draws * _SECONDS_PER_DRAW) for name, fit in fits.items()]
