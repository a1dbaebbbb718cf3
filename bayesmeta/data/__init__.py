"""From a file or a frame to checked, coded observations."""
