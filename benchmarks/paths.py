"""Prior paths to T = 10,000 with H, M and V, against Ferguson and Klass's series in vectorised NumPy."""

import time
from collections.abc import Callable, Iterator

import numpy as np

import bnpsim as bs
from benchmarks.harness import Comparison, Speed
from benchmarks.scenarios import STANDARD
from bnpsim.models.mixture_hazard.jumps import count_above, strips_for

_HORIZON = 1e4


class FergusonKlass:
    """For gamma = mass = 1, with our floor on the jumps. In its favour, it leaves out the mean of the rest."""

    def __init__(self, kernel: bs.kernels.Kernel, sigma: float) -> None:
        self._kernel, self._log_sizes = kernel, np.linspace(np.log(30), np.log(strips_for(sigma).floors[-1]), 4000)
        self._counts = count_above(sigma, np.exp(self._log_sizes))

    def __call__(self, rng: np.random.Generator) -> tuple[float, float]:
        """H(T) and the integral of h^2 for one path."""
        height, decay, lead, lag = self._kernel.window
        expected = self._counts[-1] * (_HORIZON + lead)
        arrivals = np.cumsum(rng.standard_exponential(int(expected + 6 * np.sqrt(expected))))
        jumps = np.exp(np.interp(arrivals[arrivals < expected] / (_HORIZON + lead), self._counts, self._log_sizes))
        x = rng.uniform(0, _HORIZON + lead, len(jumps))
        edges, steps = (np.append(x - lead, x + lag), np.append(jumps, -jumps)) if lead else (x, jumps)
        order = np.argsort(edges)
        edges, steps = edges[order].clip(0, _HORIZON), height * steps[order]
        gaps = np.diff(edges, append=_HORIZON)
        if not decay:
            levels = np.cumsum(steps)
            return levels @ gaps, levels**2 @ gaps
        levels, carried, start = np.empty(len(steps)), 0.0, 0.0
        # In blocks, since exp(decay * x) overflows.
        for block in np.split(
            np.arange(len(edges)), np.searchsorted(edges, np.arange(500, _HORIZON * decay, 500) / decay)
        ):
            part = slice(block[0], block[-1] + 1)
            growth = np.exp(decay * (edges[part] - start))
            levels[part] = (carried + np.cumsum(steps[part] * growth)) / growth
            carried, start = levels[block[-1]], edges[block[-1]]
        lost = -np.expm1(-decay * gaps)
        return levels @ lost / decay, levels**2 @ (lost * (2 - lost)) / (2 * decay)


def _paths_per_second(draw: Callable[[int], object], paths: int) -> float:
    start = time.process_time()
    draw(paths)
    return paths / (time.process_time() - start)


def _compare(name: str, kernel: bs.kernels.Kernel, sigma: float, turns: int) -> Comparison:
    """The median of several turns each."""
    model, series = bs.MixtureHazard(kernel, bs.GeneralizedGamma(sigma)), FergusonKlass(kernel, sigma)
    rng = np.random.default_rng(0)

    def ours(paths: int) -> object:
        return model.sample_prior(paths, seed=rng).path_functionals([_HORIZON])

    def peer(paths: int) -> object:
        return [series(rng) for _ in range(paths)]

    ours(1)
    speeds = np.median([[_paths_per_second(ours, 200), _paths_per_second(peer, 40)] for _ in range(turns)], axis=0)
    return Comparison("Ferguson-Klass paths", f"{name}, sigma = {sigma:g}", *map(Speed, speeds), 5)


def run(quick: bool) -> Iterator[Comparison]:
    for scenario in STANDARD[:3]:
        for sigma in (0.0, 0.5):
            yield _compare(scenario.name, scenario.kernel, sigma, 1 if quick else 7)
