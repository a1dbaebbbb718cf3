"""The same experiment without the effect that a hypothesis claims, in which every such claim is a false positive."""

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import group_rows
from bayesmeta.evidence.constraints import Constraints
from bayesmeta.families.base import Family
from bayesmeta.model import Model
from bayesmeta.studies.sources import Edit


def false_claim(constraints: Constraints) -> str:
    """The verdict that claims a difference."""
    return "rejected" if constraints.equal.all() else "supported"


def _tied(model: Model, constraints: Constraints, units: pd.DataFrame, centre: np.ndarray) -> np.ndarray:
    """The least change of the group values that makes the equalities, or else the narrowest inequality, a tie."""
    design, size = model.design, len(model.design.coefficients)
    linear = design.linear(design.blank(units.reset_index(drop=True)))
    used = np.repeat([~np.isnan(centre).any(axis=0)], len(units), axis=0).ravel()
    matrix = linear.matrix[:, :size]
    known = matrix[np.flatnonzero(used)]
    true = np.linalg.lstsq((known.T @ known).toarray(), known.T @ (centre - linear.offset).ravel()[used])[0]
    values = constraints.matrix @ true + constraints.offset
    margin = np.where(constraints.equal, np.inf, values / np.linalg.norm(constraints.matrix, axis=1))
    rows = np.flatnonzero(constraints.equal) if constraints.equal.all() else [margin.argmin()]
    return -(matrix @ np.linalg.lstsq(constraints.matrix[rows], values[rows])[0]).reshape(centre.shape)


def _alike(units: pd.DataFrame, centre: np.ndarray) -> np.ndarray:
    return np.nan_to_num(centre.mean(axis=0) - centre)


def without_effect(model: Model, constraints: Constraints, generating: Family) -> Edit | None:
    """`model` analyses such an experiment. If another generates it, only differences between cells can be removed.

    A comparison of functions of the natural values has no one way to be tied.
    """
    if constraints.natural.any():
        return None
    if type(generating) is type(model.family) and generating.elements == model.family.elements:
        return lambda units, centre: _tied(model, constraints, units, centre)
    terms = model.design.coefficients
    element = group_rows([pd.Series([term.element for term in terms])], len(terms))[0]
    means = np.eye(element.max() + 1)[element] * np.array([term.is_mean for term in terms])[:, None]
    compares_cells = np.isclose(constraints.matrix @ means, 0).all(axis=1) & (constraints.offset == 0)
    return (
        _alike
        if (compares_cells.all() if constraints.equal.all() else (compares_cells & ~constraints.equal).any())
        else None
    )
