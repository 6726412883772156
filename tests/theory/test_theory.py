import math

import numpy as np
import pytest
from scipy.integrate import quad

import bnpsim as bs
from bnpsim import theory

H, M, V = theory.FUNCTIONALS
TAU, KAPPA = 0.6, 0.8
KERNELS = {
    "dl": bs.kernels.DykstraLaud(),
    "rect": bs.kernels.Rectangular(tau=TAU),
    "ou": bs.kernels.OrnsteinUhlenbeck(kappa=KAPPA),
    "exp": bs.kernels.Exponential(scale=1.0),
}
# Six digits each, at sigma = 0.3 and gamma = 1.3: four cumulants of H(T), then E M and E V.
REFERENCE = [
    ("dl", 0.9, [0.337050, 0.108893, 0.0961192, 0.143735]),
    ("dl", 5, [10.4028, 18.6717, 91.5630, 760.677, 6.89192, 1.81634]),
    ("rect", 0.9, [0.749001, 0.294415, 0.301411, 0.508101]),
    ("rect", 5, [4.84354, 2.93608, 4.43651, 10.7827, 1.46908, 0.413244]),
    ("ou", 0.9, [0.340071, 0.105085, 0.0867876, 0.120050]),
    ("ou", 5, [4.96460, 3.55200, 6.43118, 18.9117, 1.49009, 0.362117]),
    ("exp", 0.9, [0.314917, 0.0374134, 0.0227327, 0.0281046]),
    ("exp", 5, [1.20630, 0.260965, 0.233578, 0.384154, 0.0776985, 0.00905368]),
]
LIMIT_VARIANCES = {
    "ou": [1.12030, 14.3551, 1.71911],
    "rect": [0.645293, 8.16045, 2.21527],
    "dl": [0.149373, 0.165528, 0.0103455],
    "exp": [0.262503],
}


def mixture(kernel, sigma=0.3, gamma=1.3, mass=1.0):
    return bs.MixtureHazard(KERNELS.get(kernel, kernel), bs.GeneralizedGamma(sigma=sigma, gamma=gamma, mass=mass))


def random_mixture(name, seed):
    sigma, gamma, mass, width = np.random.default_rng(seed).uniform([0, 0.3, 0.3, 0.2], [0.9, 3, 3, 4])
    kernel = KERNELS[name] if name == "dl" else type(KERNELS[name])(width)
    return mixture(kernel, sigma, gamma, mass)


@pytest.mark.parametrize(("kernel", "horizon", "expected"), REFERENCE)
def test_reference_moments(kernel, horizon, expected):
    model = mixture(kernel)
    found = [theory.cumulant(model, order, horizon) for order in (1, 2, 3, 4)]
    found += [theory.mean(model, functional, horizon) for functional in (M, V)]
    assert found[: len(expected)] == pytest.approx(expected, rel=5e-6)


@pytest.mark.parametrize("horizon", [1e-6, 0.3, 0.9, 1.5, 7, 1e4, 1e9, 1e18])
@pytest.mark.parametrize("m", [1, 2, 3, 4])
def test_cumulants_match_the_closed_forms(horizon, m):
    w, s, q = min(horizon, 2 * TAU), min(horizon, TAU), -math.expm1(-KAPPA * horizon)
    series = sum(q**j / j for j in range(m + 1, 200))
    ou_bracket = series / KAPPA if q < 0.6 else horizon - sum(q**j / j for j in range(1, m + 1)) / KAPPA
    expected = {
        "dl": horizon ** (m + 1) / (m + 1),
        "rect": (2 * w ** (m + 1) - s ** (m + 1)) / (m + 1) + abs(horizon - 2 * TAU) * w**m - (TAU - s) * s**m,
        "ou": (2 / KAPPA) ** (m / 2) * ou_bracket,
    }
    if horizon > 0.5:
        expected["exp"] = sum(
            (-1) ** (j + 1) * math.comb(m, j) * (math.sqrt(1 + j * horizon) - 1) for j in range(m + 1)
        )
    for kernel, integral in expected.items():
        model = mixture(kernel)
        assert theory.cumulant(model, m, horizon) == pytest.approx(model.measure.moment(m) * integral, rel=1e-11, abs=0)


