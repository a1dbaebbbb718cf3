"""The folder of results. Nothing in it changes until every new file is ready."""

import json
import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError, listed
from bayesmeta.paths import check_writable

if TYPE_CHECKING:
    from bayesmeta.results.fit import Fit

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


class OutputFolder:
    """Making one checks that it can be written, and creates nothing."""

    def __init__(self, path: Path, force: bool) -> None:
        self.path, self.force = path, force
        check_writable(path, "--out")
        if not force and (held := [name for name in _MAIN_FILES if (path / name).exists()]):
            raise InputError(
                f"{path} holds results already ({listed(held)}). Give --out another folder, or add --force."
            )

    def _earlier(self) -> list[str]:
        """The files of the run that is being replaced."""
        try:
            names = json.loads((self.path / _RECORD).read_text(encoding="utf-8"))["files"]
            return [name for name in names if name == Path(name).name and (self.path / name).is_file()]
        except (OSError, ValueError, KeyError, TypeError):
            return []

    def write(
        self,
        tables: Mapping[str, pd.DataFrame],
        record: Mapping[str, Any],
        fit: "Fit | None" = None,
        pages: Mapping[str, str] | None = None,
    ) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path, prefix=".partial-") as name:
                staging = Path(name)
                for stem, table in tables.items():
                    if len(table):
                        write_csv(table, staging / f"{stem}.csv")
                for file, text in (pages or {}).items():
                    (staging / file).write_text(text, encoding="utf-8")
                if fit is not None:
                    fit.save(staging / "fit.nc")
                self._move_in(staging, record)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None

    def _move_in(self, staging: Path, record: Mapping[str, Any]) -> None:
        files = sorted(path.name for path in staging.iterdir())
        text = json.dumps(as_json({**record, "files": files}), indent=2, ensure_ascii=False)
        (staging / _RECORD).write_text(text + "\n", encoding="utf-8")
        target, earlier = self.path, self._earlier() if self.force else []
        if not self.force and any((target / file).exists() for file in (*files, _RECORD)):
            target = Path(tempfile.mkdtemp(dir=self.path, prefix="results-"))
        for file in (*files, _RECORD):
            (staging / file).replace(target / file)
        for file in set(earlier) - {*files, _RECORD}:
            (target / file).unlink()
        reason = "" if target == self.path else f", because {self.path} has files with some of their names"
        print(f"\nResults are in {target}{reason}.")
