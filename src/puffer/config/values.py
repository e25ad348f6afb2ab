"""Reads a setting's value as people write it."""

import ast
import contextlib
import json
import math
import numbers
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import MAX_EMAX, Decimal, localcontext
from typing import Any

from puffer.errors import InvalidType, InvalidValue, suggestion

_NUMBER = re.compile(
    r"([+-]?(?:\d++(?:_\d++)*+\.?(?:\d++(?:_\d++)*+)?|\.\d++)(?:e[+-]?\d{1,3})?)\s?([kmb]?)",
    re.IGNORECASE | re.ASCII,
)
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_BOOLS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_LARGEST = 2**63 - 1


def canonical(name: str) -> str:
    return name.strip().lower().replace("-", "_")


@dataclass(frozen=True)
class Rule:
    """What a setting may be."""

    kind: type
    optional: bool = False
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()

    def read(self, value: Any, label: str) -> Any:
        """`value`, or what its text stands for, as `kind`. An error starts with `label`."""
        word = value.strip().lower() if isinstance(value, str) else None
        is_automatic = word == "auto" and self.kind in (int, float)  # a text may really be "auto"
        if self.optional and (value is None or word == "none" or is_automatic):
            return None
        if "true" in self.choices:  # a bool, or else one of some words
            word = word or str(value).lower()
            value = word = str((_BOOLS | {"1": True, "0": False}).get(word, word)).lower()
        if self.kind is str:
            if word is None:
                raise InvalidType(f"{label} must be a string, not {value!r}")
            if self.choices and word not in self.choices:
                raise InvalidValue(f"{label} cannot be {value!r}; {suggestion(word, self.choices)}")
            if re.search(r"[\ud800-\udfff]", value):  # how Python holds such bytes of a flag
                raise InvalidValue(f"{label} is not valid UTF-8: {value!r}")
            return word if self.choices else value.strip()
        if self.kind is tuple:
            return _keys(value, label) or None
        if self.kind is bool:
            found = (_BOOLS | {"1": True, "0": False}).get(word or str(value).lower())
            if found is None:
                raise InvalidValue(f"{label} must be true or false, not {value!r}")
            return found
        return self._within_range(_number(value, label, self.kind is int), label)

    def _within_range(self, number: Any, label: str) -> Any:
        if self.kind is int and number != int(number):
            raise InvalidValue(f"{label} must be a whole number, not {number}")
        high = _LARGEST if self.high is None and self.kind is int else self.high
        number = int(number) if self.kind is int else float(number)
        if (self.low is not None and number < self.low) or (high is not None and number > high):
            if self.high is None and self.low is not None and number < self.low:
                raise InvalidValue(f"{label} must be at least {self.low}, not {number}")
            raise InvalidValue(f"{label} must be from {self.low} to {high}, not {number}")
        return number


def _keys(value: Any, label: str) -> tuple[str, ...]:
    """Keys of an observation, sorted: from a list, or from a text with commas between them."""
    if isinstance(value, str):
        parts = value.strip().strip("[]()").split(",")
        value = [word for part in parts if (word := part.strip().strip("'\""))]
    if not isinstance(value, Iterable):
        raise InvalidType(f"{label} must be a key or a list of keys, not {value!r}")
    paths = (key if isinstance(key, tuple) else (key,) for key in value)
    return tuple(sorted({".".join(map(str, path)) for path in paths}))


def _number(value: Any, label: str, is_count: bool) -> Any:
    if isinstance(value, str):
        _refuse_comma(value, label)
        match = _NUMBER.fullmatch(value.strip())
        if match is None or (match[2] and not is_count):
            raise InvalidValue(f"{label} must be a number, not {value!r}")
        if is_count and re.fullmatch(r"[1-9]\d{0,2}\.000", match[0]):
            raise InvalidValue(f"{label} is {value!r}, which is ambiguous; leave out the point")
        with localcontext(Emax=MAX_EMAX):  # so that no number of digits overflows
            value = Decimal(match[1]) * _MULTIPLES[match[2].lower()]
        value = value if not value or value.adjusted() < 1000 else math.inf
    elif isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InvalidType(f"{label} must be a number, not {value!r}")
    if not abs(value) < 1e308:  # also true of a NaN
        raise InvalidValue(f"{label} must be a finite number, not {value}")
    return value


def _refuse_comma(text: str, label: str) -> None:
    if re.fullmatch(r"\s*+[+-]?[\d.]*+,[\d,.]++\S*+\s*+", text):
        raise InvalidValue(
            f"{label} is {text!r}, and a comma is ambiguous; write a fraction as 0.5, "
            "and thousands as 1000 or 1_000"
        )


def guess(text: str, label: str = "an env's parameter") -> Any:
    """The value of an env's own parameter, whose type we are not told.

    It may be a Python literal, so that '4' in quotes stays a string.
    """
    word = text.strip()
    if word.lower() in ("true", "false", "none"):
        return _BOOLS.get(word.lower())
    if re.fullmatch(r"\[[][0-9e.,+ -]*+", word):  # JSON reads a long list in far less memory
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(word)
    if word.startswith(("'", '"', "[", "(", "{")):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(word)
    if re.fullmatch(r"[+-]?inf", word):  # as in TOML
        return float(word)
    _refuse_comma(word, label)
    match = _NUMBER.fullmatch(word)
    if match is None or match[2]:
        return word
    if re.fullmatch(r"[+-]?[\d_]+", word):
        try:
            return int(word)
        except ValueError:
            raise InvalidValue(f"{label} has too many digits") from None
    return float(word) if math.isfinite(float(word)) else word
