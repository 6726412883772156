"""What is known exactly about a mixture hazard's prior: moments at a finite horizon, and limits as it grows.

Every function takes a `MixtureHazard` with one of the four built-in kernels, a constant gamma and a fixed mass.
"""

from bnpsim.theory.limits import Limit, limit, printed_limit, quadratic_remainder
from bnpsim.theory.moments import FUNCTIONALS, cumulant, mean, mean_hazard, variance

__all__ = [
    "FUNCTIONALS",
    "Limit",
    "cumulant",
    "limit",
    "mean",
    "mean_hazard",
    "printed_limit",
    "quadratic_remainder",
    "variance",
]
