"""The Dirichlet mixture of accelerated lifetimes.

Lifetimes are t = theta tau. On the log scale that is a mixture of one kernel, the density of log theta, over shifts.
Here a location is log(tau / tau0), and a lifetime is x = log(t / tau0).
"""

from bnpsim.models.dirichlet_mixture.model import DirichletMixture
from bnpsim.models.dirichlet_mixture.posterior import DirichletMixturePosterior

__all__ = ["DirichletMixture", "DirichletMixturePosterior"]
