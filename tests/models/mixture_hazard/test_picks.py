"""The urn's moves pick events with the chances that their odds assume."""

import numba
import numpy as np
import pytest
from scipy import stats

import bnpsim as bs
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.sampler import Sampler

PICKS = 400_000


@numba.njit
def counts_and_chances(target, likelihood, state, location):
    cluster, counts = state.scratch[0], np.zeros(target.events)
    backend.place(target, likelihood, cluster, location)
    for _ in range(PICKS):
        event = backend.pick_member(likelihood, state, cluster)
        if 0 <= event < target.events:
            counts[event] += 1
    first, last = backend.events_reached(likelihood, state, cluster)
    chances = [backend.member_chance(likelihood, state, event, cluster) for event in range(first, last)]
    return counts[first:last], np.array(chances)


@pytest.mark.parametrize(
    "kernel",
    [
        bs.kernels.DykstraLaud(),
        bs.kernels.Rectangular(0.3),
        bs.kernels.OrnsteinUhlenbeck(6),
        bs.kernels.Exponential(0.6),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_members_are_picked_with_the_chances_that_are_claimed(kernel):
    rng = np.random.default_rng(8)
    data = bs.SurvivalData(rng.weibull(1.4, 90).round(2) + 0.01)
    sampler = Sampler(bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3))._terrain(data), 1, rng, lambda *_: None)
    counts, chances = counts_and_chances(sampler._target, sampler._likelihoods[0], sampler._states[0], 0.555)
    assert len(counts) > 20
    assert stats.chi2.sf(np.sum((counts - PICKS * chances) ** 2 / (PICKS * chances)), len(counts)) > 1e-4
