"""Differences between levels, and interactions, as weights on a design's cells."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import cell_labels, group_rows
from bayesmeta.design.design import Design
from bayesmeta.errors import InputError
from bayesmeta.options import check_names


class Contrasts(NamedTuple):
    """Each row's `contrast` and `cell`, and weights[row, cell of the design]."""

    labels: pd.DataFrame
    weights: np.ndarray


def contrasts_of(design: Design, factors: Sequence[str], by: Sequence[str] = ()) -> Contrasts:
    """Averaged over the other factors, except those in `by`."""
    study = design.roles.study
    check_names([*factors, *by], design.roles.factors, "factor", "contrast")
    if not factors or len({*factors, *by}) < len(factors) + len(by):
        raise InputError("Name one factor for differences, or several for their interaction, each only once.")
    cells = design.cells[design.cells[study].notna() == (study in (*factors, *by))] if study else design.cells
    others = group_rows([cells[name] for name in design.roles.factors if name not in factors], len(cells))[0]
    stratum, labels, weights = np.array(cell_labels(cells, by)), [], []
    for pairs in itertools.product(*(itertools.combinations(cells[name].cat.categories, 2) for name in factors)):
        signs = [
            (cells[name] == late) * 1.0 - (cells[name] == early)
            for name, (early, late) in zip(factors, pairs, strict=True)
        ]
        sign = np.prod(signs, axis=0)
        complete = (np.bincount(others, sign != 0) == 2 ** len(factors))[others]
        names = [f"{late} - {early}" for early, late in pairs]
        for label in dict.fromkeys(stratum[complete]):
            weight, chosen = np.zeros(len(design.cells)), sign * (complete & (stratum == label))
            weight[cells.index] = chosen / np.abs(chosen).sum() * 2 ** len(factors)
            labels.append((names[0] if len(names) == 1 else " × ".join(f"({name})" for name in names), str(label)))
            weights.append(weight)
    if not weights:
        raise InputError(f"The data hold no complete set of cells in which to contrast {' and '.join(factors)}.")
    return Contrasts(pd.DataFrame(labels, columns=["contrast", "cell"]), np.array(weights))


def main_contrasts(design: Design) -> dict[tuple[str, ...], Contrasts]:
    """The effect of each within and between factor, and their interactions in pairs, where there are cells for them."""
    found = {}
    for factors in (chosen for size in (1, 2) for chosen in itertools.combinations(design.factors, size)):
        with suppress(InputError):
            found[factors] = contrasts_of(design, factors)
    return found
