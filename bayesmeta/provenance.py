"""The software that a result came from."""

import platform
from functools import cache
from importlib.metadata import version

from bayesmeta.version import __version__


@cache
def _versions() -> tuple[tuple[str, str], ...]:
    libraries = ((name, version(name)) for name in ("numba", "numpy", "pymc"))
    return (("bayesmeta", __version__), ("python", platform.python_version()), *libraries)


def installed_versions() -> dict[str, str]:
    return dict(_versions())
