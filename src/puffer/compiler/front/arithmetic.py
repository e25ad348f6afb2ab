"""Operators on numbers. Python or NumPy itself is asked what class each result has."""

import operator
import warnings
from typing import Any

import numpy as np

from puffer.compiler.front.cells import Cells
from puffer.compiler.front.values import Single, Value, c_type, constant
from puffer.compiler.model.types import Scalar

COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "and": "&", "or": "|", "xor": "^"}
_TOO_LARGE = "an int that does not fit 64 bits"
_MOST_FOLDED_BITS = 4096


def is_float(cls: type) -> bool:
    return issubclass(cls, float | np.floating)


def is_python(cls: type) -> bool:
    return cls in (bool, int, float)


def result_class(function: Any, *classes: type) -> type | None:
    try:
        with warnings.catch_warnings(action="error"):
            return type(function(*(cls(1) for cls in classes)))
    except (TypeError, DeprecationWarning):
        return None


def is_cheap(name: str, left: Any, right: Any) -> bool:
    """Whether an operator on constants gives something of a sane size."""
    if name in ("pow", "lshift") and type(left) is int and type(right) is int:
        return right * max(left.bit_length(), 1) <= _MOST_FOLDED_BITS
    if name == "mul" and any(isinstance(one, tuple | str | bytes) for one in (left, right)):
        return all(not isinstance(one, int | np.integer) or one <= 2**10 for one in (left, right))
    return True


def convert(cx: Cells, value: Single, cls: type, wraps: bool = False) -> Single:
    """A number as another class. An integer that does not fit traps, unless it `wraps`."""
    own = value.atom.cls
    if own is cls:
        return value
    if (
        value.is_constant
        and (is_float(cls) or abs(float(value.constant)) < 128)
        and not (issubclass(cls, np.unsignedinteger) and value.constant < 0)
    ):
        with np.errstate(all="ignore"):
            return constant(cls(value.constant))
    code = cx.payload(value)
    if (own in (bool, np.bool_) and not is_float(cls)) or (
        own in (int, np.int64) and cls in (int, np.int64)
    ):
        return Single(Scalar(cls), code) if value.code else constant(cls(value.constant))
    if cls in (bool, np.bool_):
        is_double = own in (float, np.float64)
        return cx.number(cls, "pc_is_nonzero({0})" if is_double else "{0} != 0", code)
    if is_float(cls):
        through = "(uint64_t)" if own is np.uint64 else "(double)" if own is int else ""
        return cx.number(cls, f"({c_type(Scalar(cls))}){through}{{0}}", code)
    limits = np.iinfo(np.int64 if cls is int else cls)
    if is_float(own):
        low, high = float(max(limits.min - 1, -(2**63))), float(min(limits.max + 1, 2**63))
        cx.need(
            cx.pure("int64_t", f"{{0}} > {low.hex()} && {{0}} < {high.hex()}", code), _no_fit(cls)
        )
        return cx.number(cls, "(int64_t){0}", code)
    if own not in (bool, np.bool_) and not np.can_cast(
        np.int64 if own is int else own, limits.dtype
    ):
        if wraps:
            return _wrapped(cx, cls, "{0}", code)
        least = 0 if own is np.uint64 else limits.min
        cx.need(
            cx.pure("int64_t", f"{{0}} >= {least} && {{0}} <= {min(limits.max, 2**63 - 1)}", code),
            _no_fit(cls),
        )
    return cx.number(cls, "{0}", code)


def binary(cx: Cells, name: str, left: Single, right: Single) -> Value:
    if name in COMPARISONS:
        return _compare(cx, name, left, right)
    cls = result_class(getattr(operator, f"__{name}__"), left.atom.cls, right.atom.cls)
    if cls is None:
        cx.fail(f"{left.atom!r} and {right.atom!r} have no such operator")
    if cls is int and name == "pow":
        is_whole = cx.pure("int64_t", "{0} >= 0", cx.payload(right))
        return cx.choose(
            bool(right.constant >= 0) if right.is_constant else is_whole,
            lambda: _on_ints(cx, name, cx.payload(left), cx.payload(right)),
            lambda: binary(cx, name, convert(cx, left, float), right),
        )
    if cls is float and name == "truediv" and float not in (left.atom.cls, right.atom.cls):
        _need_exact(cx, left)
        _need_exact(cx, right)
    first, second = (cx.payload(convert(cx, one, cls)) for one in (left, right))
    if is_float(cls):
        return _on_floats(cx, name, cls, first, second)
    if cls is int:
        return _on_ints(cx, name, first, second)
    return _on_fixed_ints(cx, name, cls, first, second)


