"""The peer for mixture hazards: NUTS on a fixed grid of gamma masses, in PyMC and nutpie.

It solves an easier, approximate problem. Events are reduced to counts, and each mass is reparametrised so that NUTS
does not stick where its shape is tiny.
"""

from collections.abc import Callable

import numpy as np

import bnpsim as bs

_WARM_UP = 500
_TIME_BINS = 128


def compile_grid_nuts(
    kernel: bs.kernels.Kernel, time: np.ndarray, event: np.ndarray, probes: np.ndarray, cells: int
) -> Callable[[int], np.ndarray]:
    """A function from a seed to hazard draws, for sigma = 0 and gamma = mass = 1. Its set-up is not timed."""
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt

    ends = time[event]
    if isinstance(kernel, bs.kernels.StepKernel):
        _, _, lead, lag = kernel.window
        edges = np.linspace(0, time.max() + lead, cells + 1)
        x, shapes = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
        x[0] = min(x[0], ends.min() / 2)
        bins = np.unique(np.clip(np.concatenate([x - lead, x + lag, edges[[0, -1]]]), 0, edges[-1]))
    else:
        edges = kernel.scale * np.geomspace(0.05, 1e5, cells + 1)
        x = np.sqrt(edges[:-1] * edges[1:])
        shapes = kernel.base_density(x) * np.diff(edges)
        bins = np.unique(np.quantile(ends, np.linspace(0, 1, _TIME_BINS + 1)))
    counts = np.histogram(ends, bins)[0]
    design = kernel.value((np.histogram(ends, bins, weights=ends)[0][counts > 0] / counts[counts > 0])[:, None], x)
    design /= design.max(axis=1, keepdims=True)
    rates = 1 + np.array([kernel.integral(time, location).sum() for location in x])

    powers = np.maximum(1 / shapes - 1, 0)
    with pm.Model() as model:
        u = pm.Flat("u", shape=cells)
        shifted = u + np.log1p(powers)
        log_mass = pt.log(pt.softplus(u)) - powers * pt.softplus(-shifted) - np.log(2 * np.sqrt(rates))
        log_slope = pt.log(pt.sigmoid(u) / pt.softplus(u) + powers * pt.sigmoid(-shifted))
        mass = pt.exp(log_mass)
        pm.Potential("prior", pt.sum(shapes * log_mass - rates * mass + log_slope))
        pm.Potential("likelihood", pt.sum(counts[counts > 0] * pt.log(pt.dot(design, mass))))
        pm.Deterministic("hazard", pt.dot(kernel.value(probes[:, None], x), mass))
    compiled = nutpie.compile_pymc_model(model)

    def sample(seed: int) -> np.ndarray:
        trace = nutpie.sample(
            compiled, draws=1000, tune=_WARM_UP, chains=4, cores=1, seed=seed, progress_bar=False, save_warmup=False
        )
        return trace.posterior["hazard"].to_numpy()

    return sample
