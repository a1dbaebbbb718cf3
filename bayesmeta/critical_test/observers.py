"""SDT and 2HT observers in a ranking task (Kellen and Klauer, 2014). They generate data, and are not fitted."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from bayesmeta.critical_test.rank_chances import among_lures, guessed_ranks
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError
from bayesmeta.families.base import Category, Family, Responses
from bayesmeta.families.parameters import IDENTITY, LOG, PROBIT, Parameter
from bayesmeta.options import check_count, option

_STRENGTHS = ("weak", "strong")


@dataclass(frozen=True, kw_only=True)
class Ranker(Family):
    """Ranks one old item among new ones. Subclasses take no `name`, which would list them among the models."""

    name = "ranking task"

    alternatives: int = option(4, "integer", "the number of items ranked on each trial")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("alternatives", self.alternatives, 3)

    @property
    def categories(self) -> tuple[Category, ...]:
        return tuple(Category(tree, f"rank {k + 1}") for tree in _STRENGTHS for k in range(self.alternatives))

    def read(self, table: Table, study: str | None) -> Responses:
        raise InputError(f"The {self.title} only generates data. Analyse ranks with the ranking test.")

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        tree, rank = np.divmod(category, self.alternatives)
        return {"strength": np.array(_STRENGTHS)[tree], "rank": rank + 1}

    @abstractmethod
    def by_rank(self, t: np.ndarray) -> np.ndarray:
        """p[unit, strength, rank]."""

    def probabilities(self, t: np.ndarray) -> np.ndarray:
        return self.by_rank(t).reshape(len(t), -1)


class GaussianRanker(Ranker):
    """Items are ranked by their evidence: N(0, 1) if new, and N(d, sigma²) if old."""

    title = "signal detection model of ranking"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        means = (Parameter(f"d_{name}", IDENTITY, f"mean evidence for {name} items") for name in _STRENGTHS)
        return (*means, Parameter("sigma", LOG, "SD of evidence for studied items"))

    def by_rank(self, t: np.ndarray) -> np.ndarray:
        nodes, weights = np.polynomial.hermite_e.hermegauss(96)
        evidence = t[:, :2, None] + np.exp(t[:, 2])[:, None, None] * nodes
        return weights @ among_lures(ndtr(-evidence), self.alternatives) / weights.sum()


class ThresholdRanker(Ranker):
    """A detected old item comes first. Otherwise it takes any place among the new items that are not detected."""

    title = "two-high-threshold model of ranking"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        kinds = (*_STRENGTHS, "new")
        return tuple(Parameter(f"detect_{name}", PROBIT, f"probability of detecting {name} items") for name in kinds)

    def by_rank(self, t: np.ndarray) -> np.ndarray:
        detect, guessed = ndtr(t[:, :2, None]), guessed_ranks(ndtr(t[:, 2]), self.alternatives)
        return detect * (np.arange(self.alternatives) == 0) + (1 - detect) * guessed[:, None]


RANKERS: dict[str, type[Family]] = {"sdt-ranking": GaussianRanker, "2ht-ranking": ThresholdRanker}
