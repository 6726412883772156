"""From fitted posteriors to the numbers that are reported."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from bnpsim.fitting.arms import Window, make_arms
from bnpsim.fitting.curves import curve_times, curves, misfit
from bnpsim.fitting.estimates import estimates
from bnpsim.fitting.remembering import remember
from bnpsim.functionals import mean_grid, quantile_grid
from bnpsim.posterior import Posterior


class Analysis(NamedTuple):
    """`misfits` has a sentence for each arm that Kaplan-Meier does not bear out."""

    estimates: pd.DataFrame
    curves: pd.DataFrame
    misfits: dict[str, str]


def analyse(
    posteriors: Mapping[str, Posterior], window: Window, subjects: Sequence[Mapping[str, Any]] = ()
) -> Analysis:
    arms = make_arms(posteriors, subjects)
    last = max(arm.last for arm in arms)
    for index, arm in enumerate(arms):
        grids = mean_grid(arm.posterior, window.horizon, window.start), quantile_grid(arm.posterior, 0.5, window.start)
        ready = remember(arm.posterior, window.times, curve_times(arm, window, last), *grids)
        arms[index] = replace(arm, posterior=ready)
    drawn = curves(arms, window)
    misfits = {arm.label: sentence for arm in arms if (sentence := misfit(arm, drawn, window.start))}
    return Analysis(estimates(arms, posteriors, window), drawn, misfits)
