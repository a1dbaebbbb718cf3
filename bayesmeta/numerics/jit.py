"""Compile with numba, once per machine.

numba notices an edit only in the file that defines a function, not in the functions that it calls. The
cache folder is therefore named after a hash of this package, which holds everything called across files.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
CACHE = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir()) / "bayesmeta"
CACHE /= hashlib.sha256(_SOURCE).hexdigest()[:16]

# Infinities and NaN keep their meaning; sums may be reordered, so that loops vectorise.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


@contextmanager
def _own_cache() -> Iterator[None]:
    with global_compiler_lock:
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
        try:
            yield
        finally:
            numba.config.CACHE_DIR = theirs


def _has_file(function: Callable[..., Any]) -> bool:
    return Path(function.__code__.co_filename).is_file()


def jit(function: Callable[..., Any], **options: bool) -> Any:
    """Compile a function on its first call."""
    with _own_cache():
        return numba.njit(cache=_has_file(function), nogil=True, no_cfunc_wrapper=True, **_OPTIONS, **options)(function)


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
            print("Compiling. This is done once, and takes up to half a minute.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


_ANNOUNCER = _Announcer()


def callback(signature: Any, function: Callable[..., Any]) -> Any:
    """Compile a function now, to be called through its address."""
    with _own_cache(), event.install_listener("numba:run_pass", _ANNOUNCER):
        return numba.cfunc(signature, cache=_has_file(function), **_OPTIONS)(function)
