"""A random generator's state as the bytes that csrc/compiled/generators.h works on."""

import random
import struct
from typing import Any

import numpy as np

_PCG = struct.Struct("=16s16sII")
_TWISTER_HEAD = struct.Struct("=IId")
_WORDS = struct.Struct("=624I")


def state_of(generator: Any) -> bytes | None:
    """None if it has other bits than PCG64's or the Mersenne Twister's."""
    if type(generator) is random.Random:
        _, (*words, place), spare = generator.getstate()
        return _TWISTER_HEAD.pack(place, spare is not None, spare or 0) + _WORDS.pack(*words)
    is_legacy = type(generator) is np.random.RandomState
    own = generator.get_state(legacy=False) if is_legacy else generator.bit_generator.state
    if own["bit_generator"] != ("MT19937" if is_legacy else "PCG64"):
        return None
    state = own["state"]
    if is_legacy:
        head = _TWISTER_HEAD.pack(state["pos"], own["has_gauss"], own["gauss"])
        return head + bytes(state["key"].tobytes())
    halves = (state[name].to_bytes(16, "little") for name in ("state", "inc"))
    return _PCG.pack(*halves, own["has_uint32"], own["uinteger"])


def set_state(generator: Any, data: bytes) -> None:
    if type(generator) is np.random.Generator:
        state, increment, has_spare, spare = _PCG.unpack(data)
        generator.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {
                "state": int.from_bytes(state, "little"),
                "inc": int.from_bytes(increment, "little"),
            },
            "has_uint32": has_spare,
            "uinteger": spare,
        }
        return
    place, has_spare, spare = _TWISTER_HEAD.unpack_from(data)
    words = _WORDS.unpack_from(data, _TWISTER_HEAD.size)
    if type(generator) is random.Random:
        generator.setstate((3, (*words, place), spare if has_spare else None))
    else:
        generator.set_state(("MT19937", words, place, has_spare, spare))


def new_generator(cls: type) -> Any:
    return np.random.default_rng(0) if cls is np.random.Generator else cls(0)
