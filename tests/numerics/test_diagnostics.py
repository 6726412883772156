import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bnpsim.numerics.diagnostics import ess_and_r_hat


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.6, 0.95])
def test_diagnostics_match_arviz(correlation):
    draws = lfilter([1], [1, -correlation], np.random.default_rng(1).normal(size=(4, 601, 4)), axis=1)
    draws[..., 1] = np.round(draws[..., 1])
    draws[..., 2] = np.exp(3 * draws[..., 2])
    draws[0, :, 3] *= 3
    ess, r_hat = ess_and_r_hat(draws)
    np.testing.assert_allclose(r_hat, array_stats.rhat(np.moveaxis(draws, -1, 0)), rtol=1e-9)
    np.testing.assert_allclose(ess, array_stats.ess(np.moveaxis(draws, -1, 0)), rtol=1e-6)


def test_a_frozen_or_broken_quantity_has_no_diagnostics():
    draws = np.random.default_rng(2).normal(size=(4, 100, 2))
    draws[..., 0] = 3.0
    draws[1, 5, 1] = np.nan
    assert np.isnan(ess_and_r_hat(draws)).all()
