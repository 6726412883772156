from bnpsim.experiments.samples import simulate

__all__ = ["simulate"]
