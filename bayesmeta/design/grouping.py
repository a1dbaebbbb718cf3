"""Random effects by grouping factor, be it the participants or some kind of item."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesmeta.design.covariance_prior import Covariance
from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws


class Grouping(NamedTuple):
    """Each member has the same kinds of effect, which are normal around zero.

    Attributes
    ----------
    z
        Its columns of Z: [unit · element, member · kind].
    covariance
        The prior of these kinds alone.
    sd, correlation, effect
        Where a draw's vector holds each [kind], [kind, kind] and [member, kind].
    is_overall
        A mask of the kinds that only shift others.
    """

    z: sparse.csr_array
    covariance: Covariance
    sd: np.ndarray
    correlation: np.ndarray
    effect: np.ndarray
    is_overall: np.ndarray

    @property
    def size(self) -> int:
        return len(self.sd)


def groupings(design: Design) -> list[Grouping]:
    """Those of the items, from the one with the fewest levels; and last the participants', if they differ."""
    places, known, found = Draws.places(design), len(design.coefficients), []
    pairs = design.item_covariance.matrix(places.item_correlation).astype(int)
    for group in dict.fromkeys(term.group for term in design.item_groups):
        kinds = np.flatnonzero([term.group == group for term in design.item_groups])
        effects, prior = design.item_effects_of(kinds), design.item_covariance.take(kinds)
        z, correlation = design.by_unit.matrix[:, known + effects.ravel()], pairs[np.ix_(kinds, kinds)]
        found.append(
            Grouping(
                z, prior, places.item_sd[kinds], correlation, places.item_effect[effects], np.zeros(len(kinds), bool)
            )
        )
    found.sort(key=lambda grouping: len(grouping.effect))
    pairs = design.covariance.matrix(places.correlation).astype(int)
    people = Grouping(design.by_person, design.covariance, places.sd, pairs, places.deviation, design.is_overall)
    return found + [people] * bool(design.traits)
