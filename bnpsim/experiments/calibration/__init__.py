"""Simulation-based calibration: a draw from the prior ranks uniformly among posterior draws given its own data."""