def unary(cx: Cells, name: str, value: Single) -> Value:
    cls = result_class(getattr(operator, name), value.atom.cls)
    if cls is None:
        cx.fail(f"{value.atom!r} has no such operator")
    code = cx.payload(value)
    if name == "pos" or (name == "abs" and issubclass(cls, np.bool_ | np.unsignedinteger)):
        return cx.number(cls, "{0}", code)
    if is_float(cls):
        return cx.number(cls, "-{0}" if name == "neg" else "__builtin_fabs({0})", code)
    if name == "invert":
        return cx.number(cls, "!{0}", code) if cls is np.bool_ else _wrapped(cx, cls, "~{0}", code)
    if cls is int:
        cx.need(cx.pure("int64_t", "{0} != INT64_MIN", code), _TOO_LARGE, True)
    return _wrapped(cx, cls, "-{0}" if name == "neg" else "({0} < 0 ? -{0} : {0})", code)


def _no_fit(cls: type) -> str:
    return _TOO_LARGE if cls is int else f"a number that does not fit {cls.__name__}"


def _wrapped(cx: Cells, cls: type, template: str, *args: str) -> Single:
    """The C is built with -fwrapv."""
    if cls in (bool, np.bool_):
        return cx.number(cls, f"({template}) != 0", *args)
    return cx.number(cls, f"({np.dtype(cls).name}_t)({template})", *args)


def _need_exact(cx: Cells, whole: Single) -> None:
    """Python compares and divides ints exactly, which a double does up to 2**53."""
    if whole.atom.cls is int and not (whole.is_constant and abs(whole.constant) <= 2**53):
        is_small = cx.pure("int64_t", "(uint64_t){0} + (1ul << 53) <= 1ul << 54", cx.payload(whole))
        cx.need(is_small, "an int that is too large for a float", True)


def _compare(cx: Cells, name: str, left: Single, right: Single) -> Value:
    classes = left.atom.cls, right.atom.cls
    cls: Any = result_class(operator.lt, *classes)
    template = f"{{0}} {COMPARISONS[name]} {{1}}"
    if any(map(is_float, classes)):
        common: Any = result_class(operator.add, *classes)
        if cls is bool:
            _need_exact(cx, left)
            _need_exact(cx, right)
        left, right = convert(cx, left, common), convert(cx, right, common)
    elif np.uint64 in classes:
        wide = ["(__int128)(uint64_t)" if one is np.uint64 else "(__int128)" for one in classes]
        template = f"{wide[0]}{{0}} {COMPARISONS[name]} {wide[1]}{{1}}"
    return cx.number(cls, template, cx.payload(left), cx.payload(right))


def _on_floats(cx: Cells, name: str, cls: type, first: str, second: str) -> Value:
    if cls is float and name in ("truediv", "floordiv", "mod"):
        cx.need(cx.pure("int64_t", "{0} != 0", second), "division by zero")
    if name in _SYMBOLS:
        return cx.number(cls, f"{{0}} {_SYMBOLS[name]} {{1}}", first, second)
    result = cx.number(cls, f"pc_{name}_{c_type(Scalar(cls))}({{0}}, {{1}})", first, second)
    if cls is float and name == "pow":
        is_real = cx.pure("int64_t", "pc_python_gives({0}, {1}, {2})", result.code, first, second)
        cx.need(is_real, "a power that is no finite float")
    return result


def _on_ints(cx: Cells, name: str, first: str, second: str) -> Value:
    if name in ("and", "or", "xor"):
        return cx.number(int, f"{{0}} {_SYMBOLS[name]} {{1}}", first, second)
    if name in ("floordiv", "mod"):
        cx.need(cx.pure("int64_t", "{0} != 0", second), "division by zero")
    elif name in ("lshift", "rshift"):
        cx.need(cx.pure("int64_t", "{0} >= 0", second), "a negative shift")
    if name not in ("mod", "rshift"):
        cx.need(
            cx.pure("int64_t", f"pc_{name}_fits({{0}}, {{1}})", first, second), _TOO_LARGE, True
        )
    form = f"{{0}} {_SYMBOLS[name]} {{1}}" if name in _SYMBOLS else f"pc_{name}({{0}}, {{1}})"
    return cx.number(int, form, first, second)


def _on_fixed_ints(cx: Cells, name: str, cls: type, first: str, second: str) -> Value:
    if name in _SYMBOLS:
        return _wrapped(cx, cls, f"{{0}} {_SYMBOLS[name]} {{1}}", first, second)
    if cls is np.uint64 and name in ("floordiv", "mod"):
        cx.need(cx.pure("int64_t", "({0} | {1}) >= 0", first, second), _TOO_LARGE, True)
    if name in ("floordiv", "mod"):
        cx.need(cx.pure("int64_t", "{0} != 0", second), "division by zero")
    elif name == "pow":
        cx.need(cx.pure("int64_t", "{0} >= 0", second), "an integer to a negative power")
    else:
        bits = np.iinfo(cls).bits
        cx.need(
            cx.pure("int64_t", f"(uint64_t){{0}} < {bits}", second), "a shift past the width", True
        )
        if cls is np.uint64 and name == "rshift":
            return cx.number(cls, "(uint64_t){0} >> {1}", first, second)
    return _wrapped(cx, cls, f"pc_{name}({{0}}, {{1}})", first, second)
