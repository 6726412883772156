"""What a claim is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from bnpsim.claims.rules import Comparison
from bnpsim.experiments.contract import Catalogue, Spec

KERNEL_NAMES = {
    "dykstra_laud": "Dykstra-Laud",
    "rectangular": "rectangular",
    "ornstein_uhlenbeck": "Ornstein-Uhlenbeck",
    "exponential": "exponential",
}
SLIDES = "De Blasi (2007)"
SURVEY = "Florens, Mouchart and Rolin (1998)"


@dataclass(frozen=True)
class Result:
    """One experiment's tables by suffix, and the study's parts."""

    tables: Mapping[str, pd.DataFrame]
    catalogue: Catalogue

    def model(self, label: object) -> Spec:
        """Empty for a classical estimator."""
        return next((specs[str(label)] for specs in self.catalogue.models.values() if str(label) in specs), {})

    def kind(self, label: object) -> str | None:
        """A mixture hazard's kernel, or any other model's type."""
        model = self.model(label)
        return (model.get("kernel") or model).get("type")


@dataclass(frozen=True)
class Claim:
    """`compare` yields nothing for an experiment whose design cannot test the claim."""

    id: str
    statement: str
    source: str
    experiment_type: str
    rule: str
    compare: Callable[[Result], Iterable[Comparison]]
