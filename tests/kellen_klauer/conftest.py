"""Simulated recognition experiments, generated trial by trial without the package."""

import numpy as np
import pandas as pd
import pytest

CLASSES = ("weak", "strong", "new")


def _sdt(rng, kind, gain, side, two_alternative, gumbel):
    """Ratings 0-5 of one participant. `kind` indexes CLASSES, and `side` is -1 where the target is on the left."""
    weak, sigma = rng.normal(0.8, 0.25), 1 if gumbel else rng.uniform(1.1, 1.4)
    noise = (
        {"min": -1, "max": 1}[gumbel] * rng.gumbel(size=(2, len(kind))) if gumbel else rng.normal(size=(2, len(kind)))
    )
    evidence = np.array([weak, weak + gain, 0])[kind] + np.array([sigma, sigma, 1])[kind] * noise[0]
    gaps = rng.uniform(0.35, 0.75, 4) * (1.5 if two_alternative else 1)
    centre = rng.normal(0 if two_alternative else {None: 0.55, "min": 0.1, "max": 1.0}[gumbel], 0.2)
    criteria = centre + np.append(0, gaps.cumsum()) - gaps[:2].sum()
    if two_alternative:
        evidence = (evidence - noise[1]) * side
    return np.searchsorted(criteria, evidence)


def _two_high_threshold(rng, kind, gain, side):
    weak = rng.uniform(0.15, 0.45)
    detect = np.array([weak, 1 - (1 - weak) * np.exp(-0.9 * gain), rng.uniform(0.1, 0.5)])
    sure = rng.choice(3, len(kind), p=rng.dirichlet([1, 2, 12]))
    guess = rng.choice(6, len(kind), p=rng.dirichlet([3, 5, 7, 7, 5, 3]))
    high = (side > 0) & (kind < 2)
    return np.where(rng.random(len(kind)) < detect[kind], np.where(high, 3 + sure, 2 - sure), guess)


def _experiment(truth, seed, people=30, trials=60, two_alternative=False, gumbel=None, wide=False):
    rng, parts = np.random.default_rng(seed), []
    kind = np.repeat([0, 1] if two_alternative else [0, 1, 2, 2], trials)
    side = np.resize([1, -1] if two_alternative else [1], len(kind))
    for person in range(people):
        gain = rng.exponential(0.7) if wide else max(rng.normal(0.7, 0.15), 0)
        if truth == "sdt":
            rating = _sdt(rng, kind, gain, side, two_alternative, gumbel)
        else:
            rating = _two_high_threshold(rng, kind, gain, side)
        parts.append(np.column_stack([np.full(len(kind), person + 1), kind, side, rating + 1]))
    cells, count = np.unique(np.vstack(parts), axis=0, return_counts=True)
    frame = pd.DataFrame(
        {"participant": cells[:, 0], "strength": np.array(CLASSES)[cells[:, 1]], "rating": cells[:, 3], "count": count}
    )
    return frame.assign(target=np.where(cells[:, 2] > 0, "right", "left")) if two_alternative else frame


@pytest.fixture(scope="session")
def experiment():
    """Makes six-point rating counts under "sdt" or "2ht", with `trials` weak and as many strong items a person.

    Strong items gain 0.7 in d′ on average: with an SD of 0.15, or exponentially distributed if `wide`.
    `gumbel` is "min" or "max", for evidence with a long lower or upper tail.
    """
    return _experiment
