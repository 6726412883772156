"""The helpers' maps against finite differences. A wrong Jacobian hardly shows in the moments of h."""

import numba
import numpy as np
import pytest

import bnpsim as bs
from bnpsim.models.mixture_hazard import backend, helpers
from bnpsim.models.mixture_hazard.changes import ADD, KEEP, slot_for
from bnpsim.models.mixture_hazard.state import Target, empty_state

DATA = bs.SurvivalData(np.random.default_rng(1).exponential(1.3, 200))


@numba.njit
def propose(target, likelihood, state, points, new_driver, helping):
    """`points` are rows of (location, log J), and the middle one drives."""
    driver, old, new = len(points) // 2, state.scratch[helpers.OLD], state.scratch[helpers.NEW]
    state.tally[0].atoms, state.tally[0].changes = len(points), 0
    for slot in range(len(points)):
        backend.place(target, likelihood, state.atoms[slot], points[slot, 0])
        state.atoms[slot].jump = np.exp(points[slot, 1])
    state.scratch[helpers.OLD] = state.atoms[driver]
    backend.place(target, likelihood, new, new_driver[0])
    new.jump = np.exp(new_driver[1])
    old.slot, new.slot = driver, slot_for(state, new.location)
    return helpers.propose_helpers(target, likelihood, state, helping, 1e-3, driver)[0]


@pytest.mark.parametrize("helping", ["ONE_FIXED", "TWO_FIXED", "ONE_MOVING", "TWO_MOVING"])
@pytest.mark.parametrize("kernel", [bs.kernels.OrnsteinUhlenbeck(0.7), bs.kernels.Exponential(0.6)], ids=str)
def test_the_jacobian_is_right_and_the_move_back_undoes_the_move(kernel, helping):
    terrain = bs.MixtureHazard(kernel, bs.GeneralizedGamma(0.3, 1.3))._terrain(DATA)
    target = Target(0.3, terrain.threshold, terrain.events, 1.0, *terrain.gamma_table(), 0.0, 0.0)
    likelihood, rng = terrain.new_likelihood(), np.random.default_rng(2)

    def move(points, new_driver, key):
        state = empty_state(np.array([key], np.uint64), terrain.events, 20, 1.0)
        jacobian = propose(target, likelihood, state, points, new_driver, getattr(helpers, helping))
        changes, moved = state.changes[: state.tally["changes"][0]], points.copy()
        resized, added = (changes[changes["count"] == action] for action in (KEEP, ADD))
        moved[resized["slot"], 1] = np.log(np.exp(points[resized["slot"], 1]) + resized["jump"])
        if jacobian:
            moved[changes["slot"][changes["count"] < 0]] = np.column_stack([added["location"], np.log(added["jump"])])
        moved[2] = new_driver
        return moved, jacobian

    checked = 0
    for key in range(30):
        points = np.column_stack([np.linspace(0.3, 2.3, 5) + rng.uniform(-0.1, 0.1, 5), rng.normal(0, 0.3, 5)])
        new_driver = points[2] + rng.normal(0, 0.04, 2)
        moved, jacobian = move(points, new_driver, key)
        if not jacobian:
            continue
        np.testing.assert_allclose(move(moved, points[2], key)[0], points, atol=1e-9)
        others = [0, 1, 3, 4]
        nudges = 1e-7 * np.eye(10).reshape(10, 5, 2)[[0, 1, 2, 3, 6, 7, 8, 9]]
        slopes = [(move(points + nudge, new_driver, key)[0] - moved)[others].ravel() / 1e-7 for nudge in nudges]
        assert jacobian == pytest.approx(abs(np.linalg.det(slopes)), rel=1e-4)
        checked += 1
    assert checked >= 20
