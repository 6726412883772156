"""Claims that a stated posterior is the right one, from `calibration` experiments."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from bnpsim.claims import rules
from bnpsim.claims.base import SLIDES, SURVEY, Claim, Result
from bnpsim.claims.rules import Comparison

# With fewer, only a grossly wrong sampler could fail.
FEWEST_REPLICATES = 50
# Fits that fail select the data, and the ranks of the rest need not be uniform.
MOST_FAILED = 0.02


def _calibrated(model_type: str, result: Result) -> Iterator[Comparison]:
    def judged(table: pd.DataFrame) -> Iterator[Any]:
        rows = table[table["planned"] >= FEWEST_REPLICATES].itertuples()
        return (row for row in rows if result.model(row.model)["type"] == model_type)

    for row in judged(result.tables["tests"].sort_values("estimate", kind="stable")):
        what = f"{row.model}, n = {row.n}, p-value for the ranks of {row.quantity} in {row.completed} replicates"
        yield Comparison(what, rules.known(row.estimate), (rules.FALSE_ALARM, math.inf))
    for cell in judged(result.tables[""].drop_duplicates(["model", "n"])):
        if cell.failed:
            what = f"{cell.model}, n = {cell.n}, share of fits that failed"
            yield Comparison(what, rules.known(cell.failed / cell.planned), (-math.inf, MOST_FAILED))


_POSTERIORS = {
    "mixture_hazard": (
        "A mixture hazard's posterior is a tilted random measure plus jumps at latent locations",
        f"{SLIDES}, posterior distribution",
    ),
    "dirichlet_process": (
        "Under censoring, a Dirichlet process prior has a beta process posterior",
        f"{SURVEY}, section 3(iii)",
    ),
    "beta_process": ("Beta processes are closed under censored sampling", f"{SURVEY}, (3.18) and (3.19)"),
    "gamma_process": (
        "A neutral-to-the-right prior, here the gamma process, stays so under censored sampling",
        f"{SURVEY}, (3.17)",
    ),
    "dirichlet_mixture": (
        "A Dirichlet mixture's posterior follows from the ties among its latent lifetimes",
        f"{SURVEY}, (4.15) and section 4.3",
    ),
    "proportional_hazards": (
        "Integrating out the baseline gives the posterior of the proportional hazards coefficients",
        f"{SURVEY}, (5.6) to (5.8)",
    ),
}
_RULE = (
    "In simulation-based calibration, the exact simultaneous test that the ranks are uniform has a p-value above "
    f"{rules.FALSE_ALARM:g} for every quantity, and at most {MOST_FAILED:.0%} of the fits fail."
)

CLAIMS = tuple(
    Claim(f"posterior_{model_type}", statement, source, "calibration", _RULE, partial(_calibrated, model_type))
    for model_type, (statement, source) in _POSTERIORS.items()
)
