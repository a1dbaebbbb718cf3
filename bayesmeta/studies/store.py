"""Finished replicates on disk, as JSON, under a hash of everything that they depend on."""

import hashlib
import json
import linecache
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.families.base import Family
from bayesmeta.model import Model
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.paths import check_writable, replacing
from bayesmeta.provenance import installed_versions


@cache
def _package_source() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _described(value: Any) -> Any:
    """What identifies a value that JSON cannot hold."""
    if isinstance(value, type):
        kernel = getattr(value, "kernel", None)
        return [
            value.__qualname__,
            isinstance(kernel, Kernel) and linecache.getlines(kernel.written.__code__.co_filename),
        ]
    if isinstance(value, Model):
        data = value.data
        return [value.spec, data.units, data.person, data.observations, data.tally]
    if is_dataclass(value):
        priors = [parameter.prior for parameter in value.parameters] if isinstance(value, Family) else None
        return [type(value), priors, *(getattr(value, field.name) for field in fields(value))]
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return list(value.items())
    raise InputError(f"A study that is stored takes plain data as options, not {value!r}.")


def fingerprint(*parts: Any) -> str:
    """A hash of these records, this package's source and the libraries' versions."""
    text = json.dumps([parts, _package_source(), installed_versions()], default=_described)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def make_folder(path: Path) -> Path:
    check_writable(path, "store")
    path.mkdir(parents=True, exist_ok=True)
    return path


def read_record(path: Path) -> dict[str, Any] | None:
    """None if there is no whole record, so that the replicate runs again."""
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return None


def write_record(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
