"""Kernel mixture hazards. `state` says what the sampler targets, and `chain` runs it."""

from bnpsim.models.mixture_hazard.model import MixtureHazard

__all__ = ["MixtureHazard"]
