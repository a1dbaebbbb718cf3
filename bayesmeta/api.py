"""A class for each family, which is all that most programs need."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesmeta.critical_test.confidence_test import ConfidenceTest
from bayesmeta.critical_test.ranking_test import RankTest
from bayesmeta.errors import InputError
from bayesmeta.families.bim import RecallBIM
from bayesmeta.families.confidence import StaticConfidence
from bayesmeta.families.meta_d import MetaSensitivity
from bayesmeta.families.mpt import ProcessingTree
from bayesmeta.families.ranking_2ht import RankedThresholds
from bayesmeta.families.ranking_sdt import ChosenEvidence, RankedEvidence
from bayesmeta.families.recognition_bim import TwoChoiceBIM
from bayesmeta.families.sdrm import DetectionAndRetrieval
from bayesmeta.families.sdt import SignalDetection
from bayesmeta.families.two_high_threshold import TwoThresholds
from bayesmeta.model import Model
from bayesmeta.numerics.kernel import to_counts
from bayesmeta.options import check_names

__all__ = [
    "BIM",
    "MPT",
    "SDRM",
    "SDT",
    "Confidence",
    "CriticalTest",
    "ForcedChoice",
    "MetaD",
    "RankingSDT",
    "RankingTest",
    "RankingTwoHighThreshold",
    "RecognitionBIM",
    "TwoHighThreshold",
]


# Counts that are more accurate by this much when read by column are probably meant so.
_CLEARLY = 0.03


def _has_levels(counts: np.ndarray) -> bool:
    return counts.shape[-1] % 2 == 0 and counts.shape[-1] >= 4


def _accuracy(counts: np.ndarray) -> float:
    """Of counts[stimulus, participant, response]; zero if they cannot be that."""
    half = counts.shape[-1] // 2
    return _has_levels(counts) * (counts[0, :, :half].sum() + counts[1, :, half:].sum()) / max(counts.sum(), 1)


class BIM(Model):
    """The Bayesian inference model of confidence in recall (Hu et al., 2021)."""

    family_type = RecallBIM


class RecognitionBIM(Model):
    """The Bayesian inference model of confidence in a two-choice recognition decision."""

    family_type = TwoChoiceBIM


class SDRM(Model):
    """The stochastic detection and retrieval model of discrete confidence in recall."""

    family_type = DetectionAndRetrieval


class MetaD(Model):
    """meta-d′ and the M-ratio, from trials or, with `from_counts`, from nR_S1 and nR_S2."""

    family_type = MetaSensitivity

    @classmethod
    def from_counts(
        cls,
        nR_S1: ArrayLike,
        nR_S2: ArrayLike,
        design: pd.DataFrame | None = None,
        *,
        participants_in: str | None = None,
        **options: Any,
    ) -> Self:
        """A model of count vectors: one pair, or a row of each per participant.

        Each runs from "S1" with the highest confidence down to the lowest, then "S2" from the lowest up.
        `design` may give each row's participant and factors. `participants_in` is "rows" or, as in HMeta-d's R code,
        "columns". Without it they are in rows, and counts that make more sense the other way round are refused.
        """
        check_names([participants_in or "rows"], ["rows", "columns"], "choice", "participants_in")
        try:
            counts = np.array([np.atleast_2d(nR_S1), np.atleast_2d(nR_S2)], float)
        except ValueError:
            raise InputError("nR_S1 and nR_S2 must hold numbers, in as many rows of the same length.") from None
        if participants_in is None and counts.ndim == 3 and _accuracy(counts.mT) > _accuracy(counts) + _CLEARLY:
            raise InputError(
                f"nR_S1 and nR_S2 look as if they had a column for each of {counts.shape[2]} participants. If so, set "
                "participants_in='columns'. If they have a row for each, set participants_in='rows'."
            )
        first, second = counts.mT if participants_in == "columns" else counts
        if first.ndim != 2 or not _has_levels(first):
            raise InputError(f"nR_S1 and nR_S2 need an even length of 4 or more, in rows; not the shape {first.shape}.")
        if np.any(np.hstack([first, second]) % 1 > 0):
            raise InputError("nR_S1 and nR_S2 hold fractions. Give the counts unpadded, and set padding=True.")
        rows = pd.DataFrame({"participant": np.arange(1, len(first) + 1)}) if design is None else design
        if len(rows) != len(first):
            raise InputError(f"design has {len(rows)} rows, but there are {len(first)} pairs of count vectors.")
        levels = np.arange(1, first.shape[1] // 2 + 1)
        cells = {
            "stimulus": np.repeat([0, 1], 2 * len(levels)),
            "response": np.tile(np.repeat([0, 1], len(levels)), 2),
            "confidence": np.tile(np.append(levels[::-1], levels), 2),
        }
        long = rows.merge(pd.DataFrame(cells), how="cross").assign(count=np.hstack([first, second]).ravel())
        options = {"scale": (1, len(levels)), "count": "count"} | options
        return cls(long, **options)

    def to_counts(self) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
        """nR_S1 and nR_S2, with a row per participant and cell, and the labels of those rows."""
        group, first = self.data.grouped(self.data.roles.within)
        counts = to_counts(self.data.pooled(group), len(self.family.categories)).reshape(len(first), 2, 2, -1)
        vectors = np.concatenate([counts[:, :, 0, ::-1], counts[:, :, 1]], axis=-1).astype(int)
        return vectors[:, 0], vectors[:, 1], self.data.labelled(first)


class Confidence(Model):
    """The rivals of meta-d′: seven static accounts of confidence in a two-choice decision."""

    family_type = StaticConfidence


class CriticalTest(Model):
    """Kellen and Klauer's (2015) test of SDT against 2HT, on confidence ratings. `fit().evidence()` has the verdict."""

    family_type = ConfidenceTest


class RankingTest(Model):
    """The test of SDT against 2HT on ranking judgments. `fit().evidence()` has the verdict."""

    family_type = RankTest


class SDT(Model):
    """Signal detection theory for recognition ratings, old-new or two-alternative."""

    family_type = SignalDetection


class TwoHighThreshold(Model):
    """Two-high-threshold theory for recognition ratings, old-new or two-alternative."""

    family_type = TwoThresholds


class RankingSDT(Model):
    """Signal detection theory for the rank of a studied item among new ones."""

    family_type = RankedEvidence


class RankingTwoHighThreshold(Model):
    """Two-high-threshold theory for the rank of a studied item among new ones."""

    family_type = RankedThresholds


class ForcedChoice(Model):
    """Signal detection theory for choosing the studied item among any number of alternatives (m-AFC)."""

    family_type = ChosenEvidence


class MPT(Model):
    """A latent-trait multinomial processing tree, from its model file."""

    family_type = ProcessingTree
