"""Exact Bayesian nonparametric survival models, and simulation studies of them.

Names load on first use, so that the command line and the Snakefile start at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from bnpsim import datasets as datasets
    from bnpsim import kernels as kernels
    from bnpsim import theory as theory
    from bnpsim import truths as truths
    from bnpsim.data import SurvivalData as SurvivalData
    from bnpsim.errors import ConvergenceWarning as ConvergenceWarning
    from bnpsim.errors import InputError as InputError
    from bnpsim.measures import GammaPrior as GammaPrior
    from bnpsim.measures import GeneralizedGamma as GeneralizedGamma
    from bnpsim.models.beta_process import BetaProcess as BetaProcess
    from bnpsim.models.dirichlet_mixture import DirichletMixture as DirichletMixture
    from bnpsim.models.dirichlet_process import DirichletProcess as DirichletProcess
    from bnpsim.models.gamma_process import GammaProcess as GammaProcess
    from bnpsim.models.mixture_hazard import MixtureHazard as MixtureHazard
    from bnpsim.models.proportional_hazards import ProportionalHazards as ProportionalHazards
    from bnpsim.posterior import Posterior as Posterior
    from bnpsim.reading.survival import read_data as read_data
    from bnpsim.storage import load as load
    from bnpsim.study.results import load_study as load_study

_SUBMODULES = ("datasets", "kernels", "theory", "truths")
_HOMES = {
    "BetaProcess": "models.beta_process",
    "ConvergenceWarning": "errors",
    "DirichletMixture": "models.dirichlet_mixture",
    "DirichletProcess": "models.dirichlet_process",
    "GammaPrior": "measures",
    "GammaProcess": "models.gamma_process",
    "GeneralizedGamma": "measures",
    "InputError": "errors",
    "MixtureHazard": "models.mixture_hazard",
    "Posterior": "posterior",
    "ProportionalHazards": "models.proportional_hazards",
    "SurvivalData": "data",
    "load": "storage",
    "load_study": "study.results",
    "read_data": "reading.survival",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"bnpsim.{name}")
    if name in _HOMES:
        return getattr(import_module(f"bnpsim.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'bnpsim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_SUBMODULES, *_HOMES])
