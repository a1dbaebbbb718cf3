"""The hierarchy as a PyMC model, around the family's compiled likelihood. Its free variables are those of `Draws`."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesmeta.data.dataset import Dataset, cell_labels
from bayesmeta.design.design import Design
from bayesmeta.design.priors import sample_sizes
from bayesmeta.posterior.approximation import Approximation
from bayesmeta.posterior.pymc_covariance import covariance_matrix, standard_deviations
from bayesmeta.posterior.pymc_likelihood import observe


class _Whitening(Transform):
    """The change of variables of `numerics.whitening`, for a variable whose inputs end in (covariance, r)."""

    name = "whitened"
    ndim_supp = 1

    def __init__(self, precision: np.ndarray) -> None:
        self.precision = precision

    def _parts(self, inputs: tuple[Any, ...]) -> tuple[Any, Any]:
        root = pt.linalg.cholesky(pt.linalg.inv(inputs[-2]) + self.precision)
        return root, pt.linalg.solve_triangular(root, inputs[-1], lower=True, b_ndim=1)

    def forward(self, value: Any, *inputs: Any) -> Any:
        root, centre = self._parts(inputs)
        return (root * value[..., :, None]).sum(axis=-2) - centre

    def backward(self, value: Any, *inputs: Any) -> Any:
        root, centre = self._parts(inputs)
        return pt.linalg.solve_triangular(root.mT, centre + value, lower=False, b_ndim=1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -pt.log(pt.diagonal(self._parts(inputs)[0], axis1=-2, axis2=-1)).sum(axis=-1)


class _InSds(Transform):
    """A normal variable in units of its SD, which is its last input."""

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1]) + pt.zeros_like(value)


def _item_effects(design: Design) -> Any:
    priors = [group.prior for group in design.item_groups]
    draw = partial(sample_sizes, priors)
    sd = standard_deviations("item_sd", "item_group", np.ones(len(priors)), design.item_table, draw)
    return pm.Normal("item_effect", 0, sd[design.item_group], dims="item", default_transform=_InSds())


def _deviations(design: Design, approximation: Approximation, mean: Any) -> Any:
    """Normal around zero. The second parameter only tells the sampler where each participant's data pull."""

    def logp(value: Any, covariance: Any, pull: Any) -> Any:
        return pm.logp(pm.MvNormal.dist(pt.zeros(len(design.traits)), covariance), value)

    def random(covariance: np.ndarray, pull: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        shape = pull.shape if size is None else (*size, pull.shape[-1])
        return (np.linalg.cholesky(covariance) @ rng.normal(size=(*shape, 1)))[..., 0]

    return pm.CustomDist(
        "deviation",
        covariance_matrix(design.covariance, approximation.posterior.covariance.order[::-1]),
        approximation.linear - (approximation.precision * mean[:, None, :]).sum(axis=-1),
        logp=logp,
        random=random,
        support_point=lambda rv, size, covariance, pull: pt.zeros_like(pull),
        signature="(k,k),(k)->(k)",
        default_transform=_Whitening(approximation.precision),
        dims=("participant", "trait"),
    )


def build_pymc_model(design: Design, data: Dataset, approximation: Approximation) -> pm.Model:
    """`traits`, `t` and `group_t` follow from the free variables, and are on the link scale."""
    family, patterns = design.spec.family, design.patterns
    coords: dict[str, Any] = design.coords | {
        "participant": data.names,
        "unit": np.arange(len(data.person)),
        "parameter": family.elements,
        "cell": cell_labels(design.cells, design.roles.factors),
    }
    with pm.Model(coords={name: labels for name, labels in coords.items() if len(labels)}) as model:
        coefficient = pm.Normal("coefficient", design.prior_mean, design.prior_sd, dims="term")
        known = len(design.coefficients)
        fixed = patterns.offset + (patterns.matrix[:, :known].toarray() @ coefficient).reshape(patterns.offset.shape)
        if design.item_groups:
            row, item = patterns.matrix[:, known:].nonzero()
            fixed = fixed.ravel()[row].inc(_item_effects(design)[item]).reshape(patterns.offset.shape)
        t = fixed[design.pattern]
        if design.traits:
            shape = (data.n_participants, len(design.traits))
            mean = (design.trait_rows.toarray() @ coefficient).reshape(shape)
            traits = mean + _deviations(design, approximation, mean)
            traits = pm.Deterministic("traits", traits, dims=("participant", "trait"))
            trait = patterns.trait[design.pattern]
            t = t + (traits - mean)[data.person[:, None], np.maximum(trait, 0)] * (trait >= 0)
        t = pm.Deterministic("t", t, dims=("unit", "parameter"))
        group = design.cell_linear.offset + pt.tensordot(pt.as_tensor(design.cell_rows), coefficient, 1)
        pm.Deterministic("group_t", group, dims=("cell", "parameter"))
        observe(family, data, t)
    return model
