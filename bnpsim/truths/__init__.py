"""Known lifetime distributions. A truth of type `some_name` is the class `SomeName` in the module `some_name`."""

from bnpsim.truths.base import Truth
from bnpsim.truths.exponential import Exponential

__all__ = ["Exponential", "Truth"]
