"""Writing to disk, so that a failure comes early and leaves nothing half done."""

import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayesmeta.errors import InputError


def check_writable(folder: Path, option: str) -> None:
    """Refuse a folder that cannot be written to, or made. Nothing is created."""
    try:
        tempfile.TemporaryFile(
            dir=next(parent for parent in (folder, *folder.absolute().parents) if parent.exists())
        ).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Give {option} another folder.") from None


def check_replaceable(path: Path, signature: bytes, kind: str) -> None:
    """Refuse to write over anything but an empty file, or one of this kind that bayesmeta wrote."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            is_ours = content[: len(signature)] == signature and content.find(b"bayesmeta") >= 0
    except (OSError, ValueError):
        return
    if not is_ours:
        raise InputError(
            f"{path} exists, and is no {kind} that bayesmeta wrote. Give another name, or delete it first."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()
