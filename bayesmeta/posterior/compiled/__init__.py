"""The log posterior in the sampler's coordinates, compiled once for every family, design and size."""
