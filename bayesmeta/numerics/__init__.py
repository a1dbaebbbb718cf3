"""Compiled numerics that the families share."""
