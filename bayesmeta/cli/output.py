"""The folder of results. Nothing in it changes until every new file is ready."""

import hashlib
import json
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmeta.cli.console import say
from bayesmeta.data.paths import data_files
from bayesmeta.errors import InputError, listed
from bayesmeta.paths import check_writable

if TYPE_CHECKING:
    from bayesmeta.fit import Fit

_RECORD = "result.json"
_MAIN_FILES = (_RECORD, "summary.csv", "participants.csv", "fit.nc", "report.html")


def _inert(text: Any) -> Any:
    """A spreadsheet takes a cell that starts with one of these signs for a formula, unless an apostrophe leads."""
    if (
        isinstance(text, str)
        and text.startswith(("=", "+", "-", "@", "\t", "\r"))
        and pd.isna(pd.to_numeric(text, "coerce"))
    ):
        return f"'{text}"
    return text


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """UTF-8, marked as such only if Excel would otherwise garble it."""
    table = table.rename(columns=_inert)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_inert)
    text = table.to_csv(index=False, lineterminator="\n")
    path.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig")


def as_json(value: Any) -> Any:
    """Plain data, with null for what is not a finite number."""
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def named_files(value: Any) -> Iterator[Path]:
    """The files that settings name, as themselves, by their folder or by a pattern."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from named_files(item)
    elif isinstance(value, str | Path) and str(value):
        with suppress(InputError, OSError, ValueError, RuntimeError):
            yield from (path for path in data_files(value) if path.is_file())


class OutputFolder:
    """Making one checks that it can be written, and creates nothing. No file among `inputs` is ever touched."""

    def __init__(self, path: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
        self.path, self.force, self._inputs = path, force, {source.resolve() for source in inputs}
        check_writable(path, "--out")
        held, earlier = [name for name in _MAIN_FILES if os.path.lexists(path / name)], self._earlier()
        if kept := [name for name in held if name not in earlier]:
            is_input = any((path / name).resolve() in self._inputs for name in kept)
            what = "this analysis reads" if is_input else "bayesmeta did not write, or that has been edited"
            raise InputError(f"{path} holds {listed(kept)}, which {what}. Give --out another folder.")
        if held and not force:
            raise InputError(
                f"{path} holds results already ({listed(held)}). Give --out another folder, or add --force."
            )

    def _earlier(self) -> list[str]:
        """The files that an earlier run wrote, that are as it left them, and that this run does not read."""
        try:
            record = json.loads((self.path / _RECORD).read_text(encoding="utf-8"))
            if "bayesmeta" not in record["versions"]:
                return []
            sums = record.get("sha256", {})
            paths = [self.path / Path(name).name for name in (*record["files"], _RECORD)]
            unread = [path for path in paths if path.is_file() and path.resolve() not in self._inputs]
            return [path.name for path in unread if path.name not in sums or sums[path.name] == _digest(path)]
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return []

    def write(
        self,
        tables: Mapping[str, pd.DataFrame],
        record: Mapping[str, Any],
        fit: "Fit | None" = None,
        pages: Mapping[str, bytes] | None = None,
    ) -> str:
        """Returns a sentence that says where the results are."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path, prefix=".partial-") as name:
                staging = Path(name)
                for stem, table in tables.items():
                    if len(table):
                        write_csv(table, staging / f"{stem}.csv")
                for file, content in (pages or {}).items():
                    (staging / file).write_bytes(content)
                if fit is not None:
                    fit.save(staging / "fit.nc")
                return self._move_in(staging, record)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None

    def _move_in(self, staging: Path, record: Mapping[str, Any]) -> str:
        sums = {path.name: _digest(path) for path in sorted(staging.iterdir())}
        text = json.dumps(as_json({**record, "files": list(sums), "sha256": sums}), indent=2, ensure_ascii=False)
        (staging / _RECORD).write_text(text + "\n", encoding="utf-8")
        files, target, earlier = [*sums, _RECORD], self.path, self._earlier() if self.force else []
        if taken := [file for file in files if file not in earlier and os.path.lexists(target / file)]:
            target, earlier = Path(tempfile.mkdtemp(dir=self.path, prefix="results-")), []
        for file in files:
            (staging / file).replace(target / file)
        for file in set(earlier) - set(files):
            (target / file).unlink()
        return f"Results are in {target}{f', because {self.path} has its own {listed(taken)}' * bool(taken)}."


def deliver(text: object, folder: OutputFolder | None, results: Callable[[], tuple[Any, ...]]) -> None:
    """Write the `results`, which are the arguments of `write`, and only then print. If the disk fails, still print."""
    place = ""
    try:
        place = f"\n\n{folder.write(*results())}" if folder else ""
    finally:
        say(f"{text}{place}")
