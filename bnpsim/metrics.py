"""Distances between survival curves and a truth, from their values on one grid of times that begins at 0.

Curves are the rows of a (curve, time) array. One evaluation of the draws serves every metric.
"""

import numpy as np
from scipy.special import rel_entr

from bnpsim.arrays import Floats
from bnpsim.truths.base import Truth


def probability_grid(truth: Truth, cells: int, n: int) -> Floats:
    """Times between which the truth has probability 1 / cells. The outer cells are halved down to 1 / (4 n)."""
    halvings = max(0, int(np.ceil(np.log2(4 * n / cells))))
    outer = 0.5 ** np.arange(1, halvings + 1) / cells
    return np.unique(truth.quantile(np.concatenate([np.arange(cells) / cells, outer, 1 - outer])))


def with_infinity(curves: Floats) -> Floats:
    """Add S(infinity) = 0, so that the last cell is the whole tail."""
    return np.concatenate([curves, np.zeros((*curves.shape[:-1], 1))], axis=-1)


def sup_distance(curves: Floats, true_curve: Floats) -> Floats:
    """max |S - S0| at the grid's times, which is a lower bound on the supremum between the first and the last."""
    error = curves - true_curve
    return np.maximum(error.max(axis=-1), -error.min(axis=-1))


def sup_distance_bound(curves: Floats, true_curve: Floats) -> Floats:
    """An upper bound on that supremum, for any falling curves, step functions included.

    On a cell, S - S0 is at most S at its start less S0 at its end. So the bound exceeds `sup_distance` by no more
    than the truth's largest probability of a cell.
    """
    above, below = curves[..., :-1] - true_curve[1:], true_curve[:-1] - curves[..., 1:]
    return np.maximum(above.max(axis=-1), below.max(axis=-1))


def density_distances(curves: Floats, true_curve: Floats) -> dict[str, float]:
    """Distances between the probabilities of the cells, with all that is past the grid as one more cell.

    They rise to those between the densities as the grid is refined. Hellinger's (scaled to at most 1) and L1 are
    means over the curves. Kullback-Leibler is from the truth to the mean curve, as one draw's can be infinite.
    """
    shares, true_shares = (np.maximum(-np.diff(with_infinity(values)), 0) for values in (curves, true_curve))
    return {
        "hellinger": float(np.sqrt(np.square(np.sqrt(shares) - np.sqrt(true_shares)).sum(axis=1) / 2).mean()),
        "l1": float(np.abs(shares - true_shares).sum(axis=1).mean()),
        "kullback_leibler": float(rel_entr(true_shares, shares.mean(axis=0)).sum()),
    }


def medians(curves: Floats, times: Floats) -> Floats:
    """Where each curve first reaches 1/2, by linear interpolation. It is infinite if that is past the grid."""
    # A product-limit estimate of exactly 1/2 may be rounded up.
    reached = curves <= 0.5 + 1e-12
    after = np.maximum(reached.argmax(axis=1), 1)
    high, low = (curves[np.arange(len(curves)), index] for index in (after - 1, after))
    share = np.divide(high - 0.5, high - low, out=np.zeros(len(curves)), where=high > low).clip(0, 1)
    return np.where(reached.any(axis=1), times[after - 1] + share * (times[after] - times[after - 1]), np.inf)
