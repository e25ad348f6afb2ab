"""Puffer's exceptions, and the helpers that word its messages."""

import difflib
import operator
from collections.abc import Iterable
from typing import Any, Literal

Phase = Literal["build", "spaces", "reset", "step", "call", "get_attr", "set_attr", "render"]
Kind = Literal["raised", "bad_data", "died", "timed_out", "plays_differently"]


class UserError(Exception):
    """A check refused the user's input. The command reports it without a traceback."""


class InvalidValue(UserError, ValueError):
    pass


class InvalidType(UserError, TypeError):
    pass


class UsageError(RuntimeError):
    """A call came out of order, such as `step` before `reset` or after `close`."""


class EnvError(RuntimeError):
    """An env raised, returned bad data, died or timed out.

    `env` is its index in the batch, `phase` is what it was asked to do, and `kind` is how it
    failed. Each is None where it is not known. A pickle keeps all three.
    """

    def __init__(
        self,
        *args: object,
        env: int | None = None,
        phase: Phase | None = None,
        kind: Kind | None = None,
    ) -> None:
        super().__init__(*args)
        self.env, self.phase, self.kind = env, phase, kind


class UnknownParameter(UserError, EnvError):
    """A Python env's creator was given a keyword that it does not take."""


class CompileError(UserError):
    """An env cannot be compiled.

    `sites` holds the lines that stand in the way, if any. Each has a `file`, a `line`, its `text`
    and a `reason`. A pickle keeps them.
    """

    def __init__(self, message: str, sites: Iterable[Any] = ()) -> None:
        super().__init__(message)
        self.sites = list(sites)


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
        raise InvalidType(f"{name} must be an integer, not {value!r}") from None
    if number < low or (high is not None and number > high):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise InvalidValue(f"{name} must be {allowed}, not {number}")
    return number
