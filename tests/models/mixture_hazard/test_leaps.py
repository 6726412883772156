"""Leaps of the first comb, under a wide window."""

import math

import numba
import numpy as np
import pytest
from scipy import stats

import bnpsim as bs
from bnpsim.models.mixture_hazard import backend, comb_leaps, leap_plan, tuning
from bnpsim.models.mixture_hazard.changes import make_changes
from bnpsim.models.mixture_hazard.comb_leaps import fill_pool, leap_comb
from bnpsim.models.mixture_hazard.sampler import Sampler
from bnpsim.numerics.streams import new_keys


def rectangular(tau, sigma=0.3, mass=1.0):
    return bs.MixtureHazard(bs.kernels.Rectangular(tau), bs.GeneralizedGamma(sigma, 1.3, mass))


@numba.njit
def draws_and_densities(plan, stream, draws):
    found, teeth = np.full((draws, plan.teeth + 1), np.nan), np.empty(plan.teeth)
    for draw in range(draws):
        if leap_plan.draw_teeth(plan, stream, teeth):
            found[draw, :-1], found[draw, -1] = teeth, leap_plan.log_density(plan, teeth)
    return found


def test_teeth_are_drawn_with_the_density_that_is_claimed(monkeypatch):
    """The mean of 1 / density over the draws in a box estimates its volume."""
    monkeypatch.setattr(leap_plan, "_STIFF", 0.5)
    rng = np.random.default_rng(3)
    time = np.append(rng.uniform(0, 0.8, 6) ** 0.5, [0.05, 0.1, 0.6, *[1.2] * 20])
    plan = leap_plan.plan_leaps(rectangular(0.45)._terrain(bs.SurvivalData(time, time < 1.2)))
    assert plan.teeth == 2
    found = draws_and_densities(plan, new_keys(rng, 1), 400_000)
    log_total = np.logaddexp.reduce(plan.routes.log_weights[plan.first_cell :])
    for first, second in [(0.02, 0.9), (0.1, 1.05), (0.25, 1.1), (0.3, 1.25)]:
        inside = (np.abs(found[:, :2] - [first + 0.05, second + 0.05]) < 0.05).all(axis=1)
        volumes = np.where(inside, np.exp(log_total - found[:, 2]), 0)
        assert inside.sum() > 500
        assert volumes.mean() == pytest.approx(0.1**2, abs=4 * stats.sem(volumes))


def small_sampler(sigma, tau, monkeypatch):
    """With many light atoms, and a plan for leaps that it does not use."""
    monkeypatch.setattr(tuning, "LEAPS_ABOVE", 0)
    monkeypatch.setattr(comb_leaps, "_POOL", 50)
    monkeypatch.setattr(leap_plan, "_STIFF", 1)
    rng = np.random.default_rng(7)
    time = np.sqrt(1 + 2 * rng.exponential(size=60)) - 1
    terrain = rectangular(tau, sigma, 12.0)._terrain(bs.SurvivalData(time.clip(max=1.3), time < 1.3))
    sampler = Sampler(terrain, 1, rng, lambda *_: None)
    sampler._effort = sampler._effort._replace(comb_leaps=0)
    return sampler


@numba.njit
def shifts_by_leaps(target, likelihood, leaps, state, moves):
    """The changes in statistics of the atoms, which a fault in the swap's odds or in the plan's would move."""
    backend.refresh(likelihood, state)
    fill_pool(leaps, state.stream)
    shifts = np.zeros(5)
    for sign in (-1, 1):
        atoms = state.atoms[: state.tally[0].atoms]
        locations, jumps = atoms["location"], atoms["jump"]
        log_gaps = np.log(locations[1:] - locations[:-1]).sum()
        statistics = [locations.sum(), np.log(jumps).sum(), (jumps**2).sum(), (jumps * locations).sum(), log_gaps]
        shifts += sign * np.array(statistics)
        leap_comb(target, likelihood, leaps, state, moves if sign < 0 else 0)
    return shifts


@pytest.mark.parametrize(("sigma", "tau", "teeth"), [(0.0, 0.55, 2), (0.4, 0.3, 3)])
def test_leaps_push_the_atoms_no_way_on_average(sigma, tau, teeth, monkeypatch):
    """The other moves restore the posterior between runs of leaps. This sees slighter faults than the oracle does."""
    sampler = small_sampler(sigma, tau, monkeypatch)
    leaps = sampler._moves.leaps
    assert leaps.plan.teeth == teeth
    shifts = np.empty((20_000, 5))
    for run in range(len(shifts)):
        sampler._advance(sampler._blank_traces(1), 0, 1, "")
        shifts[run] = shifts_by_leaps(sampler._target, sampler._likelihoods[0], leaps, sampler._states[0], 600)
    assert (np.abs(shifts) > 1e-9).sum(axis=0).min() > 1000
    assert np.abs(shifts.mean(axis=0) / stats.sem(shifts)).max() < 4


