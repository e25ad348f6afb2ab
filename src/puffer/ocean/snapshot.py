"""The bytes of a snapshot: a magic word, a CRC-32 of the rest, a line of JSON, then the arrays."""

import json
import zlib
from typing import Any

import numpy as np

from puffer.errors import InvalidType, InvalidValue

_MAGIC = b"PUFFSNAP"
# Raise this whenever the driver's blocks or the batch's slab are laid out differently.
_LAYOUT_VERSION = 1
# A built-in env's code hash after an edit that changed no byte of its play, and the hash that its
# snapshots had before. A stored snapshot in the tests shows each to be true.
_SAME_PLAY = {0x68D6B72BA071F732: 0x9793EEAD506C0409}  # snake


def code_hash(fingerprint: int) -> str:
    """What a snapshot records of an env's code."""
    return f"{_SAME_PLAY.get(fingerprint, fingerprint):016x}"


def pack(identity: dict[str, Any], arrays: list[np.ndarray]) -> bytes:
    header = json.dumps({"layout version": _LAYOUT_VERSION, **identity}).encode()
    body = b"".join([header, b"\n", *(array.data for array in arrays)])
    return _MAGIC + zlib.crc32(body).to_bytes(4, "little") + body


def unpack(snapshot: Any, identity: dict[str, Any], sizes: list[int]) -> list[np.ndarray]:
    """Read-only byte arrays of the given sizes, from a snapshot of envs with this identity.

    A last size of -1 stands for all the rest.
    """
    if not isinstance(snapshot, bytes | bytearray | memoryview):
        raise InvalidType(f"a snapshot is bytes from snapshot(), not {type(snapshot).__name__}")
    data = bytes(snapshot)
    if not data.startswith(_MAGIC):
        raise InvalidValue("these bytes are not a snapshot")
    checksum, body = data[len(_MAGIC) : len(_MAGIC) + 4], data[len(_MAGIC) + 4 :]
    if zlib.crc32(body).to_bytes(4, "little") != checksum or b"\n" not in body:
        raise InvalidValue("the snapshot is damaged: its checksum does not match")
    header, payload = body.split(b"\n", 1)
    stored = json.loads(header)
    for key, value in {"layout version": _LAYOUT_VERSION, **identity}.items():
        if stored.get(key) != value:
            raise InvalidValue(
                f"the snapshot is of other envs: its {key} is {stored.get(key)}, not {value}"
            )
    if len(payload) < sum(size for size in sizes if size > 0) or (
        len(payload) > sum(sizes) and sizes[-1] >= 0
    ):
        raise InvalidValue("the snapshot is of other envs: its size differs")
    return np.split(np.frombuffer(payload, np.uint8), np.cumsum(sizes[:-1]))
