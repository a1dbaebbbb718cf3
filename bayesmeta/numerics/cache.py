"""Compiled code on disk. Whatever is wrong with the cache, the code is compiled again and the run goes on.

numba's own cache raises on a damaged or full disk, and notices an edit only in the file that defines a function. Here
a function's file is named after a hash of all that its code depends on, and holds a checksum of its own contents.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from bayesmeta.errors import InputError
from bayesmeta.paths import replacing

_DIGEST_SIZE = hashlib.sha256().digest_size
# Compiled code calls only this folder and its own.
_PACKAGE = Path(__file__).parents[1]
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
VERSION = hashlib.sha256(_SOURCE + f"{numba.__version__} {sys.version}".encode()).hexdigest()[:16]
FOLDER = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir()) / "bayesmeta" / VERSION


class _Cache(NullCache):
    def __init__(self, function: Callable[..., Any], source: bytes) -> None:
        self._function, self._source = function, hashlib.sha256(source).hexdigest()

    @property
    def fingerprint(self) -> str:
        function, closure = self._function, [cell.cell_contents for cell in self._function.__closure__ or ()]
        place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        return hashlib.sha256(repr((self._source, place)).encode() + dumps(closure)).hexdigest()

    def _path(self, signature: Any, codegen: Any) -> Path:
        """The magic tuple holds the processor's name and features."""
        key = repr((self.fingerprint, str(signature), codegen.magic_tuple())).encode()
        return FOLDER / f"{hashlib.sha256(key).hexdigest()[:32]}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError):
            stored = self._path(signature, context.codegen()).read_bytes()
            if stored[:_DIGEST_SIZE] == hashlib.sha256(stored[_DIGEST_SIZE:]).digest():
                return CompileResult._rebuild(context, *pickle.loads(stored[_DIGEST_SIZE:]))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals or compiled.lifted:
            return
        payload = dumps(compiled._reduce())
        with suppress(OSError, InputError):
            FOLDER.mkdir(parents=True, exist_ok=True)
            with replacing(self._path(signature, compiled.codegen)) as partial:
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)


@cache
def _compiled_sources(folder: Path) -> bytes:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")) if folder.is_relative_to(_PACKAGE))
    return b"".join(source for source in sources if b"bayesmeta.numerics.jit" in source)


def cache_for(function: Callable[..., Any]) -> Any:
    """Ask for it when the function is defined, while its file is still the one that was run."""
    try:
        path = Path(function.__code__.co_filename)
        return _Cache(function, path.read_bytes() + _compiled_sources(path.parent))
    except OSError:
        return NullCache()
