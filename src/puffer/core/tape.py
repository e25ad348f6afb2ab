"""The memory that a rollout is recorded in. csrc/rl/tape.c knows what its frames hold."""

from collections.abc import Sequence

import numpy as np

_HEADER_BYTES = 128  # the mark has its cache lines to itself
_SIZE_BITS = 39  # PF_TAPE_SIZE_BITS


class Tape:
    """Frames that are only ever added to, in `room`, and a `mark` that says how far they reach.

    Whatever becomes of its writer, the frames up to the mark are whole.
    """

    def __init__(self, memory: np.ndarray) -> None:
        self.mark, self.room = memory[:8].view(np.uint64), memory[_HEADER_BYTES:]

    @property
    def reach(self) -> tuple[int, int]:
        """Its steps and its bytes, at one instant."""
        return divmod(self.mark.item(), 1 << _SIZE_BITS)

    @property
    def steps(self) -> int:
        return self.reach[0]

    @property
    def size(self) -> int:
        return self.reach[1]

    @property
    def frames(self) -> np.ndarray:
        return self.room[: self.size]

    def extend(self, frames: memoryview, steps: int) -> None:
        """Add frames from another copy of this tape, which has `steps` steps up to their end."""
        size = self.size
        self.room.data[size : size + len(frames)] = frames
        self.mark[0] = (steps << _SIZE_BITS) + size + len(frames)


def memory_for(rooms: Sequence[int]) -> int:
    """The bytes for tapes with so much room each."""
    return sum(_HEADER_BYTES + room + -room % _HEADER_BYTES for room in rooms)


def tapes_in(memory: np.ndarray, rooms: Sequence[int]) -> list[Tape]:
    tapes, start = [], 0
    for room in rooms:
        tapes.append(Tape(memory[start : start + _HEADER_BYTES + room]))
        start += memory_for([room])
    return tapes


def erased(tapes: list[Tape]) -> list[Tape]:
    for tape in tapes:
        tape.mark[0] = 0
    return tapes
