"""The collapsed Polya-urn Gibbs sampler for mixture hazards, which reassigns one event at a time.

It is given every advantage: locations lie on a fine lattice, the weights of new clusters are tabulated beforehand,
and it starts near equilibrium with no warm-up. Its runs are short, which overstates a slow chain's ESS.
"""

from collections.abc import Callable

import numpy as np
from numba import njit

import bnpsim as bs

_LATTICE = 1000
_SWEEPS = 100


def textbook_urn(
    kernel: bs.kernels.Kernel, sigma: float, time: np.ndarray, event: np.ndarray, probes: np.ndarray
) -> Callable[[int], np.ndarray]:
    """A function from a seed to hazard draws, for gamma = mass = 1. Its set-up is not timed."""
    ends = time[event]
    if isinstance(kernel, bs.kernels.StepKernel):
        edges = np.linspace(0, time.max() + kernel.window.lead, _LATTICE + 1)
        x = edges[:-1]
    else:
        edges = np.geomspace(0.02, 1e8, _LATTICE + 1)
        x = np.sqrt(edges[:-1] * edges[1:])
    base = kernel.base_density(x) * np.diff(edges)
    rate = 1 + np.array([kernel.integral(time, location).sum() for location in x])
    values, at_probes = kernel.value(ends[:, None], x), kernel.value(probes[:, None], x)
    fresh = np.cumsum(values * base * rate ** (sigma - 1), axis=1)
    remainder = at_probes @ (base * rate ** (sigma - 1))
    model = bs.MixtureHazard(kernel, bs.GeneralizedGamma(sigma))
    arrays = model.fit(bs.SurvivalData(time, event), draws=250, seed=0).arrays
    starts = [_allocate(kernel, arrays, 250 * chain, edges, values) for chain in range(4)]
    _sweep(np.random.default_rng(0), values, fresh, base, rate, at_probes, sigma, starts[0].copy(), 1)

    def sample(seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        chains = [_sweep(rng, values, fresh, base, rate, at_probes, sigma, start.copy(), _SWEEPS) for start in starts]
        return np.array(chains) + remainder

    return sample


def _allocate(kernel, arrays, draw, edges, values):
    """Each event's lattice site, given one posterior draw of the split sampler."""
    atoms = slice(*arrays["starts"][draw : draw + 2])
    locations = arrays["locations"][atoms]
    sites = np.searchsorted(edges, np.exp(locations) if getattr(kernel, "log_spaced", False) else locations) - 1
    masses = np.bincount(sites.clip(0, _LATTICE - 1), arrays["jumps"][atoms], _LATTICE) + 1e-12
    weights = np.cumsum(values * masses, axis=1)
    return (weights < np.random.default_rng(draw).random((len(values), 1)) * weights[:, -1:]).sum(axis=1)


@njit(cache=True)
def _sweep(rng, values, fresh, base, rate, at_probes, sigma, start, sweeps):
    events = len(values)
    site, count, label = np.zeros(events, np.int64), np.zeros(events, np.int64), np.empty(events, np.int64)
    occupied = np.unique(start)
    clusters = len(occupied)
    site[:clusters] = occupied
    for i in range(events):
        label[i] = np.searchsorted(occupied, start[i])
        count[label[i]] += 1
    weights, draws = np.empty(events), np.zeros((sweeps, len(at_probes)))
    for sweep in range(sweeps):
        for i in range(events):
            count[label[i]] -= 1
            total, vacant = 0.0, clusters
            for j in range(clusters):
                if count[j]:
                    total += (count[j] - sigma) * values[i, site[j]] / rate[site[j]]
                else:
                    vacant = j
                weights[j] = total
            pick = rng.random() * (total + fresh[i, -1])
            if pick < total:
                label[i] = np.searchsorted(weights[:clusters], pick, side="right")
            else:
                label[i], site[vacant] = vacant, np.searchsorted(fresh[i], pick - total, side="right")
                clusters = max(clusters, vacant + 1)
            count[label[i]] += 1
        # One Metropolis step for each cluster's location.
        steps = np.rint(rng.standard_normal(clusters) * 30 / np.sqrt(count[:clusters] + 1)).astype(np.int64)
        proposed = site[:clusters] + steps
        proposed = np.where((proposed >= 0) & (proposed < len(rate)), proposed, site[:clusters])
        odds = base[proposed] / base[site[:clusters]]
        odds *= (rate[proposed] / rate[site[:clusters]]) ** (sigma - count[:clusters])
        for i in range(events):
            odds[label[i]] *= values[i, proposed[label[i]]] / values[i, site[label[i]]]
        for j in range(clusters):
            if count[j]:
                site[j] = proposed[j] if rng.random() < odds[j] else site[j]
                draws[sweep] += rng.gamma(count[j] - sigma) / rate[site[j]] * at_probes[:, site[j]]
    return draws
