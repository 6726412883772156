"""Rough CPU times, from which the pipeline sizes its jobs and a dry run estimates a study."""

from bnpsim.experiments.contract import Spec

# For 1,000 draws and their metrics: seconds = fixed + growing * (n / 10,000)^power.
_COSTS = {
    "mixture_hazard": (0.03, 1.6, 0.45),
    "dirichlet_mixture": (0.1, 0.3, 0.5),
    "proportional_hazards": (0.012, 0.5, 1.0),
}
_INDEPENDENT_DRAWS = (0.03, 0.1, 1.0)


def fit_seconds(model: Spec | None, n: int, draws: int = 1000) -> float:
    """One fit with `draws` draws in all. `model` is None for a classical estimator."""
    if model is None:
        return 0.005 + 1e-6 * n
    fixed, growing, power = _COSTS.get(model["type"], _INDEPENDENT_DRAWS)
    return (fixed + growing * (n / 10_000) ** power) * max(1.0, draws / 1000)
