"""A rough parametric cumulative hazard for the default kernel's clock: one Weibull term, or two for a bathtub.

Shapes come from a fixed ladder, so the fit always exists and is the same in any unit of time.
"""

from typing import TYPE_CHECKING

import numpy as np

from bnpsim.arrays import Floats

if TYPE_CHECKING:
    from bnpsim.data import SurvivalData

_SHAPES = 2 ** (np.arange(-24, 41) / 8)
_EARLY_SHAPES = np.flatnonzero(_SHAPES <= 1)[::4]
_MAIN_SHAPES = np.flatnonzero(_SHAPES >= 0.5)[::2]
_MOST_POINTS = 400
_EM_STEPS = 30
# A second term must raise the log likelihood by this much.
_WORTH_A_TERM = 4.0


def fit_weibull_terms(data: SurvivalData) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """(shapes, scales), at the likelihood's peak under a standard normal prior on the main term's log shape."""
    unit, events = float(data.time.max()) or 1.0, max(float(data.event.sum()), 0.5)
    ends = _thinned(data.time[data.event]) / unit
    entries = np.zeros(1) if data.entry is None else data.entry
    exits, starts = ((_thinned(times) / unit) ** _SHAPES[:, None] for times in (data.time, entries))
    exposures = len(data) * np.maximum(exits.mean(axis=1) - starts.mean(axis=1), 1e-300)
    if len(np.unique(ends)) < 2 or ends[0] == 0:
        return (1.0,), (unit * float(exposures[_SHAPES == 1][0]) / events if data.time.any() else 1.0,)

    # Each term's hazard at the events, scaled to explain one event in all.
    hazards = np.maximum(_SHAPES[:, None] * ends ** (_SHAPES[:, None] - 1) / exposures[:, None], 1e-300)
    penalties = np.log(_SHAPES) ** 2 / 2
    scores = events * np.log(hazards).mean(axis=1) - penalties
    terms = {int(np.argmax(scores)): 1.0}

    early, main = hazards[_EARLY_SHAPES, None], hazards[None, _MAIN_SHAPES]
    share = np.full((len(early), main.shape[1], 1), 0.3)
    for _ in range(_EM_STEPS):
        share = (share * early / (share * early + (1 - share) * main)).mean(axis=2, keepdims=True)
    pair_scores = events * np.log(share * early + (1 - share) * main).mean(axis=2) - penalties[_MAIN_SHAPES]
    row, column = np.unravel_index(np.argmax(pair_scores), pair_scores.shape)
    if pair_scores[row, column] > scores.max() + _WORTH_A_TERM:
        terms = {
            int(_EARLY_SHAPES[row]): float(share[row, column, 0]),
            int(_MAIN_SHAPES[column]): 1 - float(share[row, column, 0]),
        }
    shapes = tuple(float(_SHAPES[index]) for index in terms)
    return shapes, tuple(
        unit * float(exposures[i] / (events * part)) ** (1 / float(_SHAPES[i])) for i, part in terms.items()
    )


def _thinned(times: Floats) -> Floats:
    """Evenly spaced order statistics, which stand for them all."""
    ordered, count = np.sort(times), min(len(times), _MOST_POINTS)
    return ordered[((np.arange(count) + 0.5) * len(times) / max(count, 1)).astype(int)]
