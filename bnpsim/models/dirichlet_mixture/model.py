"""The model and its defaults."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bnpsim.arrays import Floats, Ints
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError, require_positive
from bnpsim.estimators import kaplan_meier
from bnpsim.mcmc import Progress, run_until_converged
from bnpsim.models.base import Model
from bnpsim.models.dirichlet_mixture.chains import Chains, sample_prior
from bnpsim.models.dirichlet_mixture.kernel import quartiles, tabulate
from bnpsim.models.dirichlet_mixture.posterior import DirichletMixturePosterior
from bnpsim.models.neutral.guess import mean_lifetime
from bnpsim.truths.base import Truth, as_truth
from bnpsim.truths.inverse_gamma import InverseGamma

DEFAULT_NU0 = 8.0
_LARGEST_DEFAULT_NU0 = 10_000.0
_MAX_THINNING = 32


@dataclass(frozen=True)
class DirichletMixture(Model[DirichletMixturePosterior]):
    """A lifetime is theta * tau, where theta has a known distribution and that of tau is a Dirichlet process.

    The process has precision `n0`, and its guess is gamma with shape `mu0` and scale `tau0`. theta is inverse gamma
    with shape `nu0` and scale `theta0`, unless `factor` gives another continuous distribution for it.
    No mixture is narrower than its factor, so `nu0` by default is large enough for the spread of the data.
    """

    n0: float = 1.0
    theta0: float | None = None
    nu0: float | None = None
    tau0: float | None = None
    mu0: float = 1.0
    factor: Any = None

    posterior_class = DirichletMixturePosterior

    def __post_init__(self) -> None:
        require_positive("n0", self.n0)
        require_positive("mu0", self.mu0)
        for name in ("theta0", "nu0", "tau0"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        if self.factor is not None:
            as_truth("factor", self.factor)
            if self.theta0 is not None or self.nu0 is not None:
                raise InputError("theta0 and nu0 describe the inverse-gamma factor, so they cannot go with factor")

    @property
    def factor_distribution(self) -> Truth:
        """The distribution of theta."""
        if self.factor is not None:
            return as_truth("factor", self.factor)
        nu0 = self.nu0 or DEFAULT_NU0
        return InverseGamma(nu0, self.theta0 or nu0)

    def check_data(self, data: SurvivalData) -> None:
        super().check_data(data)
        data.refuse_rows(
            data.event & (data.time == 0), "a mixture of time scales gives no chance to an event at time 0"
        )
        if not data.time.any():
            raise InputError("every subject is censored at time 0, so the data say nothing; use sample_prior")

    def with_defaults(self, data: SurvivalData | None) -> Self:
        model = self
        if self.factor is None:
            nu0 = self.nu0 or _default_nu0(data)
            model = dataclasses.replace(self, nu0=nu0, theta0=self.theta0 or nu0)
        if self.tau0 is not None:
            return model
        typical_factor = math.exp(quartiles(model.factor_distribution)[1])
        return dataclasses.replace(model, tau0=mean_lifetime(data) / (self.mu0 * typical_factor))

    def _fit(
        self, data: SurvivalData, draws: int, chains: int, rng: np.random.Generator, progress: Progress
    ) -> DirichletMixturePosterior:
        observed = data[data.time > 0]
        x, kernel = np.log(observed.time / (self.tau0 or 1.0)), tabulate(self.factor_distribution)
        sampler = Chains(kernel, x, observed.event, float(self.n0), float(self.mu0), chains, rng, progress)
        probes = np.quantile(observed.time, [0.1, 0.25, 0.5, 0.75, 0.9])

        def run(draws: int, thinning: int) -> DirichletMixturePosterior:
            return self._posterior(data, *sampler.run(draws, thinning))

        def monitor(posterior: DirichletMixturePosterior) -> dict[str, Floats]:
            monitored = {"the number of clusters": posterior.arrays["clusters"].astype(float)}
            for quantity in ("survival", "density"):
                values = posterior.values(quantity, probes)
                monitored |= {f"{quantity} at {time:g}": values[..., index] for index, time in enumerate(probes)}
            # One subject is one cluster, and a bounded factor can pin a curve to 0 or 1.
            return {name: values for name, values in monitored.items() if np.ptp(values) > 1e-12 * values.max()}

        posterior, convergence = run_until_converged(run, monitor, draws, chains, _MAX_THINNING)
        return dataclasses.replace(posterior, convergence=convergence, notes=_misfit_notes(posterior, data, probes))

    def _sample_prior(self, draws: int, chains: int, rng: np.random.Generator) -> DirichletMixturePosterior:
        return self._posterior(None, sample_prior(float(self.n0), float(self.mu0), chains, draws, rng), None)

    def _posterior(self, data: SurvivalData | None, states: Floats, clusters: Ints | None) -> DirichletMixturePosterior:
        arrays: dict[str, np.ndarray] = {"weights": states[:, :, 0].copy(), "locations": states[:, :, 1].copy()}
        if clusters is not None:
            arrays["clusters"] = clusters
        return DirichletMixturePosterior(self, data, states.shape[0], states.shape[1], arrays)


def _default_nu0(data: SurvivalData | None) -> float:
    """The sd of log theta is about nu0^(-1/2). Keep it well below that of the log event times, and of their peak."""
    if data is None:
        return DEFAULT_NU0
    times, counts = np.unique(data.time[data.event & (data.time > 0)], return_counts=True)
    if len(times) < 3:
        return DEFAULT_NU0
    # No density can follow a large tie group, so one counts for little.
    logs = np.repeat(np.log(times), np.minimum(counts, max(1, len(data) // 20)))
    lower, upper = np.quantile(logs, [0.25, 0.75])
    sd, window = max(upper - lower, np.ptp(logs) / len(times)) / 1.349 / 3, max(15, len(data) // 5)
    if len(logs) > window:
        # The sd of a normal density that is as high as the densest run of events.
        peak = (logs[window:] - logs[:-window]).min() * len(data) / window / math.sqrt(2 * math.pi)
        sd = min(sd, peak / 2.5)
    return float(f"{np.clip(sd**-2, DEFAULT_NU0, _LARGEST_DEFAULT_NU0):.2g}")


def _misfit_notes(posterior: DirichletMixturePosterior, data: SurvivalData, times: Floats) -> tuple[str, ...]:
    """A mixture cannot follow data that are narrower than its factor, however many there are."""
    estimate, mean = kaplan_meier(data), posterior.values("survival", times).mean(axis=(0, 1))
    gap = np.maximum(estimate.survival(times) - mean, mean - estimate.survival(np.nextafter(times, 0)))
    excess = gap - np.maximum(4 * estimate.standard_error(times), 0.02 + 2 / len(data))
    if excess.max() <= 0:
        return ()
    worst = np.argmax(excess)
    return (
        f"The fit misses Kaplan-Meier by {gap[worst]:.2f} at time {times[worst]:g}. The factor may be too wide for "
        "these data (a larger nu0 narrows it), or tau0 may be in another unit of time.",
    )
