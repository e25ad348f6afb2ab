"""Strings. Python itself works out any method of one that has only a few possible values."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro, methods_of, reads_lists, static
from puffer.compiler.front.values import Single, Value, constant
from puffer.compiler.library.intrinsics import (
    FLOATS,
    WHOLES,
    assume,
    c,
    convert,
    has_own,
    is_constant,
    need,
    place_of,
    pure,
    unsupported,
    upto,
)
from puffer.compiler.library.tuples import span_of
from puffer.compiler.model.kinds import Kind
from puffer.compiler.model.types import Text


@macro
def as_text(cx: Interpreter, text: Single, cls: Value) -> Value:
    """The same characters, as a str, a bytes or NumPy's kind of either."""
    if text.atom.kind is Kind.STR_ENUM:
        return constant(cls.constant(str.__str__(text.constant)))
    if not isinstance(text.atom, Text):
        cx.unsupported(f"this use of a {text.atom!r}")
    options = text.atom.options and tuple(map(cls.constant, text.atom.options))
    return Single(Text(cls.constant, options), text.code)


def _made(template: Any, *args: Any) -> Any:
    return c(str, template, *args, reason="a new string that is long or not ASCII, or one too many")


@static
def _printf_form(spec: str, is_float: bool) -> str | None:
    match = re.fullmatch(r"(\+?0?\d{0,2})(\.\d{1,2}f|d?)", spec)
    if not match or is_float != match[2].endswith("f"):
        return None
    return f"%{match[1]}{match[2] if is_float else 'lld'}"


@implements(format, folds=True)
def format_(value: Any, spec: Any = "") -> Any:
    assume(is_constant(spec) and not has_own(value, "__format__"), "this format")
    if spec == "" and not isinstance(value, FLOATS):
        return str(value)
    is_float = spec.endswith("f")
    form = _printf_form(spec, is_float)
    if form is None or not isinstance(value, (FLOATS, WHOLES) if is_float else WHOLES):
        unsupported("this format for a", value)
    assume(value == value, "formatting a NaN")
    return _made(
        "pc_printed(t, {site}, {0}, {1})", form, convert(value, float if is_float else int)
    )


@implements(str, folds=True)
def str_(value: Any = "") -> Any:
    if has_own(value, "__str__"):
        return value.__str__()
    if isinstance(value, bool | np.bool_):
        return "True" if value else "False"
    if is_constant(value) and not has_own(value, "__repr__"):
        return _str_of(value)
    if isinstance(value, str):
        return as_text(value, str)
    return (
        format(value, "d") if isinstance(value, WHOLES) else unsupported("making text of a", value)
    )


@static
def _str_of(value: Any) -> str:
    return str(value)


@implements(bytes, folds=True)
def bytes_(value: Any) -> Any:
    return as_text(value, bytes) if isinstance(value, bytes) else unsupported("bytes of a", value)


@implements(ord, folds=True)
def ord_(letter: Any) -> Any:
    need(len(letter) == 1, "it is not one character")
    return pure(int, "(unsigned char)PC_TEXT({0})->data[0]", _ascii(letter))


@implements(chr, folds=True)
def chr_(code: Any) -> Any:
    assume(isinstance(code, WHOLES) and 0 <= code < 128, "a character that is not ASCII")
    return _made("pc_intern(t, {site}, &(char){{{0}}}, 1)", code)


implements(repr, ascii, bin, hex, folds=True)(None)


def _ascii(text: Any) -> Any:
    is_ascii = pure(bool, "PC_TEXT({0})->bytes == PC_TEXT({0})->length", text)
    assume(is_ascii, "a string that is not ASCII")
    return text


def _is_like(text: Any, other: Any) -> Any:
    return isinstance(other, str if isinstance(text, str) else bytes)


def _comparison(template: str) -> Any:
    def compare(self: Any, other: Any) -> Any:
        if not _is_like(self, other):
            return NotImplemented
        return pure(bool, template, self, as_text(other, str if isinstance(other, str) else bytes))

    return compare


@macro
def _folded(cx: Interpreter, text: Single, name: Value) -> Any:
    return cx.fold(getattr(text.atom.cls, name.constant), [text], {})


def _recasing(name: str, first: str) -> Any:
    def recased(self: Any) -> Any:
        if (known := _folded(self, name)) is not None:
            return known
        assume(isinstance(self, str), "this method of bytes")
        return _made("pc_recased(t, {site}, {0}, {1})", self, ord(first))

    return recased


@methods_of(str, np.str_, bytes, np.bytes_)
class TextMethods:
    __eq__, __ne__ = _comparison("{0} == {1}"), _comparison("{0} != {1}")
    __lt__, __le__, __gt__, __ge__ = (
        _comparison(f"pc_text_order({{0}}, {{1}}) {symbol} 0") for symbol in ("<", "<=", ">", ">=")
    )

    lower, upper = _recasing("lower", "A"), _recasing("upper", "a")

    def __len__(self: Any) -> Any:
        return pure(int, "PC_TEXT({0})->length", self)

    def __getitem__(self: Any, index: Any) -> Any:
        if is_constant(self) and is_constant(index):
            return _on_constants(self, "__getitem__", index)
        if not isinstance(index, slice):
            place = place_of(index, len(self))
            code = pure(int, "(unsigned char)PC_TEXT({0})->data[{1}]", _ascii(self), place)
            return chr(code) if isinstance(self, str) else code
        start, step, count = span_of(index, len(self))
        assume(step == 1 and isinstance(self, str), "this slice of a string")
        template = "pc_intern(t, {site}, PC_TEXT({0})->data + {1}, {2})"
        return _made(template, _ascii(self), start, count)

    def __iter__(self: Any) -> Iterator[Any]:
        for i in upto(len(self)):
            yield self[i]

    def __contains__(self: Any, part: Any) -> Any:
        assume(_is_like(self, part), "searching a string for this")
        size = pure(int, "PC_TEXT({0})->bytes", self)
        return any(
            pure(bool, "pc_text_has_at({0}, {1}, {2})", self, part, i) for i in upto(size + 1)
        )

    def __add__(self: Any, other: Any) -> Any:
        assume(isinstance(self, str) and isinstance(other, str), "adding this to a string")
        return _made("pc_concatenate(t, {site}, {0}, {1})", self, as_text(other, str))

    def startswith(self: Any, part: Any) -> Any:
        if is_constant((self, part)):
            return _on_constants(self, "startswith", part)
        assume(_is_like(self, part), "this argument of startswith")
        return pure(bool, "pc_text_has_at({0}, {1}, 0)", self, part)

    def endswith(self: Any, part: Any) -> Any:
        if is_constant((self, part)):
            return _on_constants(self, "endswith", part)
        assume(_is_like(self, part), "this argument of endswith")
        return pure(
            bool, "pc_text_has_at({0}, {1}, PC_TEXT({0})->bytes - PC_TEXT({1})->bytes)", self, part
        )

    def decode(self: Any, encoding: Any = "utf-8") -> Any:
        need(isinstance(self, bytes), "a str has no decode")
        assume(encoding in ("utf-8", "ascii"), "this encoding")
        return _made("pc_intern(t, {site}, PC_TEXT({0})->data, PC_TEXT({0})->bytes)", self)

    @reads_lists(1)
    def join(self: Any, parts: Any) -> Any:
        text, gap = "", ""
        for part in parts:
            text, gap = text + gap + part, self
        return text


@static
def _on_constants(text: Any, method: str, argument: Any) -> Any:
    return getattr(text, method)(argument)
