"""What the two critical tests share: a tree on the errors made for weak and for strong items.

Errors are ordered from the most extreme. theta_12 is P(level 1 | level 1 or 2) for weak items, theta_23 is
P(level 1 or 2 | level 1, 2 or 3), and so on. For strong items each is multiplied by its delta.
Two-high-threshold theory predicts that every delta is 1, and signal detection theory that each is less.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError
from bayesmeta.families.base import Category, Family
from bayesmeta.families.direction import Association
from bayesmeta.families.parameters import PROBIT, Parameter
from bayesmeta.families.recognition_ratings import has_label
from bayesmeta.options import check_names, option
from bayesmeta.references import KELLEN_KLAUER
from bayesmeta.trees.branches import Branches
from bayesmeta.trees.kernel import program, tree_kernel

#: The forms of SDT, by their evidence, as options and as sentences name them.
FORMS = {"gaussian": "Gaussian", "logistic": "logistic", "gumbel": "Gumbel"}
# The one-sided 5% point of the likelihood-ratio test.
_CRITICAL_G2 = 2.71
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def _branches(levels: int) -> Branches:
    """An error at a level passes every later split, and fails the one that leads to more extreme levels."""
    rows = []
    for strong in (0, 1):
        for level in range(levels):
            for failed in range(1 + strong if level else 1):
                success, failure = np.zeros((2, 2, levels - 1), int)
                success[: 1 + strong, level:] = 1
                if level:
                    success[:failed, level - 1] = failure[failed, level - 1] = 1
                rows.append((strong * levels + level, success.ravel(), failure.ravel()))
    category, successes, failures = map(np.array, zip(*rows, strict=True))
    return Branches(category, np.ones(len(rows)), successes, failures)


@dataclass(frozen=True, kw_only=True)
class Errors(Family):
    """A row's detail is the number of items on its trial, negated if the target was on the left."""

    citation = KELLEN_KLAUER
    kernel = tree_kernel
    pools_studies = True
    #: What it means for the responses to run the wrong way, and the remedy.
    if_reversed: ClassVar[str]

    strength: str = option("strength", "column", "the column that says how strongly an item was studied")
    weak: str = option("weak", "text", "the label of weak items")
    strong: str = option("strong", "text", "the label of strong items")
    screen: bool = option(True, "flag", "whether to fit only those with a strength effect and a strong-item error")
    epsilon: float = option(0.995, "number", "the delta above which Equation 4 credits two-high-threshold theory")
    against: tuple[str, ...] = option(
        (), "names", "the forms of SDT to weigh: gaussian, logistic, gumbel (default: all)"
    )
    effect_scale: float | None = option(None, "number", "the SD of a fixed prior on the log odds ratio, in their place")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 < self.epsilon < 1 and (self.effect_scale is None or 0.01 <= self.effect_scale <= 2)):
            raise InputError("epsilon must lie between 0 and 1, and effect_scale between 0.01 and 2.")
        object.__setattr__(self, "against", tuple(str(form).casefold() for form in self.against))
        check_names(self.against, FORMS, "form of SDT", "against")
        if self.against and self.effect_scale:
            raise InputError("effect_scale is a fixed prior in place of the forms that against names. Give only one.")

    @property
    def forms(self) -> list[str]:
        return [form for form in FORMS if form in (self.against or FORMS)]

    @property
    @abstractmethod
    def error_names(self) -> list[str]:
        """The levels of error, from the most extreme."""

    @property
    def splits(self) -> list[str]:
        return [f"{k}{k + 1}" for k in range(1, len(self.error_names))]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        weak = "share of a weak item's errors up to level {} that are more extreme than it"
        thetas = [
            Parameter(f"theta_{split}", PROBIT, weak.format(k + 2), label=f"θ{split.translate(_LOWERED)}")
            for k, split in enumerate(self.splits)
        ]
        deltas = [
            Parameter(
                f"delta_{split}",
                PROBIT,
                f"theta_{split} for strong items, as a share of the weak",
                label=f"δ{split.translate(_LOWERED)}",
            )
            for split in self.splits
        ]
        return (*thetas, *deltas)

    @property
    def categories(self) -> tuple[Category, ...]:
        return tuple(Category(tree, name) for tree in ("weak", "strong") for name in self.error_names)

    @cached_property
    def constants(self) -> np.ndarray:
        return program(_branches(len(self.error_names)), len(self.categories))

    @property
    def unmodelled(self) -> tuple[str, ...]:
        return ("weak, no error", "strong, no error", "other items")

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {f"theta_{split}_strong": values[f"theta_{split}"] * values[f"delta_{split}"] for split in self.splits}

    @property
    def derived_labels(self) -> Mapping[str, str]:
        return {f"theta_{split}_strong": f"θ{split.translate(_LOWERED)} for strong items" for split in self.splits}

    def profile(self, weak: np.ndarray, strong: np.ndarray) -> dict[str, np.ndarray]:
        """Descriptive columns from the observed theta[participant, split] of weak and of strong items."""
        both = {"weak": weak, "strong": strong}
        return {f"theta_{split}_{name}": both[name][:, k] for k, split in enumerate(self.splits) for name in both}

    def studied(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the weak and the strong rows."""
        weak, strong = (has_label(table, self.strength, getattr(self, name), name) for name in ("weak", "strong"))
        if (weak & strong).any():
            raise InputError(f"weak and strong are both {self.weak!r}. Give them different labels.")
        return weak, strong

    def category_of(self, weak: np.ndarray, strong: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Categories from masks of the weak and the strong items, and error levels that are -1 for no error."""
        levels = len(self.error_names)
        category = np.where(error >= 0, strong * levels + error, 2 * levels + strong)
        return np.where(weak | strong, category, 2 * levels + 2)

    def coded(self, table: Table, error: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Each row's category, or -1 where its response or strength is missing."""
        category = self.category_of(*self.studied(table), error)
        return np.where(missing | (table.labels(self.strength).codes < 0), -1, category)

    def decoded(self, category: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels of strength and the levels of error, -1 for none, that these categories of studied items have."""
        strong, level = np.divmod(category, len(self.error_names))
        strong, level = np.where(strong < 2, strong, level), np.where(strong < 2, level, -1)
        return np.where(strong, str(self.strong), str(self.weak)), level

    def errors(self, tally: np.ndarray) -> np.ndarray:
        """errors[row, weak or strong, level]."""
        return tally[:, : len(self.categories)].reshape(len(tally), 2, len(self.error_names))

    def _errors_and_hits(self, tally: np.ndarray) -> np.ndarray:
        """counts[row, weak or strong, error or hit]."""
        size = len(self.categories)
        return np.stack([self.errors(tally).sum(axis=-1), tally[:, size : size + 2]], axis=-1)

    def strength_effect(self, tally: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The strong hit rate less the weak, and whether that is significantly above zero."""
        table = self._errors_and_hits(tally)
        with np.errstate(all="ignore"):
            expected = table.sum(1, keepdims=True) * table.sum(2, keepdims=True) / table.sum((1, 2), keepdims=True)
            g2 = 2 * (xlogy(table, table) - xlogy(table, expected)).sum(axis=(1, 2))
            gain = np.diff(table[..., 1] / table.sum(axis=2))[:, 0]
        return gain, (gain > 0) & (g2 > _CRITICAL_G2)

    def exclusions(self, tally: np.ndarray) -> dict[str, np.ndarray]:
        if not self.screen:
            return {}
        return {
            "no significant strength effect": ~self.strength_effect(tally)[1],
            "no error on a strong item": self.errors(tally)[:, 1].sum(axis=1) == 0,
        }

    def participant_measures(self, table: Table, data: Dataset) -> dict[str, np.ndarray]:
        counts = self._errors_and_hits(data.tally[data.fitted]).sum(axis=1)
        with np.errstate(invalid="ignore"):
            accuracy = counts[:, 1] / counts.sum(axis=1)
        return {
            "accuracy": accuracy,
            "errors": counts[:, 0],
            "strength_effect": self.strength_effect(data.tally[data.fitted])[0],
        }

    def doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        counts = self._errors_and_hits(data.tally[data.fitted])
        person, strong, hit = np.indices(counts.shape).reshape(3, -1)
        if Association.by_person(person, strong, hit, counts.ravel(), len(counts)).is_negative:
            yield Doubt(
                "swapped-strengths",
                f"Column {self.strength!r}: participants do worse on {self.strong!r} items than on {self.weak!r} "
                f"ones. Either the labels are swapped (set --weak and --strong) or {self.if_reversed}.",
            )