@pytest.mark.parametrize("name", KERNELS)
def test_quadratic_moments_match_a_fine_grid(name):
    """The measure as independent cells, so that M and V are plain quadratic forms of a random vector."""
    model, horizon = random_mixture(name, seed=1), 2.5
    edges = np.geomspace(1e-2, 1e9, 1501) if name == "exp" else np.linspace(0, 7, 1501)
    x, t = (edges[1:] + edges[:-1]) / 2, (np.arange(1009) + 0.5) * horizon / 1009
    k1, k2, k3, k4 = (model.measure.moment(m) * model.kernel.base_density(x) * np.diff(edges) for m in (1, 2, 3, 4))
    kernel = model.kernel.value(t[:, None], x)
    for functional, rows in ((M, kernel), (V, kernel - kernel.mean(axis=0))):
        form = rows.T @ rows / len(t)
        diagonal, linear = np.diag(form), form @ k1
        variance = k4 @ diagonal**2 + 4 * k3 @ (diagonal * linear) + 4 * k2 @ linear**2 + 2 * k2 @ form**2 @ k2
        assert theory.mean(model, functional, horizon) == pytest.approx(k1 @ linear + k2 @ diagonal, rel=1e-3)
        assert theory.variance(model, functional, horizon) == pytest.approx(variance, rel=1e-3)


@pytest.mark.parametrize("name", KERNELS)
def test_mean_hazard_integrates_to_the_first_cumulant(name):
    model = random_mixture(name, seed=2)
    integral = quad(lambda t: theory.mean_hazard(model, t)[0], 0, 6, limit=200)[0]
    assert integral == pytest.approx(theory.cumulant(model, 1, 6), rel=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_reference_limit_variances(kernel):
    limits = [theory.limit(mixture(kernel), functional) for functional in theory.FUNCTIONALS]
    assert [limit.variance for limit in limits if limit] == pytest.approx(LIMIT_VARIANCES[kernel], rel=5e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", KERNELS)
def test_exact_moments_tend_to_the_limits_at_any_mass_and_scale(name, seed):
    model, horizon = random_mixture(name, seed), 1e20 if name == "exp" else 1e9
    for functional in theory.FUNCTIONALS[: len(LIMIT_VARIANCES[name])]:
        limit = theory.limit(model, functional)
        assert abs(theory.mean(model, functional, horizon) - limit.centre(horizon)) < 2e-3 * limit.sd(horizon)
        assert theory.variance(model, functional, horizon) / limit.sd(horizon) ** 2 == pytest.approx(1, rel=1e-5)


def test_the_exponential_kernel_has_a_remainder_in_place_of_a_limit():
    assert theory.quadratic_remainder(mixture("exp")) == pytest.approx((0.112030, 0.425669), rel=5e-6)
    model, horizon = random_mixture("exp", seed=3), 1e13
    scale, k1 = model.kernel.scale, model.measure.moment(1)
    mean, variance = theory.quadratic_remainder(model)
    trend = k1**2 * math.log1p(horizon / scale) / (4 * scale)
    for functional, shift in ((M, 0), (V, k1**2 / scale)):
        assert horizon * theory.mean(model, functional, horizon) - trend == pytest.approx(mean - shift, rel=1e-4)
        assert horizon**2 * theory.variance(model, functional, horizon) == pytest.approx(variance, rel=1e-4)


def test_printed_limits():
    k1, k2, horizon = 0.832223, 0.448120, 50.0
    expected = {
        "ou": (math.sqrt(2 / KAPPA * k1 * horizon), horizon**-0.5, 2 * k1),
        "dl": (horizon**2 / (2 * k1), horizon**-1.5, k2 / 3),
        "exp": (math.sqrt(horizon) / k1, horizon**-0.5, (2 - math.sqrt(2)) * k2),
    }
    for kernel, values in expected.items():
        printed = theory.printed_limit(mixture(kernel))
        assert (printed.centre(horizon), printed.rate(horizon), printed.variance) == pytest.approx(values, rel=5e-6)
    assert theory.printed_limit(mixture("rect")) is None
    assert theory.printed_limit(mixture("ou"), M) is None


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: theory.limit(bs.DirichletProcess()), "mixture hazard"),
        (lambda: theory.limit(mixture("dl", gamma=lambda x: 1 + x)), "fixed numbers"),
        (lambda: theory.limit(mixture("dl", mass=bs.GammaPrior(2, 1))), "fixed numbers"),
        (lambda: theory.limit(mixture(bs.kernels.Rectangular())), "every parameter"),
        (lambda: theory.mean(mixture("dl"), "hazard", 1), "functional"),
        (lambda: theory.cumulant(mixture("dl"), 1, -1), "horizon"),
        (lambda: theory.variance(mixture("exp"), V, 1e-5), "too short"),
    ],
)
def test_what_the_formulas_do_not_cover_is_refused(call, cause):
    with pytest.raises(bs.InputError, match=cause):
        call()
