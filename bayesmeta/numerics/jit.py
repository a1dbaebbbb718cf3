"""Compile with numba, once per machine."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event, sigutils
from numba.core.ccallback import CFunc

from bayesmeta.numerics.cache import cache_for

# Infinities and NaN keep their meaning; sums may be reordered, so that loops vectorise.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def jit(function: Callable[..., Any], **options: bool) -> Any:
    """Compile a function on its first call."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS, **options)(function)
    dispatcher._cache = cache_for(function)
    return dispatcher


def lean(function: Callable[..., Any]) -> Any:
    """Like `jit`, without the cost of counting references. The function must not allocate, or return an array."""
    return jit(function, _nrt=False, no_cpython_wrapper=True)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small function into its callers, so that their loops can vectorise."""
    return numba.njit(forceinline=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)(function)


class _Announcer(event.Listener):
    """Explains the wait, once, if something is not in the cache."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced:
            self.announced = True
            with suppress(OSError):
                print("Compiling. This is done once, and takes up to half a minute.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


_ANNOUNCER = _Announcer()


def callback(signature: Any, function: Callable[..., Any], cache: Any = None) -> Any:
    """Compile a function now, to be called through its address."""
    compiled = CFunc(function, sigutils.normalize_signature(signature), locals={}, options=dict(_OPTIONS))
    compiled._cache = cache or cache_for(function)
    with event.install_listener("numba:run_pass", _ANNOUNCER):
        compiled.compile()
    return compiled
