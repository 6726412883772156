"""Sampling the coefficients of proportional hazards by Metropolis-Hastings, from a Laplace approximation.

In coordinates x that make the approximation standard, a proposal is memory * x plus noise, scaled so that it leaves a
multivariate t unchanged. With no memory the draws are nearly independent. Memory is for posteriors far from normal.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpsim.arrays import Floats, Keys
from bnpsim.mcmc import Progress
from bnpsim.models.neutral.likelihood import Likelihood, Work, log_likelihood, log_likelihoods
from bnpsim.numerics import streams
from bnpsim.numerics.jit import compiled

# This share of proposals has tails heavy enough for any posterior.
_HEAVY_SHARE, _HEAVY_FREEDOM = 0.1, 3.0
_GOOD_ACCEPTANCE = 0.6
_SUBJECTS_BETWEEN_REPORTS = 10_000_000


class Proposal(NamedTuple):
    """beta = centre + root @ x."""

    centre: Floats
    root: Floats
    freedom: float
    memory: float


class Chains:
    """Chains that carry on from where they stopped. The prior makes the coefficients independent N(0, prior_sd^2)."""

    def __init__(
        self,
        likelihood: Likelihood,
        work: Work,
        prior_sd: Floats,
        chains: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.likelihood, self.work, self.prior_sd, self.progress = likelihood, work, prior_sd, progress
        self.stream = streams.new_keys(rng, 1)
        self.acceptance = 0.0
        self.proposal = Proposal(*self._laplace(), freedom=50.0 + 10 * len(prior_sd), memory=0.0)
        self.positions = self.proposal.centre + 2 * rng.standard_normal((chains, len(prior_sd))) @ self.proposal.root.T
        self._warm_up()

    def run(self, draws: int, thinning: int, task: str = "sampling") -> Floats:
        """The next draws, as (chain, draw, covariate)."""
        kept = np.empty((len(self.positions), draws, len(self.prior_sd)))
        batch = max(1, _SUBJECTS_BETWEEN_REPORTS // (thinning * len(self.work.weights)))
        accepted = 0
        for chain, beta in enumerate(self.positions):
            for first in range(0, draws, batch):
                self.progress(task, (chain + first / draws) / len(kept))
                x, out = np.linalg.solve(self.proposal.root, beta - self.proposal.centre), kept[chain, first:][:batch]
                accepted += _advance(
                    self.likelihood, self.work, self.prior_sd, self.proposal, self.stream, x, thinning, out
                )
                beta[:] = out[-1]
        self.acceptance = accepted / (len(kept) * draws * thinning)
        self.progress(task, 1.0)
        return kept

    def _log_posterior(self, betas: Floats) -> Floats:
        return log_likelihoods(self.likelihood, self.work, betas) - ((betas / self.prior_sd) ** 2).sum(axis=1) / 2

    def _laplace(self) -> tuple[Floats, Floats]:
        """The mode and a root of the covariance, by Newton's method on differences of a small part of an sd."""
        size, events = len(self.prior_sd), self.likelihood.cells.deaths.sum()
        spread = np.sqrt((self.likelihood.covariates**2).mean(axis=1))
        mode, root = np.zeros(size), np.diag(1 / np.hypot(spread * math.sqrt(events), 1 / self.prior_sd))
        rows, columns = np.triu_indices(size, 1)
        step, unit, lengths = 0.02, np.eye(size), 2.0 ** -np.arange(0, 12, 1.5)
        stencil = step * np.vstack([np.zeros(size), unit, -unit, unit[rows] + unit[columns]])
        for iteration in range(50):
            self.progress("finding the mode", 1 - 0.7**iteration)
            values = self._log_posterior(mode + stencil @ root.T)
            up, down, both = np.split(values[1:] - values[0], [size, 2 * size])
            curvature = np.diag(-up - down)
            curvature[columns, rows] = up[rows] + up[columns] - both
            scales, axes = np.linalg.eigh(curvature / step**2)
            # The prior alone gives this much curvature, and the floor lets scales grow only gradually.
            least = (((root @ axes) / self.prior_sd[:, None]) ** 2).sum(axis=0)
            rotation = axes / np.sqrt(np.maximum(np.abs(scales), np.maximum(least, 1e-3)))
            root, slope = root @ rotation, (up - down) / (2 * step) @ rotation
            trials = mode + lengths[:, None] * (root @ slope)
            gains = self._log_posterior(trials) - values[0]
            if gains.max() > 0:
                mode = trials[np.argmax(gains)]
            if not gains.max() > 0.02 and np.abs(scales).min() > 0.1 and scales.max() < 10:
                break
        return mode, root

    def _warm_up(self) -> None:
        """If the Laplace approximation fits badly, learn the centre and the spread, and add memory if need be."""
        size, chains = len(self.prior_sd), len(self.positions)
        self.run(max(40, 160 // chains), 1, "warming up")
        if self.acceptance > _GOOD_ACCEPTANCE:
            return
        for _ in range(6):
            centre, root, _, memory = self.proposal
            draws = self.run(max(40, (600 + 40 * size) // chains), 1, "warming up").reshape(-1, size)
            x = np.linalg.solve(root, (draws - centre).T)
            worth = len(draws) * self.acceptance * (1 - memory) / 2
            weight = worth / (worth + size**2 + 10)
            covariance = weight * np.cov(x) + (1 - weight) * np.eye(size)
            centre = centre + root @ x.mean(axis=1) * worth / (worth + 2 * size)
            noise = min(1.0, math.sqrt(1 - memory**2) * min(2.0, max(0.4, math.sqrt(self.acceptance / 0.25))))
            self.proposal = Proposal(
                centre, root @ np.linalg.cholesky(covariance), 10.0 + size, math.sqrt(1 - noise**2)
            )
            if self.acceptance > _GOOD_ACCEPTANCE and not memory:
                break


@compiled
def _advance(
    likelihood: Likelihood,
    work: Work,
    prior_sd: Floats,
    proposal: Proposal,
    stream: Keys,
    x: Floats,
    thinning: int,
    kept: Floats,
) -> int:
    """Fill `kept` with one chain's draws from x on, and count the proposals accepted."""
    size, accepted = len(x), -1
    trial, beta, trial_beta = np.empty(size), np.empty(size), np.empty(size)
    noise = math.sqrt(1 - proposal.memory**2)
    log_posterior, radius = -np.inf, 0.0
    # Step 0 only evaluates the starting point.
    for step in range(len(kept) * thinning + 1):
        freedom = _HEAVY_FREEDOM if streams.uniform(stream) < _HEAVY_SHARE else proposal.freedom
        scale = noise * math.sqrt((freedom + radius) / (2 * streams.gamma(stream, (freedom + size) / 2)))
        trial_radius = trial_log_posterior = 0.0
        for row in range(size):
            trial[row] = proposal.memory * x[row] + scale * streams.normal(stream) if step else x[row]
            trial_radius += trial[row] ** 2
        for row in range(size):
            trial_beta[row] = proposal.centre[row]
            for column in range(size):
                trial_beta[row] += proposal.root[row, column] * trial[column]
            trial_log_posterior -= (trial_beta[row] / prior_sd[row]) ** 2 / 2
        trial_log_posterior += log_likelihood(likelihood, work, trial_beta)
        log_t_ratio = (freedom + size) / 2 * math.log((freedom + trial_radius) / (freedom + radius))
        if step == 0 or -streams.exponential(stream) < trial_log_posterior - log_posterior + log_t_ratio:
            x, trial, beta, trial_beta = trial, x, trial_beta, beta
            log_posterior, radius, accepted = trial_log_posterior, trial_radius, accepted + 1
        if step and step % thinning == 0:
            for row in range(size):
                kept[step // thinning - 1, row] = beta[row]
    return accepted
