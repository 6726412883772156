"""Survival data from files and DataFrames."""
