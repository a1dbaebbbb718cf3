"""From what a user points at to the files that it stands for."""

import glob
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bayesmeta.data.cells import natural_key
from bayesmeta.data.formats import SUFFIXES, kind_of
from bayesmeta.data.limits import MAX_PARTICIPANTS, check_limit
from bayesmeta.errors import InputError, listed


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Without hidden files, and the lock files that Office leaves."""
    kept = (path for path in paths if path.is_file() and not path.name.startswith((".", "~$")))
    return sorted(kept, key=lambda path: natural_key(str(path)))


def is_one_file(source: Any) -> bool:
    """Whether it is the name of one file, and no folder, pattern or list."""
    if not isinstance(source, str | os.PathLike):
        return False
    # These answer for a name that is too long, too.
    path = Path(source).expanduser()
    return not os.path.isdir(path) and (os.path.exists(path) or not set(str(path)) & set("*?["))  # noqa: PTH110, PTH112


def _expanded(path: Path) -> list[Path]:
    if is_one_file(path):
        return [path]
    if os.path.isdir(path):  # noqa: PTH112
        found = _in_order(child for child in path.iterdir() if kind_of(child) in SUFFIXES)
        if len(kinds := sorted({kind_of(child) for child in found})) != 1:
            problem = f"files of several kinds ({listed(kinds)})" if kinds else "no data files"
            raise InputError(f"The folder {path} holds {problem}. Give a pattern, such as '{path / '*.csv'}'.")
        return found
    if not (found := _in_order(map(Path, glob.iglob(str(path), recursive=True)))):  # noqa: PTH207
        raise InputError(f"There is no file {path}.")
    return found


def data_files(source: Any) -> list[Path]:
    """From a file, a folder, a pattern such as `data/*.csv`, or several of them."""
    items = list(source) if isinstance(source, Iterable) and not isinstance(source, str | bytes) else [source]
    if not items:
        raise InputError("The list of data files is empty.")
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(f"The data must be one or more paths, a data frame or a matrix, not {type(source).__name__}.")
    check_limit(len(items), MAX_PARTICIPANTS, "files", "The list")
    paths = [path for item in items for path in _expanded(Path(item).expanduser())]
    check_limit(len(paths), MAX_PARTICIPANTS, "files", "The list")
    if repeated := [path for path, count in Counter(path.resolve() for path in paths).items() if count > 1]:
        raise InputError(f"{listed(repeated)} is given more than once, which would count its trials twice.")
    return paths
