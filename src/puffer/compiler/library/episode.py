"""One step of a Gymnasium env into its row, with autoreset: what emulation's GymStepper does.

Whatever that would refuse or warn of is left to it.
"""

import math
from typing import Any

import numpy as np

from puffer.compiler.front.registry import implements, unsplit
from puffer.compiler.library.arrays.converting import as_array
from puffer.compiler.library.arrays.core import (
    address_of,
    elements,
    is_dense,
    new_array,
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

_BAD = "it returns something that does not fit"
_BYTE = np.dtype(np.uint8)


def step(root: Any, layout: Any) -> None:
    env = root.env
    result = env.step(_action(layout.action, layout.action_dtype))
    assume(type(result) is tuple and len(result) == 5, "step does not return five values")
    observation, reward, terminated, truncated, info = result
    c(None, "PC_ROW(t)->reward = {0}", _reward(reward))
    terminal, truncation = _flag(terminated), _flag(truncated)
    c(None, "PC_ROW(t)->terminal = {0}, PC_ROW(t)->truncation = {1}", terminal, truncation)
    ended = terminal | truncation
    row = pure(int, "(int64_t)({0} ? PC_ROW(t)->final_observation : PC_ROW(t)->observation)", ended)
    _observe(layout.observation, row, observation)
    _mask(root, layout, observation, info, not ended)
    if _has_any(info) and (ended or pure(bool, "PC_ROW(t)->wants_info")):
        _keep("*({1} ? &PC_ROW(t)->final_info : &PC_ROW(t)->info)", info, ended)
    if ended:
        _restart(root, layout)


def _restart(root: Any, layout: Any) -> None:
    if root.meter is not None:
        c(None, "PC_ROW(t)->unscaled_return = {0}, PC_ROW(t)->is_scaled = true", root.meter.total)
    result = root.env.reset()
    assume(type(result) is tuple and len(result) == 2, "reset does not return two values")
    observation, info = result
    assume(isinstance(info, dict), "reset does not return an info")
    _observe(layout.observation, pure(int, "(int64_t)PC_ROW(t)->observation"), observation)
    _mask(root, layout, observation, info, True)
    if root.meter is not None:
        root.meter.total = 0.0
    root.start = False
    if _has_any(info):
        root.start = info
        _keep("PC_ROW(t)->info", info, False)


def _has_any(info: Any) -> Any:
    assume(info is None or type(info) is dict, "an info that is not a plain dict")
    return info is not None and len(info) > 0


def _keep(place: Any, info: Any, ended: Any) -> None:
    reason = "an info that holds an object, or is nested too deeply"
    c(None, place + " = PC_ROW(t)->keep(t, {site}, {0})", cell(info), ended, reason=reason)


def _lone(value: Any) -> Any:
    if is_number(value):
        return value
    need(is_array(value) or is_sequence(value), _BAD)
    return as_array(value).item()


@implements(as_reward)
def _reward(value: Any) -> Any:
    reward = float(_lone(value))
    need(not abs(reward) > 3.4028234e38 or math.isinf(reward), _BAD)
    return reward


def _flag(value: Any) -> Any:
    if value is None:
        return False
    need(_lone(value) == _lone(value), _BAD)
    return bool(_lone(value))


def _action(part: Any, row_dtype: Any) -> Any:
    if part.kind == "dict":
        named = {}
        for own in part.parts:
            named[own.key] = _action(own, row_dtype)
        return named
    if part.kind == "tuple":
        listed: Any = ()
        for own in part.parts:
            listed = (*listed, _action(own, row_dtype))
        return listed
    row = pure(int, "(int64_t)PC_ROW(t)->action + {0}", part.offset)
    if part.kind == "index":
        return convert(np.int64(peek(row_dtype, row, 0)) + part.lows[0], part.dtype.type, True)
    made = new_array(part.dtype, part.shape)
    for i in upto(made.size):
        value = peek(row_dtype, row, i * row_dtype.itemsize)
        if part.kind == "indices":
            value = np.int64(value) + part.lows[i if len(part.lows) > 1 else 0]
        poke(
            part.dtype,
            address_of(made),
            i * part.dtype.itemsize,
            convert(value, part.dtype.type, True),
        )
    return made


@unsplit
def _observe(part: Any, row: Any, value: Any) -> None:
    _observe_encoded(part, row, value if part.encode is None else part.encode(value))


def _observe_encoded(part: Any, row: Any, value: Any) -> None:
    if part.kind == "dict":
        assume(isinstance(value, dict), "an observation that is not a dict")
        expected = len(part.parts)
        for own in part.parts:
            need(own.key in value, _BAD)
            _observe(own, row, value[own.key])
        for key in part.dropped:
            expected += key in value
        need(len(value) == expected, _BAD)
    elif part.kind == "tuple":
        need(is_array(value) or type(value) in (tuple, list) or isinstance(value, tuple), _BAD)
        need(len(value) == len(part.parts) + len(part.dropped), _BAD)
        for own in part.parts:
            _observe(own, row, value[own.key])
    elif part.kind == "text":
        need(isinstance(value, str), _BAD)
        template = "pc_pad_text((char *){0}, {1}, {2})"
        need(c(bool, template, row + part.offset, part.shape[0], value), _BAD)
    elif is_number(value):
        need(part.shape in ((), (1,)), _BAD)
        poke(part.dtype, row, part.offset, _exactly(value, part.dtype, False))
    else:
        _observe_array(part, row + part.offset, np.asarray(value), is_array(value))


def _observe_array(part: Any, row: Any, array: Any, was_array: Any) -> None:
    need(
        array.shape == part.shape or (array.shape in ((), (1,)) and part.shape in ((), (1,))), _BAD
    )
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
            need(abs(own) != math.inf or math.isinf(value), _BAD)
    elif dtype.kind == "b" or isinstance(value, FLOATS):
        need(own == value and not (may_be_rounded and abs(float(value)) >= 2**53), _BAD)
    return own


def _mask(root: Any, layout: Any, observation: Any, info: Any, may_ask: Any) -> None:
    given = info.get("action_mask") if _has_any(info) else None
    if layout.warns_of_mask:
        assume(not _has_any(info) or "action_mask" not in info, "an action mask in an info")
    if not layout.mask_size:
        return
    if root.mask_method is not None and may_ask and given is None:
        given = root.mask_method()
    if layout.mask_source == "observation":
        given = observation.get("action_mask")
    _write_mask(None if layout.mask_source == "none" else given, layout.mask_size)


def _write_mask(mask: Any, size: Any) -> None:
    row = pure(int, "(int64_t)PC_ROW(t)->action_mask")
    if mask is None:
        c(None, "__builtin_memset((char *){0}, 1, {1})", row, size)
        return
    need(pure(bool, "PC_ROW(t)->masks_are_shown"), "it gives its first action mask")
    is_nested = is_sequence(mask) and not is_number(mask[0])
    flat = np.concatenate(mask, None) if is_nested else as_array(mask)
    need(flat.size == size, _BAD)
    for legal in elements(flat):
        need(legal == 0 or legal == 1, _BAD)
        poke(_BYTE, row, 0, np.uint8(legal))
        row = pure(int, "{0} + 1", row)
