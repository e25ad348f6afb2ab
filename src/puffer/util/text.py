"""Words numbers, and other people's text, for a terminal or a log."""

import contextlib
import sys
from typing import TextIO


def count(number: float) -> str:
    """A count in three figures, such as 13.6M."""
    for unit, size in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return f"{number:.3g}"


def duration(seconds: float) -> str:
    """A time in its two largest units, such as 3m 07s."""
    whole = round(seconds)
    units = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))
    for (unit, size), (lesser, lesser_size) in zip(units, units[1:], strict=False):  # noqa: RUF007
        if whole >= size:
            return f"{whole // size}{unit} {whole % size // lesser_size:02}{lesser}"
    return f"{whole}s"


def figure(value: float | None) -> str:
    """A measurement in about four figures, or a dash for none."""
    if value is None:
        return "-"
    return f"{value:.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.4g}"


def printable(text: str) -> str:
    """`text` on one line, with each character that could steer a terminal spelled out."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def note(message: str) -> None:
    say(f"note: {printable(message)}")


def say(line: str) -> None:
    """Write a line to standard error. No work should end because that is closed or full."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(f"{line}\n", end="", file=sys.stderr, flush=True)  # in one piece, beside others'


def is_terminal(stream: TextIO | None) -> bool:
    """A daemon's standard streams may be None, or closed."""
    return stream is not None and not stream.closed and stream.isatty()
