"""Right-censored lifetimes, with optional delayed entry and covariates."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bnpsim.arrays import Flags, Floats
from bnpsim.errors import InputError


class SurvivalData:
    """Subject i is at risk on (entry[i], time[i]], and `event[i]` says whether its lifetime ended there.

    At a shared time, events come before censorings. `entry` and `covariates` are None when not given.
    """

    def __init__(
        self,
        time: ArrayLike,
        event: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        covariates: Any = None,
    ) -> None:
        self.time: Floats = np.array(time, dtype=float)
        self.event: Flags = np.ones(len(self.time), bool) if event is None else np.array(event, dtype=bool)
        self.entry: Floats | None = None if entry is None else np.array(entry, dtype=float)
        self.covariates: pd.DataFrame | None = None if covariates is None else pd.DataFrame(covariates)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "SurvivalData":
        """The subjects that a slice, a mask or an index array picks."""
        entry = None if self.entry is None else self.entry[rows]
        covariates = None if self.covariates is None else self.covariates.iloc[rows]
        return SurvivalData(self.time[rows], self.event[rows], entry, covariates)

    @cached_property
    def time_scale(self) -> float:
        """The mean observed time, from which default priors take their unit."""
        return float(np.sort(self.time).mean()) or 1.0

    def refuse_rows(self, faulty: Flags, reason: str) -> None:
        """Raise an error that names the faulty rows, if there are any."""
        if faulty.any():
            raise InputError(f"{reason}: row {', '.join(map(str, np.flatnonzero(faulty)[:10] + 1))}")
