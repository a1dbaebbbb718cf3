"""A fit in sentences for a paper: its results and its methods."""
