"""Whether responses run the wrong way, on the evidence of the trials."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.errors import listed

# Standard errors, for the group and for one participant among many; and the correlations that matter for each.
_GROUP_Z, _OWN_Z, _GROUP_R, _OWN_R = 4, 5, 0.1, 0.3
# With this many people, their differences must not explain a negative mean either.
_SEVERAL, _LEAST_T = 5, 2.5


class Association(NamedTuple):
    """Each participant's correlation between two properties of their trials, and their trials less one; or 0 and 0."""

    r: np.ndarray
    n: np.ndarray

    @classmethod
    def of(cls, data: Dataset, x: np.ndarray, y: np.ndarray) -> "Association":
        """From x and y by observation. One whose x is NaN is passed over."""
        seen, known = data.observations, ~np.isnan(x)
        return cls.by_person(data.person[seen.unit][known], x[known], y[known], seen.trials[known], data.n_participants)

    @classmethod
    def by_person(
        cls, person: np.ndarray, x: np.ndarray, y: np.ndarray, trials: np.ndarray, people: int
    ) -> "Association":
        n = np.bincount(person, trials, people)
        x, y = (
            values - (np.bincount(person, values * trials, people) / np.maximum(n, 1))[person]
            for values in (x * 1.0, y * 1.0)
        )
        xx, yy, xy = (np.bincount(person, product * trials, people) for product in (x * x, y * y, x * y))
        varies = (xx > 1e-9) & (yy > 1e-9)
        return cls(np.where(varies, xy / np.sqrt(np.where(varies, xx * yy, 1)), 0), np.where(varies, n - 1, 0))

    @property
    def mean(self) -> float:
        return float(self.r @ self.n / max(self.n.sum(), 1))

    @property
    def z(self) -> float:
        """The Mantel-Haenszel statistic over participants."""
        return float(self.mean * np.sqrt(self.n.sum()))

    @property
    def is_negative(self) -> bool:
        r = self.r[self.n > 0]
        if self.z > -_GROUP_Z or len(r) < _SEVERAL:
            return self.z < -_GROUP_Z and self.mean < -_GROUP_R
        t = r.mean() * np.sqrt(len(r)) / max(r.std(ddof=1), 1e-9)
        return bool(t < -(_LEAST_T if self.mean < -_GROUP_R else _GROUP_Z))

    @property
    def negative_people(self) -> np.ndarray:
        return (self.r * np.sqrt(self.n) < -_OWN_Z) & (self.r < -_OWN_R)


def below_chance(data: Dataset, association: Association, accuracy: np.ndarray, problem: str) -> Iterator[Doubt]:
    """For the association of what was shown with what was said. `problem` is what to say if it fails as a whole."""
    if association.is_negative:
        yield Doubt("below-chance", problem)
    elif (wrong := association.negative_people).any():
        who = listed(
            f"{name} ({share:.0%})" for name, share in zip(np.array(data.names)[wrong], accuracy[wrong], strict=True)
        )
        yield Doubt(
            "below-chance-participants",
            f"The accuracy of participant {who} is far below chance, as if their keys were swapped. Recode their "
            "responses, or leave them out with exclude='accuracy < 0.5' (--exclude 'accuracy < 0.5').",
        )
