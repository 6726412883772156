"""A study's results in Python."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bnpsim.documents import read_json
from bnpsim.errors import InputError
from bnpsim.experiments.tables import LABELS
from bnpsim.exports import read_csv
from bnpsim.study.plan import Plan
from bnpsim.study.rows import read_rows
from bnpsim.study.settings import suggest


def read_table(path: Path) -> pd.DataFrame:
    return read_csv(path, dtype=dict.fromkeys(LABELS, str), na_values=[""])


@dataclass(frozen=True, repr=False)
class StudyResults:
    """`tables` are those of tables/, by name. `provenance` is None until the study has finished."""

    folder: Path
    tables: dict[str, pd.DataFrame]
    provenance: dict[str, Any] | None
    _plan: Plan

    def replicates(self, experiment: str, metrics: list[str] | None = None) -> pd.DataFrame:
        """A row for each stored replicate and metric, with the keys of its cell."""
        if experiment not in self._plan.cells:
            raise InputError(f"there is no experiment {experiment!r}{suggest(experiment, self._plan.cells)}")
        return read_rows(self.folder / "store", self._plan.cells[experiment], metrics, whole=False)

    def __repr__(self) -> str:
        return f"<study in {self.folder}, with the tables {', '.join(self.tables)}>"


def load_study(folder: str | PathLike[str]) -> StudyResults:
    """Open `results/<name>`, as the last run left it."""
    folder = Path(folder)
    plan = Plan.load(folder / "store" / "plan.json")
    tables = {path.stem: read_table(path) for path in sorted((folder / "tables").glob("*.csv"))}
    provenance = folder / "provenance.json"
    return StudyResults(folder, tables, read_json(provenance) if provenance.exists() else None, plan)
