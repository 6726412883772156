"""The curves that a fit reports, and the times at which it reports them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError, require_number
from bnpsim.estimators import KaplanMeier, kaplan_meier
from bnpsim.posterior import Posterior, as_times

MAX_TIMES = 2000
_MOST_KINDS_OF_SUBJECT = 4


@dataclass(frozen=True)
class Window:
    """Survival is conditional on being alive at `start`. `horizon` ends the restricted mean."""

    start: float
    times: Floats
    horizon: float
    level: float


@dataclass(frozen=True)
class Arm:
    """One survival curve: a group's, or a subject's under a regression.

    `data` are the rows to compare it with. If they are a mix of unlike subjects, `cohort` is their own label.
    """

    label: str
    posterior: Posterior
    data: SurvivalData
    cohort: str | None = None

    @property
    def comparable(self) -> bool:
        return self.cohort is None

    @property
    def last(self) -> float:
        """Later times are extrapolation."""
        return float(self.data.time.max())

    def kaplan_meier(self, start: float) -> KaplanMeier:
        later = self.data.time > start
        return kaplan_meier(self.data[later] if start and later.any() else self.data)


def choose_window(
    groups: Sequence[SurvivalData],
    start: float | None = None,
    times: Sequence[float] | None = None,
    horizon: float | None = None,
    level: float = 0.95,
) -> Window:
    """By default, the stretch of time that every group has data on."""
    if not 0 < require_number("level", level) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level:g}")
    if start is None:
        start = max(0.0 if data.entry is None else float(data.entry.min()) for data in groups)
    ends = [float(data.time.max()) for data in groups]
    if not max(ends):
        raise InputError("every time is 0, so there is no curve to estimate")
    if require_number("start", start) and not 0 < start < min(ends):
        raise InputError(f"start, {start:g}, must lie from 0 to before {min(ends):g}, where follow-up ends")
    horizon = (min(ends) or max(ends)) if horizon is None else require_number("horizon", horizon)
    if horizon <= start:
        raise InputError(f"horizon must come after {start:g}, not at {horizon:g}")
    if times is None:
        # Leaving out the last twentieth keeps a long tail from pushing every time past most of the data.
        bulk = np.quantile(np.concatenate([data.time[data.time > start] for data in groups]), 0.95, method="lower")
        at = round_times(start, bulk, most=8)
        return Window(start, at[at > start], horizon, level)
    at = np.unique(as_times(times))
    if len(at) > MAX_TIMES:
        raise InputError(f"{len(at):,} times pass the limit of {MAX_TIMES:,}")
    if at[0] < start:
        raise InputError(
            f"survival is conditional on being alive at {start:g}, so it cannot be given at {at[0]:g}; "
            "ask for later times, or set start (--start)"
        )
    return Window(start, at, horizon, level)


def round_times(first: float, last: float, most: int) -> Floats:
    """The multiples in [first, last] of the least round step that gives at most `most` intervals."""
    power = 10.0 ** np.floor(np.log10((last - first) / most))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power * most >= (last - first) * (1 - 1e-9))
    multiples = np.arange(np.ceil(first / step - 1e-9), np.floor(last / step + 1e-9) + 1)
    return np.array([float(f"{multiple * step:.12g}") for multiple in multiples])


def make_arms(posteriors: Mapping[str, Posterior], subjects: Sequence[Mapping[str, Any]] = ()) -> list[Arm]:
    """An arm for each group, or with covariates for each subject in each group.

    The default subjects are every kind in the data if there are few, and otherwise the one with mean covariates.
    """
    arms = []
    for group, posterior in posteriors.items():
        data: Any = posterior.data
        if data.covariate_matrix is None:
            arms.append(Arm(group, posterior, data))
            continue
        rows = {_name(subject): data.encode(subject) for subject in subjects or _kinds_of_subject(data)}
        for name, row in (rows or {"mean covariates": data.covariate_matrix.mean(axis=0)}).items():
            alike = np.isclose(data.covariate_matrix, row, rtol=1e-9, atol=0).all(axis=1)
            own = bool(rows) and (not subjects or alike.mean() >= 0.1) and alike.any()
            label, cohort = (f"{group}, {part}" if group else part for part in (name, "all rows"))
            arms.append(Arm(label, posterior.given(row), data[alike] if own else data, None if own else cohort))
    return arms


def _kinds_of_subject(data: SurvivalData) -> list[dict[str, Any]]:
    table: Any = data.covariates if data.design is None else data.design.table
    if (table.head(1000).nunique() > _MOST_KINDS_OF_SUBJECT).any():
        return []
    kinds = table.drop_duplicates().sort_values(list(table.columns))
    return kinds.to_dict("records") if len(kinds) <= _MOST_KINDS_OF_SUBJECT else []


def _name(subject: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}" for key, value in subject.items()
    )
