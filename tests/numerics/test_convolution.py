import numba
import numpy as np

from bnpsim.numerics.convolution import PADDING, convolve


@numba.njit
def last_sums(values, count, weights, wanted):
    sums = np.full(wanted, np.nan)
    convolve(values, count, weights, sums)
    return sums


def test_sums_match_numpys_for_any_lengths():
    rng = np.random.default_rng(1)
    for count in [*range(1, 20), 64, 301]:
        values, weights = np.exp(rng.normal(0, 30, (2, count)))
        for wanted in (1, count, rng.integers(1, count + 1)):
            room, padded = np.append(values, np.full(PADDING, np.nan)), np.append(np.zeros(PADDING), weights)
            expected = np.convolve(values, weights)[count - wanted : count]
            np.testing.assert_allclose(last_sums(room, count, padded, wanted), expected, rtol=1e-13)
