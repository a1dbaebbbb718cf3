"""Bytes to text, and text to a console that may lack some of its letters."""

import sys
from typing import NamedTuple

from bayesmeta.errors import InputError

# What Excel, SPSS and Notepad write, by region. A longer list makes the detector guess worse.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "cp932", "big5hkscs", "cp949"),
)
_PLAIN = str.maketrans({"′": "'", "−": "-", "≤": "<=", "≥": ">=", "×": "x", "±": "+/-"})


class Text(NamedTuple):
    """`guess` names the encoding if it was detected and is no form of Unicode, so that it could be wrong."""

    text: str
    guess: str = ""


def decoded(data: bytes, owner: str, encoding: str | None = None) -> Text:
    import chardet

    name = encoding or chardet.detect(data, max_bytes=max(len(data), 1), include_encodings=_ENCODINGS)["encoding"]
    if name is None:
        raise InputError(f"{owner} is not plain text. Save it as UTF-8 text, or give its own extension.")
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"Cannot read {owner} as {name}: {error}. Set encoding (--encoding), or save it as UTF-8."
        ) from None
    return Text(text, "" if encoding or name.lower().startswith(("utf", "ascii")) else name)


def printable(text: str) -> str:
    """The text as the standard output can show it."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if encoding.lower().startswith("utf"):
        return text
    return text.translate(_PLAIN).encode(encoding, "backslashreplace").decode(encoding)
