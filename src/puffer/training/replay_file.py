"""Keeps an off-policy run's replay buffer in a file beside its checkpoint, and reads it back."""

import time
import zlib
from pathlib import Path

import numpy as np

from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.rollout.native.replay import Replay
from puffer.util.files import writing_atomically
from puffer.util.text import note

FORMAT_VERSION = 1
_TRAINING_PER_SAVING = 50  # by the clock, writing takes at most one part in this many
_GUESSED_BYTES_A_SECOND = 2e8


class ReplayWriter:
    def __init__(self, path: Path) -> None:
        self._path, self._since = path, time.monotonic()
        self._seconds_a_byte = 1 / _GUESSED_BYTES_A_SECOND
        self._steps: int | None = None  # that the file is from

    def write_if_due(self, replay: Replay, engine: Engine) -> None:
        cost = _size(replay) * self._seconds_a_byte
        if time.monotonic() - self._since > _TRAINING_PER_SAVING * cost:
            self.write(replay, engine, durable=True)

    def write(self, replay: Replay, engine: Engine, durable: bool) -> None:
        """A failure leaves the last whole file, and costs the run nothing more."""
        if self._steps == replay.steps:
            return
        began, contents = time.monotonic(), replay.contents() | _label(engine)
        try:
            with writing_atomically(self._path, durable) as file:
                np.savez(file, **contents)  # type: ignore[arg-type]
        except OSError as error:
            note(f"the replay buffer is not saved: {error.strerror}")
        self._steps, self._since = replay.steps, time.monotonic()
        self._seconds_a_byte = (self._since - began) / _size(replay)


def read(path: Path, replay: Replay, engine: Engine, same_envs: bool) -> None:
    """Fill an empty buffer, or else say why it stays empty."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            if any(stored[key].tolist() != value.tolist() for key, value in _label(engine).items()):
                raise InvalidValue("it is for other envs, or from a later version of Puffer")
            return replay.fill(stored.__getitem__, same_envs)
    except FileNotFoundError:
        reason = "there is no such file"
    except InvalidValue as error:
        reason = str(error)
    except Exception as error:  # damage can surface as almost any error of zipfile's or NumPy's
        reason = f"it is damaged ({error})"
    note(f"the replay buffer starts empty, without {path}: {reason}")


def _label(engine: Engine) -> dict[str, np.ndarray]:
    """Transitions from an env with other parameters would teach the wrong thing."""
    env = engine.recipe.record()
    parameters = zlib.crc32(ascii(sorted(env.parameters.items())).encode())
    return {"format_version": np.array(FORMAT_VERSION), "env": np.array(f"{env.name} {parameters}")}


def _size(replay: Replay) -> int:
    return sum(array.nbytes for array in replay.contents().values())
