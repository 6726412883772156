import numpy as np
import pytest
from numba import njit
from scipy import stats

from bnpsim.numerics import streams


@njit
def variates(shape, size):
    stream, out = np.zeros(1, np.uint64), np.empty((5, size))
    for i in range(size):
        streams.reopen(stream, np.uint64(7), i)
        out[0, i] = streams.uniform(stream)
        out[1, i] = streams.exponential(stream)
        out[2, i] = streams.normal(stream)
        out[3, i] = streams.gamma(stream, shape)
        out[4, i] = streams.log_gamma(stream, shape)
    return out


@pytest.mark.parametrize("shape", [0.07, 0.8, 1.0, 3.4, 2e9])
def test_variates_follow_their_laws(shape):
    laws = [stats.uniform, stats.expon, stats.norm, stats.gamma(shape), stats.loggamma(shape)]
    for sample, law in zip(variates(shape, 100_000), laws, strict=True):
        assert stats.kstest(sample, law.cdf).pvalue > 1e-4


def test_tails_beyond_the_ziggurat_have_the_right_mass():
    size = 2_000_000
    _, exponential, normal, *_ = variates(2.0, size)
    for count, probability in [
        ((exponential > 8).sum(), np.exp(-8)),
        ((np.abs(normal) > 3.8).sum(), 2 * stats.norm.sf(3.8)),
    ]:
        assert abs(count - size * probability) < 4 * np.sqrt(size * probability)


def test_neighbouring_branches_are_uncorrelated():
    first = variates(2.0, 100_000)[0]
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 4 / np.sqrt(len(first))
