"""The counts that the critical tests' verdict rests on. A stratum is one participant's within cell."""

from dataclasses import dataclass

import numpy as np

from bayesmeta.critical_test.errors import Errors
from bayesmeta.data.dataset import Dataset
from bayesmeta.errors import InputError

# Weak and strong targets whose shares on the left differ by more than this are not folded together.
_LOPSIDED = 0.05


@dataclass(frozen=True, eq=False)
class Strata:
    """counts[stratum, side of the target, weak or strong, response], and each stratum's number of items per trial.

    The responses are the levels of error from the most extreme, and then no error. Only 2AFC uses the second side.
    """

    counts: np.ndarray
    alternatives: np.ndarray

    @classmethod
    def from_tally(cls, family: Errors, tally: np.ndarray, alternatives: np.ndarray) -> "Strata":
        """From tally[stratum, side, column]."""
        size, levels = len(family.categories), len(family.error_names)
        errors = tally[..., :size].reshape(len(tally), 2, 2, levels)
        return cls(np.concatenate([errors, tally[..., size : size + 2, None]], axis=-1).astype(np.int64), alternatives)

    @classmethod
    def of(cls, family: Errors, data: Dataset) -> "Strata":
        """Of the fitted participants, in the order of `data.grouped`."""
        if not data.has_table or data.row_detail is None:
            raise InputError("The verdict needs each participant's hits, so build the model from a table of trials.")
        group, first = data.grouped(data.roles.within)
        rows = np.flatnonzero((data.row_unit >= 0) & (data.row_category < len(family.categories) + 2))
        stratum, task = group[data.row_unit[rows]], data.row_detail[rows]
        tally, alternatives = np.zeros((len(first), 2, len(family.categories) + 2)), np.ones(len(first), int)
        np.add.at(tally, (stratum, (task < 0) * 1, data.row_category[rows]), data.row_trials[rows])
        alternatives[stratum] = np.abs(task)
        return cls.from_tally(family, tally, alternatives)

    def __getitem__(self, chosen: np.ndarray) -> "Strata":
        return Strata(self.counts[chosen], self.alternatives[chosen])

    @property
    def errors(self) -> np.ndarray:
        """errors[stratum, weak or strong, level], on both sides."""
        return self.counts[..., :-1].sum(axis=1)

    @property
    def trials(self) -> np.ndarray:
        return self.counts.sum(axis=(1, 3))

    @property
    def has_hits(self) -> bool:
        return bool(self.counts[..., -1].any())

    def comparable(self) -> tuple[np.ndarray, np.ndarray]:
        """errors[set, weak or strong, level] that 2HT expects to look alike at both strengths, and each set's stratum.

        A bias toward one side makes its errors more extreme. Folding is fair only if both strengths share it.
        """
        on_left = self.counts[:, 1].sum(axis=-1) / np.maximum(self.trials, 1)
        apart = np.abs(on_left[:, 0] - on_left[:, 1]) > _LOPSIDED
        left = self.counts[apart, 1, :, :-1]
        folded = self.errors
        folded[apart] -= left
        return np.concatenate([folded, left]), np.append(np.arange(len(folded)), np.flatnonzero(apart))

    def redrawn(self, shares: np.ndarray, rng: np.random.Generator) -> "Strata":
        """As many errors again, spread over the levels by shares[stratum, weak or strong, level]."""
        errors = rng.multinomial(self.counts[..., :-1].sum(axis=-1), shares[:, None])
        return Strata(np.concatenate([errors, self.counts[..., -1:]], axis=-1), self.alternatives)
