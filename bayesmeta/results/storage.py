"""Saved fits: netCDF holding the draws, the table as read, and the spec as JSON. Nothing in them is run."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import xarray as xr

from bayesmeta.errors import InputError
from bayesmeta.families.base import Family
from bayesmeta.paths import check_replaceable, replacing
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.results.checksum import seal
from bayesmeta.results.datatree import stored_groups

FORMAT = 3


def outside_class(kind: type[Family]) -> str | None:
    """The name of a family's class, unless the package defines it."""
    return None if kind.__module__.startswith("bayesmeta.") else kind.__name__


def save(fit: Sampled, path: Path) -> None:
    model, tree = fit.model, xr.DataTree.from_dict(stored_groups(fit))
    if not model.data.has_table:
        raise InputError("This fit is of a replicate that has no table. Fit a simulated table to save one.")
    frame, stored = model.table.to_frame(model.columns), {}
    for i, (_, column) in enumerate(frame.items()):
        stored[f"codes_{i}"] = "row", column.cat.codes.to_numpy(np.int32)
        stored[f"labels_{i}"] = f"level_{i}", np.array([*column.cat.categories, ""], dtype=object)
    tree["table"] = xr.Dataset(stored)
    record = {
        "family": model.family.name,
        "class": outside_class(type(model.family)),
        "options": model.spec.to_options() | {"correlate": model.design.correlate},
        "columns": model.columns,
        "covariates": model.covariates,
        "notes": model.reading_notes,
        "seed": fit.seed,
        "attempt": fit.attempt,
        "sampler": fit.sampler,
        "additions": [fit.additions.variables, fit.additions.statements, fit.additions.has_potential],
        "convergence": asdict(fit.convergence),
        "versions": dict(fit.versions),
    }
    tree.attrs = {"bayesmeta_format": FORMAT, "bayesmeta": json.dumps(record)}
    check_replaceable(path, b"\x89HDF", "fit")
    with replacing(path) as partial:
        tree.to_netcdf(partial, engine="h5netcdf")
        seal(partial)
