"""Find the text of models and restrictions: in a file, in the library, or given directly."""

from collections.abc import Sequence
from pathlib import Path

from bayesmeta.arithmetic import quoted
from bayesmeta.errors import InputError, listed
from bayesmeta.text import decoded
from bayesmeta.trees.limits import MAX_CHARACTERS, require
from bayesmeta.trees.restrictions import split_restrictions


def library() -> list[str]:
    """The names of the models that come with the package."""
    return sorted(path.stem for path in _library_folder().glob("*.eqn"))


def read_equations(source: str | Path) -> str:
    """The text of a model, from a library name, a file, or the text itself (a string of several lines)."""
    if isinstance(source, str):
        if "\n" in source or "\r" in source:
            return source
        if source in library():
            source = _library_folder() / f"{source}.eqn"
    return read_text(source, f"Give a model file, its text, or a library name: {listed(library(), 40)}.")


def read_restrictions(source: str | Path | Sequence[str | Path]) -> tuple[str, ...]:
    """Single restrictions, from text, a file, or a list of either. A string without =, < or > names a file."""
    restrictions: list[str] = []
    for item in [source] if isinstance(source, str | Path) else source:
        if isinstance(item, Path) or (split_restrictions(item) and not set(item) & set("=<>\n")):
            item = read_text(item, "Give a file of restrictions, or restrictions such as a=b, a=.5 or a<b.")
        restrictions += split_restrictions(item)
    return tuple(restrictions)


def read_text(path: str | Path, remedy: str, limit: int = MAX_CHARACTERS, encoding: str | None = None) -> str:
    """A file's text. No more than `limit` bytes are read before it is refused."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot read {quoted(str(path), 200)}: {reason}. {remedy}") from None
    require(len(data), limit, f"characters in {path}")
    return "\n".join(decoded(data, str(path), encoding).text.splitlines()) + "\n"


def _library_folder() -> Path:
    """Inside the package in a wheel, and at the top of a checkout."""
    here = Path(__file__).parent
    return here / "models" if (here / "models").is_dir() else here.parents[1] / "models"
