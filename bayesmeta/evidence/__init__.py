"""Bayes factors."""
