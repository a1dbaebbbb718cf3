"""The hierarchy as a PyMC model, around the family's compiled likelihood. Its free variables are those of `Draws`."""

from typing import Any

import numpy as np
import pymc as pm

from bayesmeta.data.dataset import Dataset, cell_labels
from bayesmeta.design.design import Design
from bayesmeta.posterior.approximation import Approximation
from bayesmeta.posterior.stated.effects import deviations, item_effects
from bayesmeta.posterior.stated.likelihood import observe
from bayesmeta.posterior.stated.ops import affine


def build_pymc_model(design: Design, data: Dataset, approximation: Approximation) -> pm.Model:
    """`traits`, `t` and `group_t` follow from the free variables, and are on the link scale."""
    family, linear, known = design.spec.family, design.by_unit, len(design.coefficients)
    coords: dict[str, Any] = design.coords | {
        "participant": data.names,
        "unit": np.arange(len(data.person)),
        "parameter": family.elements,
        "cell": cell_labels(design.cells, design.roles.factors),
    }
    with pm.Model(coords={name: labels for name, labels in coords.items() if len(labels)}) as model:
        coefficient = pm.Normal("coefficient", design.prior_mean, design.prior_sd, dims="term")
        t, zeros = affine(linear.offset, linear.matrix[:, :known], coefficient), np.zeros(linear.offset.shape)
        if design.item_groups:
            t += affine(zeros, linear.matrix[:, known:], item_effects(design, approximation))
        if design.traits:
            shape = (data.n_participants, len(design.traits))
            expected = affine(np.zeros(shape), design.trait_rows, coefficient)
            traits = expected + deviations(design, approximation, expected)
            traits = pm.Deterministic("traits", traits, dims=("participant", "trait"))
            t += affine(zeros, design.by_person, traits - expected, shape)
        t = pm.Deterministic("t", t, dims=("unit", "parameter"))
        group = affine(design.cell_linear.offset, design.cell_linear.matrix[:, :known], coefficient)
        pm.Deterministic("group_t", group, dims=("cell", "parameter"))
        observe(family, data, t)
    return model
