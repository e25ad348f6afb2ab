"""Reads a batch of observations in the env's own form, knowing only the fields of a flat row."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from puffer.core.batch import Field
from puffer.core.optional_masks import KEY
from puffer.core.values import BadData, exact_array, field_array
from puffer.errors import InvalidValue
from puffer.policy.spaces import PolicySpaces


def is_nested(obs: Any, spaces: PolicySpaces) -> bool:
    """Whether `obs` is meant as the env's own form, where that is not the flat one."""
    first = spaces.fields[0]
    if not first.name:
        return first.shape != spaces.observation_shape and np.shape(obs)[1:] == first.shape
    keys = {field.name.partition(".")[0] for field in spaces.fields}
    if isinstance(obs, tuple) and all(map(str.isdecimal, keys)):
        return len(obs) > max(map(int, keys))
    return isinstance(obs, Mapping)


def flat_rows(obs: Any, spaces: PolicySpaces, dropped: Sequence[str]) -> np.ndarray:
    fields = {field.name: field for field in spaces.fields}
    found = dict(_leaves(obs, "", {*fields, *dropped}))
    if odd := sorted((found.keys() - {*dropped}) ^ fields.keys()):
        problem = "lack" if odd[0] in fields else "also have"
        raise InvalidValue(
            f"the policy reads {', '.join(fields)}, but these observations {problem} {odd[0]}"
        )
    size = math.prod(spaces.observation_shape) * np.dtype(spaces.observation_dtype).itemsize
    raw = None
    for name, field in fields.items():
        label = f"observations[{name!r}]" if name else "observations"
        try:
            array = field_array(found[name], field.kind, field.shape, label)
            if array.shape in (field.shape, ()):
                raise BadData(f"{label} of one observation; give each array a first axis")
            raw = np.zeros((len(array), size), np.uint8) if raw is None else raw
            array = exact_array(array, (len(raw), *field.shape), np.dtype(field.dtype), label)
        except BadData as error:
            raise InvalidValue(f"the policy was given {error}") from None
        values = array.reshape(len(raw), field.size).view(np.uint8)
        raw[:, field.offset :][:, : values.shape[1]] = values
    assert raw is not None
    return raw.view(spaces.observation_dtype).reshape(len(raw), *spaces.observation_shape)


def mask_field(spaces: PolicySpaces) -> Field | None:
    """The field that the policy's action masks came from, if they are part of the observation."""
    fits = (f for f in spaces.fields if f.name == KEY and f.size == sum(spaces.choices))
    return next(fits, None) if spaces.has_action_masks else None


def _leaves(value: Any, name: str, known: set[str]) -> Iterator[tuple[str, Any]]:
    if name in known or not isinstance(value, Mapping | tuple):
        yield name, value
        return
    for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
        yield from _leaves(part, f"{name}.{key}" if name else str(key), known)
