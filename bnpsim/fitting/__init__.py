"""From real data to estimates and a figure: what `bnpsim fit` and the real-data experiment share."""
