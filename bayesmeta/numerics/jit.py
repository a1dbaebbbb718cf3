"""Compile with numba, once per machine."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import numba
from numba.core import event, sigutils
from numba.core.ccallback import CFunc

from bayesmeta.numerics.cache import cache_for

# Infinities and NaN keep their meaning; sums may be reordered, so that loops vectorise.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
# A call that is left in goes to one copy of a function when it is newly compiled, and to another when it comes from the
# cache. Their last digits can differ, and a seed would then give other draws.
_PART = _OPTIONS | {"forceinline": True, "no_cfunc_wrapper": True}


def jit(function: Callable[..., Any], **options: bool) -> Any:
    """Compile a function on its first call."""
    dispatcher = numba.njit(nogil=True, **_PART, **options)(function)
    dispatcher._cache = cache_for(function)
    return dispatcher


def lean(function: Callable[..., Any]) -> Any:
    """Like `jit`, without the cost of counting references. The function must not allocate, or return an array."""
    return jit(function, _nrt=False, no_cpython_wrapper=True)


def private(function: Callable[..., Any]) -> Any:
    """Compile a function as part of the one that calls it, and is cached with it."""
    return numba.njit(no_cpython_wrapper=True, **_PART)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Like `lean`, for a function that is too small to be worth a place in the cache."""
    return numba.njit(_nrt=False, **_PART)(function)


def inline_view(function: Callable[..., Any]) -> Any:
    """The same for a function that returns a `memory.view`."""
    return numba.njit(no_cpython_wrapper=True, _nrt=True, **_PART)(function)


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


def announced() -> AbstractContextManager[None]:
    """Within it, the first compilation says that it is one."""
    return event.install_listener("numba:run_pass", _ANNOUNCER)


def callback(signature: Any, function: Callable[..., Any], cache: Any = None) -> Any:
    """Compile a function now, to be called through its address."""
    compiled = CFunc(function, sigutils.normalize_signature(signature), locals={}, options=dict(_OPTIONS))
    compiled._cache = cache or cache_for(function)
    with announced():
        compiled.compile()
    return compiled
