"""Turns numbers, nested sequences and tables into arrays."""

from typing import Any

import numpy as np

from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import (
    macro,
    static,
)
from puffer.compiler.front.values import Single
from puffer.compiler.library.arrays.core import (
    copy_into,
    cursor,
    get,
    indices,
    new_array,
    new_like,
    put,
)
from puffer.compiler.library.intrinsics import (
    assume,
    is_array,
    is_number,
    is_sequence,
    need,
    places,
    special,
    unsupported,
)
from puffer.compiler.model.kinds import Kind


@static
def dtype_for(cls: type) -> np.dtype:
    return np.dtype(np.int64 if issubclass(cls, int) and cls is not bool else cls)


@static
def promoted(first: Any, second: Any) -> Any:
    """None stands for no dtype at all."""
    return second if first is None else first if second is None else np.promote_types(first, second)


@static
def _or_float(dtype: Any) -> Any:
    return np.dtype(float) if dtype is None else dtype


def _unwrapped(value: Any, dtype: Any = None) -> Any:
    """What a pandas object holds."""
    method = special(value, "__array__")
    return unsupported("an array of a", value) if method is None else method(value, dtype)


def _nested_dtype(value: Any) -> Any:
    if is_number(value):
        return dtype_for(type(value))
    if not is_sequence(value):
        return (value if is_array(value) else _unwrapped(value)).dtype
    found = None
    for i in places(value):
        found = promoted(found, _nested_dtype(value[i]))
    return found


def _nested_shape(value: Any) -> Any:
    if is_number(value):
        return ()
    if not is_sequence(value):
        return (value if is_array(value) else _unwrapped(value)).shape
    if _holds_numbers(value):
        return (len(value),)
    return (len(value), *_nested_shape(value[0])) if len(value) else (0,)


@macro
def _holds_numbers(cx: Interpreter, items: Single) -> bool:
    if items.atom.cls is range or not hasattr(items.atom, "node"):
        return items.atom.cls is range
    return all(Kind.INT_ENUM <= atom.kind < Kind.STR for atom in items.atom.node.rest.type)


def _fill(goal: Any, shape: Any, head: Any, value: Any) -> None:
    if is_number(value):
        need(len(head) == len(shape), "the shape is ragged")
        put(goal, head, value, False)
    elif is_sequence(value):
        need(len(head) < len(shape) and len(value) == shape[len(head)], "the shape is ragged")
        for i in places(value):
            _fill(goal, shape, (*head, i), value[i])
    else:
        value = value if is_array(value) else _unwrapped(value)
        need(value.shape == shape[len(head) :], "the shape is ragged")
        origin = cursor(value, False)
        for index in indices(value.shape):
            put(goal, (*head, *index), get(origin, index))


def _built(value: Any, dtype: Any, shape: Any) -> Any:
    made = new_array(dtype, shape)
    _fill(cursor(made, False), shape, (), value)
    return made


def as_array(value: Any, dtype: Any = None, copies: Any = False, takes_tables: Any = False) -> Any:
    """Most of NumPy's functions hand a pandas object back to pandas, whose rules differ."""
    if is_array(value):
        own = value.dtype if dtype is None else np.dtype(dtype)
        if own == value.dtype and not copies:
            return value
        assume(own == value.dtype or value.dtype.kind not in "US", "converting strings")
        return copy_into(new_like(own, value.shape, value), value)
    if not (is_number(value) or is_sequence(value)):
        assume(
            takes_tables or special(value, "__array__") is None,
            "this use of a pandas object; take its .values",
        )
        return as_array(_unwrapped(value, dtype), dtype, copies)
    own = _or_float(_nested_dtype(value)) if dtype is None else np.dtype(dtype)
    return _built(value, own, _nested_shape(value))


def as_operand(value: Any) -> Any:
    """A number or a string as it is, and anything else as an array."""
    if is_number(value):
        return (
            value
            if isinstance(value, np.generic) or type(value) in (bool, int, float)
            else np.int64(int(value))
        )
    return value if isinstance(value, str | bytes) else as_array(value)
