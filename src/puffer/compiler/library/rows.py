"""Reads an action from a row and writes results to it, as emulation's copy plans do.

Whatever those would refuse or warn of is left to them.
"""

import math
from typing import Any

import numpy as np

from puffer.compiler.front.registry import implements, static, unsplit
from puffer.compiler.library.arrays.converting import as_array
from puffer.compiler.library.arrays.core import (
    address_of,
    cursor,
    elements,
    get,
    indices,
    is_dense,
    new_array,
    offset_of,
    peek,
    poke,
)
from puffer.compiler.library.intrinsics import (
    FLOATS,
    assume,
    c,
    cell,
    convert,
    is_array,
    is_number,
    is_sequence,
    need,
    pure,
    upto,
)
from puffer.emulation._loop import as_reward

BAD = "it returns something that does not fit"
_BYTE = np.dtype(np.uint8)


def has_any(info: Any) -> Any:
    assume(info is None or type(info) is dict, "an info that is not a plain dict")
    return info is not None and len(info) > 0


def keep(infos: Any, info: Any, is_final: Any) -> None:
    """Copy an info to the pc_infos at an address."""
    reason = "an info that holds an object, or is nested too deeply"
    place = "*({2} ? &((pc_infos *){0})->final_info : &((pc_infos *){0})->info)"
    template = place + " = PC_ROW(t)->keep(t, {site}, {1})"
    c(None, template, infos, cell(info), is_final, reason=reason)


def _lone(value: Any) -> Any:
    if is_number(value):
        return value
    need(is_array(value) or is_sequence(value), BAD)
    return as_array(value).item()


@implements(as_reward)
def reward_of(value: Any) -> Any:
    reward = float(_lone(value))
    need(not abs(reward) > 3.4028234e38 or math.isinf(reward), BAD)
    return reward


def flag_of(value: Any) -> Any:
    if value is None:
        return False
    need(_lone(value) == _lone(value), BAD)
    return bool(_lone(value))


def _choice(part: Any, i: Any, index: Any) -> Any:
    own = np.int64(index)
    if part.counts and own >= part.counts[i]:
        own = np.int64(0)
    return own + part.lows[i if len(part.lows) > 1 else 0]


def read_action(part: Any, row: Any, row_dtype: Any) -> Any:
    if part.kind == "dict":
        named = {}
        for own in part.parts:
            named[own.key] = read_action(own, row, row_dtype)
        return named
    if part.kind == "tuple":
        listed: Any = ()
        for own in part.parts:
            listed = (*listed, read_action(own, row, row_dtype))
        return listed
    row = pure(int, "{0} + {1}", row, part.offset)
    if part.kind == "index":
        return convert(_choice(part, 0, peek(row_dtype, row, 0)), part.dtype.type, True)
    made = new_array(part.dtype, part.shape)
    for i in upto(made.size):
        value = peek(row_dtype, row, i * row_dtype.itemsize)
        if part.kind == "indices":
            value = _choice(part, i, value)
        poke(
            part.dtype,
            address_of(made),
            i * part.dtype.itemsize,
            convert(value, part.dtype.type, True),
        )
    return made


@unsplit
def observe(part: Any, row: Any, value: Any) -> None:
    _observe_encoded(part, row, value if part.encode is None else part.encode(value))


def _observe_encoded(part: Any, row: Any, value: Any) -> None:
    if part.kind == "dict":
        assume(isinstance(value, dict), "an observation that is not a dict")
        expected = len(part.parts)
        for own in part.parts:
            need(own.key in value, BAD)
            observe(own, row, value[own.key])
        for key in part.dropped:
            expected += key in value
        need(len(value) == expected, BAD)
    elif part.kind == "tuple":
        need(is_array(value) or type(value) in (tuple, list) or isinstance(value, tuple), BAD)
        need(len(value) == len(part.parts) + len(part.dropped), BAD)
        for own in part.parts:
            observe(own, row, value[own.key])
    elif part.kind == "text":
        need(isinstance(value, str), BAD)
        template = "pc_pad_text((char *){0}, {1}, {2})"
        need(c(bool, template, row + part.offset, part.shape[0], value), BAD)
    elif is_number(value):
        need(part.shape in ((), (1,)), BAD)
        poke(part.dtype, row, part.offset, _exactly(value, part.dtype, False))
    else:
        _observe_array(part, row + part.offset, np.asarray(value), is_array(value))


@static
def _strides(shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, ...]:
    return np.empty(shape, dtype).strides


def _observe_array(part: Any, row: Any, array: Any, was_array: Any) -> None:
    need(array.shape == part.shape or (array.shape in ((), (1,)) and part.shape in ((), (1,))), BAD)
    if part.room:
        source = cursor(array, False)
        for index in indices(array.shape):
            value = _exactly(get(source, index), part.dtype, not was_array)
            poke(part.dtype, row, offset_of(index, _strides(part.room, part.dtype)), value)
        return
    if array.dtype == part.dtype and is_dense(array):
        size = math.prod(part.shape) * part.dtype.itemsize
        c(None, "pc_copy({0}, {1}, {2})", row, address_of(array), size)
        return
    for value in elements(array):
        poke(part.dtype, row, 0, _exactly(value, part.dtype, not was_array))
        row = pure(int, "{0} + {1}", row, part.dtype.itemsize)


def _exactly(value: Any, dtype: Any, may_be_rounded: Any) -> Any:
    """Floats may round, but nothing is cut or wrapped."""
    own = convert(value, dtype.type)
    if dtype.kind == "f":
        if isinstance(value, FLOATS) and type(value) is not type(own):
            need(abs(own) != math.inf or math.isinf(value), BAD)
    elif dtype.kind == "b" or isinstance(value, FLOATS):
        need(own == value and not (may_be_rounded and abs(float(value)) >= 2**53), BAD)
    return own


def mask_in(role: Any, info: Any) -> Any:
    """The action mask in an info, or None."""
    if not has_any(info):
        return None
    assume(not role.warns_of_mask or "action_mask" not in info, "an action mask in an info")
    return info.get("action_mask")


def allow_any_action(role: Any, row: Any) -> None:
    if role.any_action:
        any_action = role.any_action
        c(None, "memcpy((char *){0}, PC_TEXT({1})->data, {2})", row, any_action, len(any_action))


@unsplit
def write_mask(role: Any, row: Any, observation: Any, given: Any) -> None:
    """`given` is from the info or from the env's method."""
    if role.any_action:
        if role.mask_source == "observation":
            given = observation.get("action_mask")
        _write_mask(role, row, None if role.mask_source == "none" else given)


def _write_mask(role: Any, row: Any, mask: Any) -> None:
    size = 0
    for _, count in role.mask_runs:
        size += count
    if mask is None or size < len(role.any_action):
        allow_any_action(role, row)
    if mask is None:
        return
    need(pure(bool, "PC_ROW(t)->masks_are_shown"), "it gives its first action mask")
    is_nested = is_sequence(mask) and not is_number(mask[0])
    flat = (np.concatenate(mask, None) if is_nested else as_array(mask)).ravel()
    need(flat.size == size, BAD)
    source, done = cursor(flat, False), 0
    for first, count in role.mask_runs:
        for i in upto(count):
            legal = get(source, (done + i,))
            need((legal == 0) | (legal == 1), BAD)
            poke(_BYTE, row, first + i, np.uint8(legal))
        done += count
