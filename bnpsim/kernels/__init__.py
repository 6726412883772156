"""Kernels of mixture hazards. A kernel of type `some_name` is the class `SomeName` in the module `some_name`."""

from bnpsim.kernels.base import Kernel, SmoothKernel, StepKernel
from bnpsim.kernels.dykstra_laud import DykstraLaud
from bnpsim.kernels.exponential import Exponential
from bnpsim.kernels.ornstein_uhlenbeck import OrnsteinUhlenbeck
from bnpsim.kernels.rectangular import Rectangular
from bnpsim.kernels.weibull_clock import WeibullClock

__all__ = [
    "DykstraLaud",
    "Exponential",
    "Kernel",
    "OrnsteinUhlenbeck",
    "Rectangular",
    "SmoothKernel",
    "StepKernel",
    "WeibullClock",
]
