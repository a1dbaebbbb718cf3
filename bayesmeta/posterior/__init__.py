"""The compiled and the PyMC form of a posterior, sampling to convergence, and maximum likelihood."""
