"""The limits past which a model is refused, so that no file can exhaust time or memory."""

from bayesmeta.errors import InputError

MAX_CHARACTERS = 1_000_000
MAX_DATA_CHARACTERS = 100_000_000
MAX_POWER = 100
MAX_FACTORS = 200
MAX_DIGITS = 300
MAX_PARAMETERS = 500
MAX_ORDERED = 50
MAX_BRANCHES = 10_000
MAX_STEPS = 500_000


class LimitError(InputError):
    """The model is past one of the limits."""


def require(amount: int, limit: int, what: str) -> None:
    """Refuse an amount of `what` that is past its limit."""
    if amount > limit:
        raise LimitError(f"Too many {what}: {amount:,} or more, and the limit is {limit:,}.")
