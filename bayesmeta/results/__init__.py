"""A fit, and what is computed from it."""
