"""The checkable statements of the two papers, each with a verdict that a stated rule computes from a study's tables.

Simulation supports a limit theorem. It does not prove it.
"""

from collections.abc import Mapping

import pandas as pd

from bnpsim.claims import calibration, consistency, limits, rules, spot_checks
from bnpsim.claims.base import Result
from bnpsim.experiments.contract import Catalogue

CLAIMS = (*consistency.CLAIMS, *limits.CLAIMS, *spot_checks.CLAIMS, *calibration.CLAIMS)
COLUMNS = ["claim", "source", "experiment", "evidence", "verdict", "rule", "id", "comparisons"]


def evaluate(results: Mapping[str, tuple[str, Mapping[str, pd.DataFrame]]], catalogue: Catalogue) -> pd.DataFrame:
    """A row for each claim that some experiment can test. `results` maps a name to its type and tables."""
    rows = []
    for claim in CLAIMS:
        found = {
            name: list(claim.compare(Result(tables, catalogue)))
            for name, (kind, tables) in sorted(results.items())
            if kind == claim.experiment_type
        }
        comparisons = [comparison for some in found.values() for comparison in some]
        if comparisons:
            experiments = ", ".join(name for name, some in found.items() if some)
            judged = rules.evidence(comparisons), rules.verdict(comparisons)
            rows.append((claim.statement, claim.source, experiments, *judged, claim.rule, claim.id, len(comparisons)))
    return pd.DataFrame(rows, columns=COLUMNS)
