"""A fit as labelled arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayesmeta.data.dataset import cell_labels
from bayesmeta.design.draws import Draws

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

SAMPLE = ("chain", "draw")


def to_datatree(fit: "Sampled") -> xr.DataTree:
    """`posterior` has each group value under its own name, by cell, and the fields of `Draws`."""
    model, design = fit.model, fit.model.design
    labels = design.coords | {"participant": model.data.names, "cell": cell_labels(design.cells, design.roles.factors)}
    variables: dict[str, Any] = {}
    values, reserved = model.groups.in_cells(fit.draws.coefficient), {*Draws.dims(), *labels, *SAMPLE}
    for name in dict.fromkeys(model.groups.rows["parameter"]):
        own = (*SAMPLE, "cell") if design.roles.factors else SAMPLE
        variables[f"{name}_" if name in reserved else name] = (
            own,
            values[name] if len(own) == 3 else values[name][..., 0],
        )
    variables |= {
        name: ((*SAMPLE, *dims), own) for name, dims in Draws.dims().items() if (own := getattr(fit.draws, name)).size
    }
    used = {dim for dims, _ in variables.values() for dim in dims}
    sample = {name: np.arange(size) for name, size in zip(SAMPLE, fit.draws.coefficient.shape, strict=False)}
    coords = sample | {name: np.array(own, object) for name, own in labels.items() if name in used}

    observed = {
        name: own.to_numpy(None if name in ("trials", "rating", "step") else object)
        for name, own in model.observed().items()
    }
    statistics = {"lp" if name == "logp" else name: (SAMPLE, own) for name, own in fit.statistics.items()}
    return xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(variables, coords, {"diagnostics": str(fit.convergence)}),
            "sample_stats": xr.Dataset(statistics, sample),
            "observed_data": xr.Dataset({name: ("observation", own) for name, own in observed.items()}),
        }
    )
