"""The hierarchy as a PyMC model, around the family's compiled likelihood.

The covariance is stated through the Wishart's parts, as `covariance_prior` derives them: χ² variables and the
partial correlations of the precision. The compiled sampler integrates out the redundant scale; this does not.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesmeta.data.dataset import Dataset, cell_labels
from bayesmeta.design.design import Design
from bayesmeta.design.priors import Prior
from bayesmeta.posterior.approximation import Approximation
from bayesmeta.posterior.pymc_likelihood import observe


class Whitening(Transform):
    """The change of variables of `numerics.whitening`, for an MvNormal whose inputs end in (mean, covariance)."""

    name = "whitened"
    ndim_supp = 1

    def __init__(self, precision: np.ndarray, linear: np.ndarray) -> None:
        self.precision, self.linear = precision, linear

    def _parts(self, inputs: tuple[Any, ...]) -> tuple[Any, Any]:
        mean, population = inputs[-2], pt.linalg.inv(inputs[-1])
        root = pt.linalg.cholesky(population + self.precision)
        right = self.linear + (population * mean[..., None, :]).sum(axis=-1)
        return root, pt.linalg.solve_triangular(root, right, lower=True, b_ndim=1)

    def forward(self, value: Any, *inputs: Any) -> Any:
        root, centre = self._parts(inputs)
        return (root * value[..., :, None]).sum(axis=-2) - centre

    def backward(self, value: Any, *inputs: Any) -> Any:
        root, centre = self._parts(inputs)
        return pt.linalg.solve_triangular(root.mT, centre + value, lower=False, b_ndim=1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -pt.log(pt.diagonal(self._parts(inputs)[0], axis1=-2, axis2=-1)).sum(axis=-1)


def _sizes(name: str, priors: list[Prior], dim: str) -> Any:
    """Positive variables, each the size of a draw from its prior."""
    kinds, parts = np.array([prior.kind for prior in priors]), pt.zeros(len(priors))
    for kind in dict.fromkeys(kinds):
        first, second = np.array([(prior.first, prior.second) for prior in priors])[kinds == kind].T
        label, shape = (name, {"dims": dim}) if (kinds == kind).all() else (f"{name}_{kind}", {})
        if kind == "normal":
            drawn = pt.abs(pm.Normal(label, first, second, initval=np.abs(first) + second / 2, **shape))
        else:
            drawn = (
                pm.Uniform(label, first, second, **shape)
                if kind == "uniform"
                else pm.Exponential(label, second, **shape)
            )
        parts = parts[np.flatnonzero(kinds == kind)].set(drawn)
    return parts


def _covariance(design: Design, order: np.ndarray) -> Any:
    prior, size = design.covariance, len(order)
    block_size, (rows, columns) = prior.together.sum(axis=1), prior.pairs
    inner, place = pt.eye(size), np.argsort(order)
    if len(rows):
        later, earlier = np.maximum(place[rows], place[columns]), np.minimum(place[rows], place[columns])
        shape = (prior.shape or 1) + np.triu(prior.together[np.ix_(order, order)]).sum(axis=1)[earlier] / 2 - 1
        partial = pt.zeros((size, size))[later, earlier].set(2 * pm.Beta("partial", shape, shape, dims="pair") - 1)
        rest = pt.exp(0.5 * pt.log1p(-(partial**2)) @ np.triu(np.ones((size, size)), 1))
        factor = (partial + pt.eye(size)) * rest
        inner = (factor @ factor.T)[place][:, place]
    scale = _sizes("eta", list(prior.spread), "trait")
    if prior.shape is None:
        inner, scale = pt.linalg.inv(inner), scale / pt.sqrt(pm.ChiSquared("chi_squared", block_size + 1, dims="trait"))
    own = pt.sqrt(pt.diagonal(inner))
    pm.Deterministic("sd", scale * own, dims="trait")
    if len(rows):
        pm.Deterministic("correlation", (inner / pt.outer(own, own))[rows, columns], dims="pair")
    return inner * pt.outer(scale, scale)


def build_pymc_model(design: Design, data: Dataset, approximation: Approximation) -> pm.Model:
    """`coefficient`, `sd` and `correlation` are as in a fit. `traits` and `t` are on the link scale."""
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
            sd = _sizes("item_scale", [group.prior for group in design.item_groups], "item_group")
            sd = pm.Deterministic("item_sd", sd, dims="item_group")
            effect = pm.Deterministic(
                "item_effect", pm.Normal("item_z", dims="item") * sd[design.item_group], dims="item"
            )
            row, item = patterns.matrix[:, known:].nonzero()
            fixed = fixed.ravel()[row].inc(effect[item]).reshape(patterns.offset.shape)
        t = fixed[design.pattern]
        if design.traits:
            shape = (data.n_participants, len(design.traits))
            mean = (design.trait_rows.toarray() @ coefficient).reshape(shape)
            covariance = _covariance(design, approximation.posterior.covariance.order)
            whitening = Whitening(approximation.precision, approximation.linear)
            traits = pm.MvNormal("traits", mean, covariance, dims=("participant", "trait"), default_transform=whitening)
            trait = patterns.trait[design.pattern]
            t = t + (traits - mean)[data.person[:, None], np.maximum(trait, 0)] * (trait >= 0)
        t = pm.Deterministic("t", t, dims=("unit", "parameter"))
        group = design.cell_linear.offset + pt.tensordot(pt.as_tensor(design.cell_rows), coefficient, 1)
        pm.Deterministic("group_t", group, dims=("cell", "parameter"))
        observe(family, data, t)
    return model
