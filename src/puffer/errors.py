"""Puffer's exceptions, and the helpers that word its messages."""

import difflib
import operator
from collections.abc import Iterable
from typing import Any


class UsageError(RuntimeError):
    """A call came out of order, such as `step` before `reset` or after `close`."""


class EnvError(RuntimeError):
    """An env raised, returned bad data, died or timed out."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or all of them."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lowercase, n=1)
    if close:
        return f"did you mean {by_lowercase[close[0]]}?"
    return f"choose from {', '.join(by_lowercase.values())}"


def checked_int(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    """`value` as an int from `low` to `high`. NumPy integers pass; bools and floats do not."""
    try:
        if isinstance(value, bool):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < low or (high is not None and number > high):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {allowed}, not {number}")
    return number
