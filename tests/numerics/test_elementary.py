import numpy as np

from bnpsim.numerics import elementary
from bnpsim.numerics.jit import compiled


@compiled
def evaluate(exponents, positives):
    values = np.empty((4, len(exponents)))
    for index in range(len(exponents)):
        values[0, index], values[1, index] = elementary.exp(exponents[index]), elementary.expm1(exponents[index])
        values[2, index], values[3, index] = elementary.log(positives[index]), elementary.log1p(positives[index])
    return values


def test_they_match_the_c_library_to_rounding():
    sizes = np.geomspace(1e-300, 700, 50_000)
    exponents = np.concatenate([sizes, -sizes, np.linspace(-3, 3, 50_000)])
    positives = np.exp(exponents)
    expected = [positives, np.expm1(exponents), np.log(positives), np.log1p(positives)]
    np.testing.assert_allclose(evaluate(exponents, positives), expected, rtol=1e-15)
