"""Bins of ratings."""

import itertools

import numpy as np
import pandas as pd


def equal_bins(unit: np.ndarray, levels: int) -> np.ndarray:
    """The bin of each value on 0-1, among so many of one width. An edge belongs to the bin above it."""
    return np.minimum((unit * levels + 1e-9).astype(int), levels - 1)


def quantile_bins(rating: np.ndarray, person: np.ndarray, trials: np.ndarray, levels: int) -> np.ndarray:
    """Each row's bin among so many that its participant uses about equally. Tied ratings go by their middle rank."""
    tied = pd.Series(trials).groupby([person, rating])
    counts = tied.sum()
    people = counts.groupby(level=0)
    middle = ((people.cumsum() - counts / 2) / people.transform("sum").clip(lower=1)).to_numpy()
    return equal_bins(middle, levels)[tied.ngroup().to_numpy()]


def bin_names(edges: np.ndarray) -> list[str]:
    """The range between each pair of neighbouring edges, in as few digits as tell them apart."""
    places = max(1 - int(np.floor(np.log10(np.abs(np.diff(edges)).min() or 1) + 1e-9)), 0)
    joint = " to " if edges.min() < 0 else "–"
    return [joint.join(f"{end:zg}" for end in sorted(pair)) for pair in itertools.pairwise(edges.round(places))]
