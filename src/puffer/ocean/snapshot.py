"""The bytes of a snapshot: a magic word, a CRC-32 of the rest, a line of JSON, then the arrays."""

import json
import zlib
from typing import Any

import numpy as np

_MAGIC = b"PUFFSNAP"
# Raise this whenever the driver's blocks or the batch's slab are laid out differently.
_LAYOUT_VERSION = 1


def pack(identity: dict[str, Any], arrays: list[np.ndarray]) -> bytes:
    header = json.dumps({"layout version": _LAYOUT_VERSION, **identity}).encode()
    body = b"".join([header, b"\n", *(array.data for array in arrays)])
    return _MAGIC + zlib.crc32(body).to_bytes(4, "little") + body


def unpack(snapshot: Any, identity: dict[str, Any], sizes: list[int]) -> list[np.ndarray]:
    """Read-only byte arrays of the given sizes, from a snapshot of envs with this identity."""
    if not isinstance(snapshot, bytes | bytearray | memoryview):
        raise TypeError(f"a snapshot is bytes from snapshot(), not {type(snapshot).__name__}")
    data = bytes(snapshot)
    if not data.startswith(_MAGIC):
        raise ValueError("these bytes are not a snapshot")
    checksum, body = data[len(_MAGIC) : len(_MAGIC) + 4], data[len(_MAGIC) + 4 :]
    if zlib.crc32(body).to_bytes(4, "little") != checksum or b"\n" not in body:
        raise ValueError("the snapshot is damaged: its checksum does not match")
    header, payload = body.split(b"\n", 1)
    stored = json.loads(header)
    for key, value in {"layout version": _LAYOUT_VERSION, **identity}.items():
        if stored.get(key) != value:
            raise ValueError(
                f"the snapshot is of other envs: its {key} is {stored.get(key)}, not {value}"
            )
    if len(payload) != sum(sizes):
        raise ValueError("the snapshot is of other envs: its size differs")
    return np.split(np.frombuffer(payload, np.uint8), np.cumsum(sizes[:-1]))
