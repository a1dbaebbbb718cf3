"""Bins of ratings that are not of equal width."""

import numpy as np
import pandas as pd


def quantile_bins(rating: np.ndarray, person: np.ndarray, trials: np.ndarray, levels: int) -> np.ndarray:
    """Each row's bin among so many that its participant uses about equally. Tied ratings go by their middle rank."""
    tied = pd.Series(trials).groupby([person, rating])
    counts = tied.sum()
    people = counts.groupby(level=0)
    middle = ((people.cumsum() - counts / 2) / people.transform("sum").clip(lower=1)).to_numpy()
    return np.minimum((middle * levels + 1e-9).astype(int), levels - 1)[tied.ngroup().to_numpy()]
