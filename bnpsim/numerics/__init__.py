"""Numerical tools that know nothing of survival analysis."""
