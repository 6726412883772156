"""The numbers behind a fit's figure, and how far the fit is from Kaplan-Meier."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bnpsim.arrays import Floats
from bnpsim.estimators import at_risk
from bnpsim.fitting.arms import Arm, Window, round_times
from bnpsim.fitting.choice import has_large_tie
from bnpsim.functionals import cumulative_hazard_since, equal_tails, jump_times

COLUMNS = ["group", "curve", "time", "estimate", "lower", "upper"]
_POINTS = 121
_MOST_STEPS = 1000
_MOST_CENSORING_MARKS = 150
# Kaplan-Meier's greatest error over a whole curve rarely passes this many standard errors.
_MISFIT_ERRORS = 4.0
_MISFIT_DISTANCE = 0.01
_FEWEST_JUDGED_AT_RISK = 10


def curves(arms: Sequence[Arm], window: Window) -> pd.DataFrame:
    """Posterior means with pointwise bands, and what the data show, as long rows.

    `curve` is survival, hazard or cumulative_hazard; kaplan_meier, censored or at_risk; follow_up, at the last
    observed time; or gap, whose `lower` and `upper` are times between which nobody is at risk.
    """
    last = max(arm.last for arm in arms)
    parts: dict[tuple[str, str], pd.DataFrame] = {}
    for arm in arms:
        fitted = _posterior_curves(arm, window, curve_times(arm, window, last))
        fitted["follow_up"] = pd.DataFrame({"time": [arm.last]})
        parts |= {(arm.label, name): table for name, table in fitted.items()}
        parts |= {(arm.cohort or arm.label, name): table for name, table in _observed_curves(arm, window, last).items()}
    tables = [table.assign(group=group, curve=name) for (group, name), table in parts.items() if len(table)]
    return pd.concat(tables, ignore_index=True).reindex(columns=COLUMNS)


def curve_times(arm: Arm, window: Window, last: float) -> Floats:
    """From the start to a little past `last`, the last observation in any arm."""
    span = last - window.start
    end = np.clip(max(window.times[-1], window.horizon), last + 0.12 * span, last + span)
    # A third of the points follow the data, which may crowd into a corner of the axis.
    crowded = np.quantile(arm.data.time.clip(window.start), np.linspace(0, 1, _POINTS // 2))
    times = np.union1d(np.linspace(window.start, end, _POINTS), crowded)
    return np.union1d(times, jump_times(arm.posterior, window.start, end, most=_POINTS))


def _posterior_curves(arm: Arm, window: Window, times: Floats) -> dict[str, pd.DataFrame]:
    spent = cumulative_hazard_since(arm.posterior, times, window.start)
    drawn = {"survival": np.exp(-spent)}
    if arm.posterior.has_density:
        drawn["hazard"] = arm.posterior.values("hazard", times)
    else:
        drawn["cumulative_hazard"] = spent
    bands = {name: _band(values, times, window.level) for name, values in drawn.items()}
    # A hazard may be 0 or infinite at the very start, which says nothing of the times after it.
    return {name: band.iloc[int(name == "hazard") :] for name, band in bands.items()}


def _band(values: Floats, times: Floats, level: float) -> pd.DataFrame:
    by_time = np.ascontiguousarray(values.reshape(-1, len(times)).T)
    lower, upper = equal_tails(by_time, level, axis=1)
    return pd.DataFrame({"time": times, "estimate": by_time.mean(axis=1), "lower": lower, "upper": upper})


def _observed_curves(arm: Arm, window: Window, last: float) -> dict[str, pd.DataFrame]:
    curve = arm.kaplan_meier(window.start)
    steps = curve.times if len(curve.times) <= _MOST_STEPS else np.quantile(curve.times, np.linspace(0, 1, _MOST_STEPS))
    steps = np.union1d(steps, [window.start, arm.last])
    censored = np.unique(curve.data.time[~curve.data.event])
    censored = censored if len(censored) <= _MOST_CENSORING_MARKS else censored[:0]
    ticks = round_times(window.start, last, most=9)
    # Those who enter at the start are at risk just after it.
    counted_at = (
        ticks if arm.data.entry is None else np.where(ticks == window.start, np.nextafter(ticks, np.inf), ticks)
    )
    gaps = [(max(begin, window.start), end) for begin, end in arm.data.gaps if end > window.start]
    return {
        "kaplan_meier": pd.DataFrame({"time": steps, "estimate": curve.survival(steps)}),
        "censored": pd.DataFrame({"time": censored, "estimate": curve.survival(censored)}),
        "at_risk": pd.DataFrame({"time": ticks, "estimate": at_risk(arm.data, counted_at).astype(float)}),
        "gap": pd.DataFrame([(begin, begin, end) for begin, end in gaps], columns=["time", "lower", "upper"]),
    }


def misfit(arm: Arm, table: pd.DataFrame, start: float) -> str | None:
    """A sentence, if the mean survival in `curves` leaves the sampling error of Kaplan-Meier."""
    curve = arm.kaplan_meier(start)
    if not arm.comparable or not len(curve.times):
        return None
    if (emptied := curve.times[(curve.events == curve.exposed) & (curve.times < arm.last)]).size:
        return (
            f"Kaplan-Meier falls to 0 at {emptied[0]:g}, when all of the few at risk had the event, so it is no guide "
            "afterwards. Condition on a later time (--start) to compare them."
        )
    fitted = table[(table["group"] == arm.label) & (table["curve"] == "survival")]
    times, mean = fitted["time"].to_numpy(), fitted["estimate"].to_numpy()
    # Greenwood's error is 0 before the first event, so the error that the fitted curve implies counts too.
    spent = np.diff(-np.log(np.maximum(mean, 1e-300)), prepend=0).clip(0)
    implied = mean * np.sqrt(np.cumsum(spent / np.maximum(curve.at_risk(times), 1)))
    error = np.maximum(curve.standard_error(times), implied)
    excess = np.abs(mean - curve.survival(times)) - np.maximum(_MISFIT_ERRORS * error, _MISFIT_DISTANCE)
    excess[curve.at_risk(times) < _FEWEST_JUDGED_AT_RISK] = 0
    worst = excess.argmax()
    if excess[worst] <= 0:
        return None
    remedy = "Try a narrower kernel or another model."
    if arm.posterior.has_density and has_large_tie(curve, _MISFIT_DISTANCE):
        remedy = "Many events share a time, and a smooth curve cannot jump with them: use --model beta_process."
    return (
        f"POOR FIT: survival at {times[worst]:.4g} is {mean[worst]:.3f}, but Kaplan-Meier gives "
        f"{curve.survival(times[worst]):.3f}, a gap beyond sampling error. {remedy}"
    )
