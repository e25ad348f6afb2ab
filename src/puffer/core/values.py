"""Converts what an env returns, when it is not already in the form that the batch stores."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

Path = tuple[Any, ...]
SlotInfos = dict[int, dict[str, Any]]  # an info for some of one env's rows


class BadData(Exception):
    """An env returned something unusable. The message completes "env 3 returned ..."."""


class SeveralValues(BadData):
    """It returned several values, or none, where there must be one."""


def subscripts(path: Path) -> str:
    return "".join(f'["{key}"]' if isinstance(key, str) else f"[{key!r}]" for key in path)


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def brief(value: Any) -> str:
    return reprlib.repr(value)


def numbers(value: Any, label: str) -> np.ndarray:
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = np.array(array.tolist())
    except (ValueError, TypeError, RuntimeError) as error:
        raise BadData(f"{label} = {brief(value)}, which is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise BadData(f"{label} = {brief(value)}, but it must be made of numbers")
    return array


def exact_array(value: Any, shape: tuple[int, ...], dtype: np.dtype, label: str) -> np.ndarray:
    """`value` as a contiguous array. Floats may round; nothing is broadcast, cut or wrapped."""
    array = numbers(value, label)
    if array.shape != shape and not {array.shape, shape} <= {(), (1,)}:
        raise BadData(f"{label} with shape {array.shape}, but its space says {shape}")
    if np.can_cast(array.dtype, dtype):
        return np.asarray(array, dtype, order="C").reshape(shape)
    if dtype.kind in "iu" and array.dtype.kind == "f" and not isinstance(value, np.ndarray):
        array = np.array(value, object)  # a list that mixes kinds has rounded its large integers
        array[array != array] = np.inf
    with np.errstate(all="ignore"):
        lost = _lost(array, dtype)
        if lost.any():
            raise BadData(f"{label} holding {array[lost][0]!s}, which does not fit its {dtype}")
        return np.asarray(array, dtype, order="C").reshape(shape)


def _lost(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f":
        return np.isinf(array.astype(dtype)) & ~np.isinf(array)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if array.dtype.kind in "iu":
        return (array < low) | (array > high)
    if array.dtype != object:
        array = array.astype(np.float64)
    return ~np.asarray((array >= low) & (array < high + 1) & (array % 1 == 0), bool)


def scalar(value: Any, label: str) -> float:
    array = numbers(value, label)
    if array.size != 1:
        raise SeveralValues(f"{label} with shape {array.shape}, but it must be one value")
    return float(array.item())


def encode_text(text: str) -> bytes:
    """UTF-8 with no zero byte in it, so that zeros can pad it."""
    return text.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")


def field_array(value: Any, kind: str, shape: tuple[int, ...], label: str) -> np.ndarray:
    """A field's values. A text may come as strings, or as its padded bytes."""
    if kind != "text" or (texts := np.asarray(value)).dtype.kind != "U":
        return numbers(value, label)
    (width,), encoded = shape, [encode_text(text) for text in texts.ravel().tolist()]
    if (longest := max(map(len, encoded), default=0)) > width:
        raise BadData(f"{label} of {longest} bytes, but there is room for {width}")
    return np.array(encoded, f"S{width}").view(np.uint8).reshape(*texts.shape, width)


def decode_text(padded: np.ndarray) -> str:
    data = padded.tobytes().rstrip(b"\0")
    return data.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")


def flat_mask(mask: Any, space: Any) -> np.ndarray:
    """An action mask as one row of bools. It may be flat, or nested like the action `space`."""
    if isinstance(mask, Mapping):
        parts = getattr(space, "spaces", None)
        if not isinstance(parts, Mapping) or not mask.keys() <= parts.keys():
            raise BadData(f"an action_mask with keys {list(mask)}, for the actions {space}")
        return np.concatenate([flat_mask(mask[key], parts[key]) for key in parts if key in mask])
    if isinstance(mask, tuple | list) and mask and not np.isscalar(mask[0]):
        parts = getattr(space, "spaces", None)
        if not isinstance(parts, tuple) or len(parts) != len(mask):
            parts = (None,) * len(mask)
        return np.concatenate([flat_mask(*pair) for pair in zip(mask, parts, strict=True)])
    return exact_array(
        np.ravel(numbers(mask, "action_mask")), (np.size(mask),), _BOOL, "action_mask"
    )


_BOOL = np.dtype(bool)
