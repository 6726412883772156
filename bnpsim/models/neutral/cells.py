"""Who is at risk when."""

from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.data import SurvivalData
from bnpsim.numerics import elementary
from bnpsim.numerics.jit import callee, compiled

# Weights are kept within exp(+-this), so that their sums, products and ratios are finite.
LARGEST_LOG_WEIGHT = 300.0


class Cells(NamedTuple):
    """Cell k runs from ends[k - 1] to ends[k], a distinct entry or exit time. Nobody is at risk in the last one.

    Subjects are numbered by exit time, with events first, and `order` gives their rows in the data. Cell k's risk set
    is the subjects from first[k] on, less those from first_late[k] on in `by_entry`, who have yet to enter.
    Its events are the first deaths[k] of them.
    """

    ends: Floats
    order: Ints
    first: Ints
    deaths: Ints
    by_entry: Ints
    first_late: Ints
    at_risk: Ints


def make_cells(data: SurvivalData | None) -> Cells:
    """The cells of the data, or the single one of a prior. They do not depend on the order of the rows."""
    nobody = np.empty(0, np.int64)
    if data is None:
        zero = np.zeros(1, np.int64)
        return Cells(np.array([np.inf]), nobody, zero, zero, nobody, zero, zero)
    order = np.argsort(data.time)
    exits = data.time[order]
    ends = np.append(exits[np.append(True, exits[1:] > exits[:-1])], np.inf)
    if len(ends) <= len(data):
        others = [] if data.covariate_matrix is None else list(data.covariate_matrix.T)
        order = np.lexsort([*others, *([] if data.entry is None else [data.entry]), ~data.event, data.time])
    by_entry, first_late = nobody, np.zeros(len(ends), np.int64)
    if data.entry is not None:
        ends = np.union1d(ends, data.entry)
        by_entry = np.argsort(data.entry[order], kind="stable")
        first_late = np.searchsorted(data.entry[order][by_entry], ends)
    first = np.searchsorted(exits, ends)
    deaths = np.diff(np.append(0, np.cumsum(data.event[order]))[np.append(first, len(data))])
    return Cells(ends, order, first, deaths, by_entry, first_late, len(data) - first - (len(by_entry) - first_late))


@callee
def exponentiate(log_weights: Floats, weights: Floats) -> None:
    """Clip the logarithms in place, and fill `weights`."""
    for subject in range(len(weights)):
        log_weights[subject] = min(max(log_weights[subject], -LARGEST_LOG_WEIGHT), LARGEST_LOG_WEIGHT)
    for subject in range(len(weights)):
        weights[subject] = elementary.exp(log_weights[subject])


@callee
def sum_risk(cells: Cells, weights: Floats, event_cells: Ints, risk: Floats, survivors: Floats, work: Floats) -> None:
    """Fill in the weight at risk in each cell, and the part that outlives the events of each of `event_cells`.

    `work` has shape (4, subjects + 1), and ends in a column of zeros.
    """
    if len(cells.by_entry):
        _sum_risk_with_entry(cells, weights, event_cells, risk, survivors, work)
        return
    later, total = work[0], 0.0
    for subject in range(len(weights) - 1, -1, -1):
        total += weights[np.uint64(subject)]
        later[np.uint64(subject)] = total
    for cell in range(len(risk)):
        risk[cell] = later[np.uint64(cells.first[cell])]
    for group in range(len(event_cells)):
        end = np.uint64(event_cells[group])
        survivors[group] = later[np.uint64(cells.first[end] + cells.deaths[end])]


@callee
def _sum_risk_with_entry(
    cells: Cells, weights: Floats, event_cells: Ints, risk: Floats, survivors: Floats, work: Floats
) -> None:
    """A risk set is a difference of two sums, so each sum carries its rounding error beside it."""
    for row in (0, 2):
        for position in range(len(weights) - 1, -1, -1):
            weight, before = weights[cells.by_entry[position] if row else position], work[row, position + 1]
            work[row, position] = before + weight
            lost = min(before, weight) - (work[row, position] - max(before, weight))
            work[row + 1, position] = work[row + 1, position + 1] + lost
    for cell in range(len(risk)):
        risk[cell] = _entered(cells, cell, 0, work)
    for group, cell in enumerate(event_cells):
        survivors[group] = _entered(cells, cell, cells.deaths[cell], work)


@callee
def _entered(cells: Cells, cell: int, skipped: int, work: Floats) -> float:
    if cells.at_risk[cell] == skipped:
        return 0.0
    first, late = cells.first[cell] + skipped, cells.first_late[cell]
    return max((work[0, first] - work[2, late]) + (work[1, first] - work[3, late]), 0.0)


@compiled
def weigh(cells: Cells, log_weights: Floats, event_cells: Ints) -> tuple[Floats, Floats, Floats]:
    """The weights, the risk and the survivors of `sum_risk`, for each row of `log_weights`."""
    rows, subjects = log_weights.shape
    weights, work = np.empty((rows, subjects)), np.empty((4, subjects + 1))
    for row in range(4):
        work[row, subjects] = 0.0
    risk, survivors = np.empty((rows, len(cells.ends))), np.empty((rows, len(event_cells)))
    for row in range(rows):
        exponentiate(log_weights[row], weights[row])
        sum_risk(cells, weights[row], event_cells, risk[row], survivors[row], work)
    return weights, risk, survivors
