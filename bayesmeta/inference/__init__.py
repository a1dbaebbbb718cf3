"""Sampling and optimisation."""
