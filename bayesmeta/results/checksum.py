"""A checksum at the end of a saved fit, where netCDF's readers pass over it. It is tested before anything is parsed."""

import hashlib
from pathlib import Path

_MARK = b"\nbayesmeta sha256 "
_LENGTH, _BLOCK = len(_MARK) + 64, 2**20


def _trailer(path: Path, size: int) -> bytes:
    """For the file's first so many bytes."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, _BLOCK):
            digest.update(file.read(min(_BLOCK, size - start)))
    return _MARK + digest.hexdigest().encode()


def seal(path: Path) -> None:
    trailer = _trailer(path, path.stat().st_size)
    with path.open("ab") as file:
        file.write(trailer)


def is_intact(path: Path) -> bool | None:
    """None if the file has no checksum."""
    size = max(path.stat().st_size - _LENGTH, 0)
    with path.open("rb") as file:
        file.seek(size)
        trailer = file.read()
    return trailer == _trailer(path, size) if trailer.startswith(_MARK) else None
