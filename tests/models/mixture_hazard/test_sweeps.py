"""Sweeps leave the posterior as it is, in a sample that is too large for the oracle."""

import numba
import numpy as np
import pytest
from scipy import stats

import bnpsim as bs
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.large_atoms import move_large_atoms
from bnpsim.models.mixture_hazard.sampler import Sampler
from bnpsim.models.mixture_hazard.sweeps import adjust_posts, sweep_atoms


@numba.njit
def totals(state, start):
    atoms = state.atoms[: state.tally[0].atoms]
    log_jumps, locations = np.log(atoms["jump"]), atoms["location"] - start
    return np.array(
        [len(atoms), log_jumps.sum(), locations.sum(), (atoms["jump"] * locations).sum(), (atoms["jump"] ** 2).sum()]
    )


@numba.njit
def shifts(target, likelihood, sweeps, state, start, moves):
    backend.refresh(likelihood, state)
    before = totals(state, start)
    for bar in sweeps.bars if moves == "posts" else sweeps.bars[:0]:
        adjust_posts(target, likelihood, sweeps, state, bar)
    sweep_atoms(target, likelihood, sweeps, state, 20 * (moves == "whole"))
    move_large_atoms(target, likelihood, sweeps.tail, state, 300 * (moves == "tail"))
    return totals(state, start) - before


@pytest.mark.parametrize(
    ("kernel", "sigma", "start", "moves"),
    [
        (bs.kernels.DykstraLaud(), 0.0, 0, "whole"),
        (bs.kernels.OrnsteinUhlenbeck(1.7), 0.6, 0, "whole"),
        (bs.kernels.OrnsteinUhlenbeck(1.7), 0.3, 700, "whole"),
        (bs.kernels.OrnsteinUhlenbeck(6), 0.7, 0, "posts"),
        (bs.kernels.OrnsteinUhlenbeck(1.7), 0.3, 0, "tail"),
    ],
    ids=["no decay", "decay", "a decay that would overflow", "with no births to hide a fault", "tail"],
)
def test_sweeps_push_the_atoms_no_way_on_average(kernel, sigma, start, moves):
    """The other moves restore the posterior between runs of sweeps."""
    rng = np.random.default_rng(12)
    time = rng.weibull(1.8, 300).round(2) + 0.01
    data = bs.SurvivalData(start + time.clip(max=1.7), time < 1.7, entry=np.full(300, start))
    model = bs.MixtureHazard(kernel, bs.GeneralizedGamma(sigma, 1.3, 1.4))
    sampler = Sampler(model._terrain(data), 1, rng, lambda *_: None)
    sampler._effort = sampler._effort._replace(large_moves=500, sweeps=0, tail_moves=0)
    sweeps = sampler._moves.sweeps._replace(tail=sampler._moves.sweeps.tail._replace(pool=4))
    chain = sampler._target, sampler._likelihoods[0], sweeps, sampler._states[0]
    found = np.empty((10_000, 5))
    for run in range(len(found)):
        sampler._advance(sampler._blank_traces(1), 0, 1, "")
        found[run] = shifts(*chain, float(start), moves)
    found = found[:, 1:] if moves == "posts" else found
    assert np.count_nonzero(found, axis=0).min() > 2000
    assert np.abs(found.mean(axis=0) / stats.sem(found)).max() < 4
