"""Mixture hazards against grid NUTS, against the textbook urn, and against themselves as sigma and n grow."""

import contextlib
import warnings
from collections.abc import Iterator

import numpy as np

import bnpsim as bs
from benchmarks.grid_nuts import compile_grid_nuts
from benchmarks.harness import Comparison, Sample, side_by_side
from benchmarks.scenarios import HARD, HELD_OUT, STANDARD, Scenario
from benchmarks.textbook_urn import textbook_urn


class _WarmedUpError(Exception):
    pass


def _stop_after_warm_up(task: str, share: float) -> None:
    if task.startswith("sampling"):
        raise _WarmedUpError


def _ours(scenario: Scenario, n: int, sigma: float) -> Sample:
    time, event = scenario.sample(n)
    model, probes = bs.MixtureHazard(scenario.kernel, bs.GeneralizedGamma(sigma)), scenario.probes
    # These compile everything: the curves, the diagnostics, and the sampler that a sample of this size takes.
    model.fit(bs.SurvivalData(time[:20], event[:20]), draws=250, seed=0).summary(probes)
    with contextlib.suppress(_WarmedUpError):
        model.fit(bs.SurvivalData(time, event), seed=0, progress=_stop_after_warm_up)

    def sample(seed: int) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=bs.ConvergenceWarning):
            return model.fit(bs.SurvivalData(time, event), seed=seed).hazard(probes).to_numpy()

    return sample


def _beside_grid_nuts(scenario: Scenario, n: int) -> Comparison:
    """Under the exponential kernel the peer takes minutes on a large sample, so that is run once."""
    smooth = isinstance(scenario.kernel, bs.kernels.Exponential)
    sizes, repeats = ((30, 100), 3 if n < 1000 else 1) if smooth else ((100,), 3)
    peers = (compile_grid_nuts(scenario.kernel, *scenario.sample(n), scenario.probes, cells) for cells in sizes)
    pairs = [side_by_side(_ours(scenario, n, 0.0), peer, repeats) for peer in peers]
    speeds = max(pairs, key=lambda pair: pair[1].per_second)
    return Comparison("grid NUTS", f"{scenario.name}, n = {n:,}", *speeds, 3, approximate_peer=True)


def against_grid_nuts(quick: bool) -> Iterator[Comparison]:
    for scenario in STANDARD:
        for n in (1000,) if quick else (100, 1000, 10_000, 100_000):
            yield _beside_grid_nuts(scenario, n)


def held_out(quick: bool) -> Iterator[Comparison]:
    for scenario in HELD_OUT:
        # These two kernels have one sampler for small samples, and another for large ones.
        both = isinstance(scenario.kernel, bs.kernels.DykstraLaud | bs.kernels.OrnsteinUhlenbeck)
        for n in (300,) if quick else (300, 3000, 10_000, 100_000) if both else (3000,):
            yield _beside_grid_nuts(scenario, n)


def against_sigma_zero(quick: bool) -> Iterator[Comparison]:
    for scenario in STANDARD:
        for n in (1000,) if quick else (100, 1000, 10_000, 100_000):
            speeds = side_by_side(_ours(scenario, n, 0.5), _ours(scenario, n, 0.0), 3)
            yield Comparison("sigma = 0.5 over 0", f"{scenario.name}, n = {n:,}", *speeds, 1 / 3)


def against_the_urn(quick: bool) -> Iterator[Comparison]:
    n = 1000 if quick else 10_000
    for scenario in STANDARD:
        for sigma in (0.0, 0.5):
            urn = textbook_urn(scenario.kernel, sigma, *scenario.sample(n), scenario.probes)
            case = f"{scenario.name}, sigma = {sigma:g}, n = {n:,}"
            speeds = side_by_side(_ours(scenario, n, sigma), urn, 1)
            yield Comparison("textbook urn", case, *speeds, 10 if quick else 100)


def growth(quick: bool) -> Iterator[Comparison]:
    for scenario in STANDARD:
        for n in (100_000,) if quick else (100_000, 1_000_000):
            speeds = side_by_side(_ours(scenario, n, 0.0), _ours(scenario, n // 10, 0.0), 3)
            yield Comparison("n over n / 10", f"{scenario.name}, n = {n:,}", *speeds, 1 / 4)


def hard_cases(quick: bool) -> Iterator[Comparison]:
    """These need only converge. The same kernel's standard case is shown for scale."""
    n = 3000 if quick else 100_000
    for scenario, sigma in HARD:
        usual = next(other for other in STANDARD if type(other.kernel) is type(scenario.kernel))
        speeds = side_by_side(_ours(scenario, n, sigma), _ours(usual, n, 0.0), 1)
        yield Comparison("hard over standard", f"{scenario.name}, sigma = {sigma:g}, n = {n:,}", *speeds, 0)
