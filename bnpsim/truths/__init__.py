"""Known lifetime distributions. A truth of type `some_name` is the class `SomeName` in the module `some_name`."""

from bnpsim.truths.base import Truth
from bnpsim.truths.bathtub import Bathtub
from bnpsim.truths.exponential import Exponential
from bnpsim.truths.gompertz import Gompertz
from bnpsim.truths.hazard_function import HazardFunction
from bnpsim.truths.inverse_gamma import InverseGamma
from bnpsim.truths.kernel_mixture import KernelMixture
from bnpsim.truths.log_logistic import LogLogistic
from bnpsim.truths.log_normal import LogNormal
from bnpsim.truths.lomax import Lomax
from bnpsim.truths.piecewise_constant import PiecewiseConstant
from bnpsim.truths.scale_mixture import ScaleMixture
from bnpsim.truths.weibull import Weibull

__all__ = [
    "Bathtub",
    "Exponential",
    "Gompertz",
    "HazardFunction",
    "InverseGamma",
    "KernelMixture",
    "LogLogistic",
    "LogNormal",
    "Lomax",
    "PiecewiseConstant",
    "ScaleMixture",
    "Truth",
    "Weibull",
]
