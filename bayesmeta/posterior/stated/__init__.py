"""The posterior as a PyMC model."""
