"""The routes of a heavy comb, under a narrow window."""

import math

import numba
import numpy as np
import pytest
from scipy import stats

import bnpsim as bs
from bnpsim.models.mixture_hazard import backend, comb_routes, tuning
from bnpsim.models.mixture_hazard.comb_hops import hop_comb
from bnpsim.models.mixture_hazard.sampler import Sampler
from bnpsim.numerics.streams import new_keys


def terrain_of(time, tau):
    return bs.MixtureHazard(bs.kernels.Rectangular(tau), bs.GeneralizedGamma(0.3, 1.3))._terrain(bs.SurvivalData(time))


@numba.njit
def draws_and_chances(routes, stream, cell, draws):
    counts, chances = np.zeros(cell + 1), np.zeros(cell + 1)
    for _ in range(draws):
        counts[comb_routes.draw_cell_before(routes, stream, cell)] += 1
    for earlier in range(-1, cell):
        chances[earlier] = math.exp(comb_routes.log_chance_before(routes, earlier, cell))
    return counts, chances


@pytest.mark.parametrize("decimals", [9, 2], ids=["distinct", "tied"])
def test_a_tooth_is_drawn_with_the_chance_that_is_claimed(decimals):
    rng = np.random.default_rng(8)
    routes = comb_routes.plan_routes(terrain_of(rng.weibull(1.4, 600).round(decimals), 0.07))
    for cell in np.linspace(0, len(routes.bounds) - 2, 25).astype(int):
        counts, chances = draws_and_chances(routes, new_keys(rng, 1), cell, 20_000)
        assert chances.sum() == pytest.approx(1, abs=1e-9)
        tails = np.minimum(stats.binom.cdf(counts, 20_000, chances), stats.binom.sf(counts - 1, 20_000, chances))
        # Some 3,000 cells have any chance, so a right law passes more than 99% of the time.
        assert tails.min() > 1e-6


@numba.njit
def shifts_by_hops(target, likelihood, hops, state, moves):
    """The changes in the number of large atoms, their total log jump, and the number that stand close together."""
    backend.refresh(likelihood, state)
    shifts = np.zeros(3)
    for sign in (-1, 1):
        atoms = state.atoms[: state.tally[0].atoms]
        close = (atoms["location"][1:] - atoms["location"][:-1] < 0.75 * hops.routes.period).sum()
        shifts += sign * np.array([len(atoms), np.log(atoms["jump"]).sum(), close])
        hop_comb(target, likelihood, hops, state, moves if sign < 0 else 0)
    return shifts


def test_hops_push_the_atoms_no_way_on_average(monkeypatch):
    """The other moves restore the posterior between runs of hops. This sees slighter faults than the oracle does."""
    monkeypatch.setattr(tuning, "_HOPS_ABOVE", 0)
    rng = np.random.default_rng(7)
    time = np.append(rng.uniform(0, 1, 14), np.full(60, 1.3))
    model = bs.MixtureHazard(bs.kernels.Rectangular(0.15), bs.GeneralizedGamma(0.2, 1.3, 0.4))
    sampler = Sampler(model._terrain(bs.SurvivalData(time, time < 1.3)), 1, rng, lambda *_: None)
    chain = sampler._target, sampler._likelihoods[0], sampler._tuner.hops._replace(full_attention=0), sampler._states[0]
    shifts = np.empty((10_000, 3))
    for run in range(len(shifts)):
        sampler._advance(sampler._blank_traces(1), 0, 2, "")
        shifts[run] = shifts_by_hops(*chain, 100)
    assert np.count_nonzero(shifts, axis=0).min() > 500
    assert np.abs(shifts.mean(axis=0) / stats.sem(shifts)).max() < 4


def test_a_far_outlier_does_not_call_for_a_vast_table():
    time = np.random.default_rng(9).exponential(size=5000)
    assert comb_routes.crowded_windows(terrain_of(time, 0.05), 300) > 10
    assert comb_routes.crowded_windows(terrain_of(np.append(time, 1e7), 0.05), 300) == 0


def test_chains_agree_under_a_narrow_crowded_window():
    """Without hops, each chain keeps the comb that it began with."""
    time = np.random.default_rng(10).exponential(size=12_000)
    data = bs.SurvivalData(time.clip(max=1.5), time < 1.5)
    posterior = bs.MixtureHazard(bs.kernels.Rectangular(0.06), bs.GeneralizedGamma(0.2, 1.3)).fit(data, seed=1)
    assert posterior.converged
