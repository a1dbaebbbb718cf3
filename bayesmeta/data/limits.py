"""The largest inputs that bayesmeta takes. Each lies above any real study."""

from bayesmeta.errors import InputError

MAX_FILE_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_PARTICIPANTS = 100_000
MAX_CELLS = 256
MAX_TRAITS = 128
MAX_LEVELS = 50
MAX_CONDITION_LENGTH = 10_000
MAX_CONDITION_DEPTH = 20


def check_limit(count: int, limit: int, things: str, owner: str) -> None:
    """Refuse `owner` if its `count` of `things` is past the limit."""
    if count > limit:
        raise InputError(f"{owner} has more than {limit:,} {things}, the most that bayesmeta takes.")


def check_shape(rows: int, columns: int, owner: str) -> None:
    """Refuse a table with too many rows or columns."""
    check_limit(rows, MAX_ROWS, "rows", owner)
    check_limit(columns, MAX_COLUMNS, "columns", owner)
