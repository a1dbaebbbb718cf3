"""Options as dataclass fields, so that Python, the command line, TOML files and saved fits share one list."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np

from bayesmeta.errors import InputError, listed

Kind = Literal["column", "text", "flag", "integer", "number", "pair", "names", "texts", "mapping"]


def option(default: Any, kind: Kind, help: str) -> Any:
    """A field that users set. `kind` says how it is typed on the command line, and `column` marks a column's name."""
    return dataclasses.field(default_factory=lambda: frozen(default), metadata={"kind": kind, "help": help})


def options_of(record: Any) -> dict[str, dataclasses.Field[Any]]:
    """The options of a dataclass, by name."""
    return {field.name: field for field in dataclasses.fields(record) if "kind" in field.metadata}


def default_of(field: dataclasses.Field[Any]) -> Any:
    assert callable(field.default_factory)
    return field.default_factory()


class FrozenMapping(Mapping[str, Any]):
    """A mapping that cannot be changed, and unlike the standard library's can be sent to another process."""

    def __init__(self, items: Mapping[Any, Any]) -> None:
        self._items = {str(key): frozen(item) for key, item in items.items()}

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


def frozen(value: Any) -> Any:
    """A read-only copy of plain data."""
    if isinstance(value, Mapping):
        return FrozenMapping(value)
    if isinstance(value, np.ndarray | np.generic):
        return frozen(value.tolist())
    return tuple(frozen(item) for item in value) if isinstance(value, list | tuple | range) else value


def plain(value: Any) -> Any:
    """The inverse of `frozen`, for JSON."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple) else value


def normalise(record: Any) -> None:
    """Freeze a record's options, let one name stand for a list of one, and refuse values of the wrong kind."""
    for name, field in options_of(record).items():
        value, kind = frozen(getattr(record, name)), field.metadata["kind"]
        if kind in ("names", "texts"):
            value = () if value is None else value if isinstance(value, tuple) else (value,)
        elif kind == "mapping" and value is None:
            value = frozen({})
        expected: Any = {"flag": bool, "integer": int, "number": int | float, "mapping": Mapping, "column": str}
        if value is not None and not isinstance(value, expected.get(kind, object)):
            raise InputError(f"{name} cannot be {value!r}. It is {field.metadata['help']}.")
        object.__setattr__(record, name, value)


def several(names: str | Sequence[str]) -> Sequence[str]:
    """One name stands for a list of one."""
    return [names] if isinstance(names, str) else names


def check_names(given: Iterable[str], valid: Iterable[str], what: str, where: str) -> None:
    """Refuse names that are not valid, listing those that are."""
    valid = list(valid)
    if unknown := [name for name in given if name not in valid]:
        raise InputError(f"{where}: there is no {what} {listed(map(repr, unknown))}. Choose from {listed(valid, 60)}.")


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def check_size(name: str, value: Any, example: float) -> None:
    """Refuse anything but a finite number above zero."""
    if not (isinstance(value, int | float) and 0 < value < np.inf):
        raise InputError(f"{name} is a number above 0, such as {example:g}; not {value!r}.")


def check_expected_difference(size: float | None) -> None:
    if size is not None:
        check_size("expected_difference", size, 0.3)