@numba.njit
def there_and_back(target, likelihood, leaps, state, tooth):
    """Force a leap in which this tooth swaps. Return the way back's divisors, from the odds and by taking it."""
    backend.refresh(likelihood, state)
    fill_pool(leaps, state.stream)
    for draw in range(len(leaps.pool) if comb_leaps._find_teeth(leaps, state) > -np.inf else 0):
        goals, drawn = leaps.pool[draw], leaps.log_densities[draw] > -np.inf
        if not (drawn and comb_leaps._choose_partners(leaps, state, goals) and leaps.partners[tooth] >= 0):
            continue
        state.tally[0].changes = 0
        odds, growth = comb_leaps._propose_leap(target, likelihood, leaps, state, goals)
        comb_leaps._put_back(state)
        if odds and backend.log_ratio(likelihood, state) > -np.inf:
            starts, swapped, before = leaps.locations.copy(), leaps.partners >= 0, leaps.teeth["jump"].prod()
            make_changes(likelihood, state)
            comb_leaps._find_teeth(leaps, state)
            for _ in range(100_000):
                divisors = comb_leaps._choose_partners(leaps, state, starts)
                if divisors and np.all((leaps.partners >= 0) == swapped):
                    return growth * before / leaps.teeth["jump"].prod() / odds, divisors
            return 1.0, np.inf
    return np.nan, np.nan


@pytest.mark.parametrize("tooth", [0, 1, 2])
def test_a_leaps_odds_weigh_the_options_that_the_way_back_has(tooth, monkeypatch):
    sampler, found = small_sampler(0.4, 0.3, monkeypatch), np.empty((3000, 2))
    chain = sampler._target, sampler._likelihoods[0], sampler._moves.leaps, sampler._states[0]
    for run in range(len(found)):
        sampler._advance(sampler._blank_traces(1), 0, 1, "")
        found[run] = there_and_back(*chain, tooth)
    assert np.sum(found[:, 1] > 1.01) > 20
    np.testing.assert_allclose(found[:, 0], found[:, 1], rtol=1e-8)


@pytest.mark.parametrize(("tau", "teeth"), [(0.02, None), (0.25, 3), (0.5, 2), (3.0, None)])
def test_the_teeth_that_leap_are_those_that_the_events_hold_together(tau, teeth):
    """Follow-up ends at 1.2, and successive teeth meet from tau to 2 tau, from 3 tau to 4 tau, and so on."""
    time = np.random.default_rng(4).exponential(size=30_000)
    plan = leap_plan.plan_leaps(rectangular(tau)._terrain(bs.SurvivalData(time.clip(max=1.2), time < 1.2)))
    assert (plan and plan.teeth) == teeth


@pytest.mark.parametrize(("shape", "tau", "hops"), [(2.0, 0.05, True), (1.0, 0.5, False)])
def test_leaps_take_over_from_hops_only_where_they_reach_every_crowded_window(shape, tau, hops):
    time = np.random.default_rng(5).weibull(shape, 100_000)
    terrain = rectangular(tau)._terrain(bs.SurvivalData(time.clip(max=5), time < 5))
    tuner = tuning.Tuner(terrain, target=None, room=10)
    assert (bool(tuner.leaps), bool(tuner.hops)) == (True, hops)


def test_leaps_carry_a_heavy_comb_between_its_phases():
    """Without them, each chain crosses between the early and the late phases a few times at most."""
    rng = np.random.default_rng(11)
    time = np.sqrt(1 + 2 * rng.exponential(size=200_000)) - 1
    data = bs.SurvivalData(time.clip(max=2), time < 2)
    sampler = Sampler(rectangular(0.4, 0.0)._terrain(data), 1, rng, lambda *_: None)
    usual, crossings = sampler._effort, []
    for leaps in (0, usual.comb_leaps):
        sampler._effort, sampler._last_round = usual._replace(comb_leaps=leaps), None
        arrays = sampler.draw(500, 1)
        heavy = arrays["locations"][(arrays["locations"] < 0.4) & (arrays["jumps"] > 0.6)]
        crossings.append(np.count_nonzero(np.abs(np.diff(heavy)) > 0.1))
    assert crossings[1] > 4 * math.sqrt(1 + crossings[0]) + 2 * crossings[0]
