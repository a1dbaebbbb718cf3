"""Opening a saved fit of any format."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesmeta.catalogue import all_families, family_named
from bayesmeta.data.files import read_table
from bayesmeta.design.draws import Draws
from bayesmeta.design.spec import Spec
from bayesmeta.errors import InputError
from bayesmeta.families.base import Family
from bayesmeta.fit import Fit
from bayesmeta.model import Model
from bayesmeta.options import options_of
from bayesmeta.posterior.additions import Additions, Variable
from bayesmeta.posterior.convergence import Convergence
from bayesmeta.posterior.sampled import Sampler
from bayesmeta.results.checksum import is_intact
from bayesmeta.results.datatree import stored_groups
from bayesmeta.results.storage import FORMAT, outside_class


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Its draws took continuous ratings as exact, and it stored the critical tests' default prior as if chosen."""
    options, known = dict(record["options"]), options_of(family_named(record["family"]))
    if "step" in known and "censored" in options:
        options["step"] = 0
    if "against" in known and options.get("effect_scale") == 0.4:
        options["effect_scale"] = None
    return record | {"options": options, "convergence": record["convergence"] | {"tails_checked": False}}


def _from_format_2(record: dict[str, Any]) -> dict[str, Any]:
    """Its sampler was nutpie, with these settings for each attempt, and it had no additions."""
    settings = (200, 0.82), (300, 0.94), (500, 0.99), (600, 0.998), (800, 0.9997)
    return record | {"sampler": ["nutpie", *settings[record["attempt"]]], "additions": [[], [], False]}


def _additions(posterior: xr.Dataset, variables: list[Any], statements: list[str], has_potential: bool) -> Additions:
    sample = posterior["coefficient"].shape[:2]
    values = np.concatenate(
        [np.zeros((*sample, 0)), *(posterior[name].values.reshape(*sample, -1) for name, _ in variables)], -1
    )
    return Additions(tuple(Variable(*each) for each in variables), tuple(statements), has_potential, values)


def _check_format_1(tree: xr.DataTree, fit: Fit) -> None:
    """It has no checksum. But no draw is exactly zero, and it holds its data and its group values twice."""
    again, draws = stored_groups(fit), [*vars(fit.draws).values(), fit.statistics["energy"], fit.statistics["logp"]]
    pairs = [
        (stored.values, again[group][name].values)
        for group in ("posterior", "observed_data")
        for name, stored in tree[group].data_vars.items()
        if stored.dtype.kind == "f"
    ]
    if not (all(values.all() for values in draws) and all(a.shape == b.shape and np.allclose(a, b) for a, b in pairs)):
        raise ValueError("it is damaged")


def _family(record: dict[str, Any]) -> type[Family]:
    kind = all_families().get(record["family"])
    if record.get("class") and (kind is None or outside_class(kind) != record["class"]):
        raise ValueError(f"its family is the class {record['class']}. Define or import that first")
    if kind and "class" in record and outside_class(kind) != record["class"]:
        raise ValueError(f"the class {kind.__name__} has taken the name of its family, {kind.name!r}. Rename that")
    return kind or family_named(record["family"])


def _restore(tree: xr.DataTree, record: dict[str, Any]) -> Fit:
    stored, posterior = tree["table"].to_dataset(), tree["posterior"].to_dataset()
    columns = {
        name: pd.Categorical.from_codes(stored[f"codes_{i}"].values, stored[f"labels_{i}"].values[:-1])
        for i, name in enumerate(record["columns"])
    }
    spec = Spec.from_options(_family(record), record["options"])
    table = read_table(pd.DataFrame(columns))
    # Format 1 listed every column of a second table, although only numbers are correlated.
    model = Model.restore(table, spec, tuple(filter(table.holds_numbers, record["covariates"])), tuple(record["notes"]))
    sample, shapes = posterior["coefficient"].shape[:2], Draws.shapes(model.design)
    arrays = {
        name: posterior[name].values if math.prod(shape) else np.zeros(sample + shape) for name, shape in shapes.items()
    }
    draws, found = Draws(**arrays), {name: values.shape[2:] for name, values in arrays.items()}
    built, saved = (
        [name.replace('"', "") for name in names] for names in (model.design.coords["term"], posterior["term"].values)
    )
    if found != shapes or built != saved:
        raise ValueError("its draws do not match its model")
    statistics = {
        "logp" if name == "lp" else str(name): values.values for name, values in tree["sample_stats"].data_vars.items()
    }
    run = Convergence(**record["convergence"]), record["seed"], record["attempt"], Sampler(*record["sampler"])
    return Fit(model, draws, statistics, *run, _additions(posterior, *record["additions"]), versions=record["versions"])


def load(path: str | Path) -> Fit:
    """Open a fit that `Fit.save` or the command line wrote."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    damaged = InputError(f"{path} is damaged: it has changed since it was saved. Use a copy, or fit the model again.")
    if (intact := is_intact(Path(path))) is False:
        raise damaged
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            tree = opened.load()
    except Exception:  # HDF5 has no one error for a damaged file.
        raise InputError(
            f"{path} is not a whole saved fit: it is cut short, damaged, or another kind of file."
        ) from None
    if "bayesmeta_format" not in tree.attrs:
        raise InputError(f"{path} is a netCDF file, but not a fit saved by bayesmeta.")
    if (found := tree.attrs["bayesmeta_format"]) > FORMAT:
        raise InputError(f"{path} has format {found}, and this release reads up to {FORMAT}. Upgrade bayesmeta.")
    if found != 1 and not intact:
        raise damaged
    try:
        record = json.loads(tree.attrs["bayesmeta"])
        for migrate in (_from_format_1, _from_format_2)[found - 1 :]:
            record = migrate(record)
        fit = _restore(tree, record)
        if found == 1:
            _check_format_1(tree, fit)
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(f"Cannot open the fit in {path}: {str(error).rstrip('.')}.") from None
    return fit
