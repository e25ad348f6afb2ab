"""A group of envs in one process: what Serial is, and what each worker holds."""

import contextlib
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from puffer.base import Infos
from puffer.batch import Batch
from puffer.emulation._loop import Driver, GymDriver, Loop
from puffer.emulation._rows import Codec
from puffer.emulation.describe import describe
from puffer.emulation.structure import Options
from puffer.emulation.values import BadData
from puffer.errors import EnvError

Creator = Callable[..., Any]


class EnvGroup:
    """Builds an env from each creator. The first is env `first_env` of the whole batch.

    `seeds`, `mask` and `hold` have one entry for each env of this group, whereas `indices`,
    errors and infos number the envs of the whole batch. An info's `agent_id` is its row there.
    `current` is an int32 or int64 array whose first entry is set to an env's index just before
    that env is built, reset, stepped or called.
    """

    def __init__(
        self,
        creators: Sequence[Creator],
        *,
        first_env: int = 0,
        options: Options | None = None,
        seeds: Sequence[int] | np.ndarray | None = None,
        current: Any = None,
    ) -> None:
        self.indices = range(first_env, first_env + len(creators))
        self._current = np.zeros(1, np.int64) if current is None else np.asarray(current)
        if self._current.dtype.kind not in "iu" or self._current.itemsize < 4:
            raise TypeError(f"current must hold an int32 or int64, not {self._current.dtype}")
        self._envs: list[Any] = []
        try:
            for index, creator in zip(self.indices, creators, strict=True):
                with self._blame(index, "its constructor"):
                    self._envs.append(creator())
                structure = describe(self._envs[-1], options or Options(), lambda read: None)
                if index == first_env:
                    self.structure, self.spec = structure, structure.spec
                self.structure.require_same(structure, first_env, index)
        except BaseException:
            self.close()
            raise

    def attach(self, batch: Batch) -> None:
        """Write to `batch`, a view of this group's envs, from now on."""
        codec = Codec(self.structure, self.structure.roles[0])
        self._drivers: list[Driver] = [
            GymDriver(env, batch.select(i, i + 1), codec) for i, env in enumerate(self._envs)
        ]
        self._loop = Loop(self._drivers, self._current)

    def reset(
        self,
        seeds: Sequence[int] | np.ndarray | None,
        options: dict[str, Any] | None,
        mask: np.ndarray | None,
    ) -> Infos:
        infos: Infos = []
        for i, index in enumerate(self.indices):
            if mask is None or mask[i]:
                with self._blame(index, "reset"):
                    self._drivers[i].reset(None if seeds is None else int(seeds[i]), options, infos)
        return infos

    def step(self, hold: np.ndarray | None = None) -> Infos:
        """Step the envs that are not set in `hold`, with the checked actions in the batch."""
        if hold is not None:
            hold = np.ascontiguousarray(hold, np.uint8).reshape(len(self._envs))
        try:
            return self._loop.step(hold)
        except Exception as error:
            raise _env_error(int(self._current[0]), "step", error) from None

    def call(
        self, name: str, *args: Any, indices: Sequence[int] | None = None, **kwargs: Any
    ) -> list[Any]:
        return self._each(
            indices, f"call({name!r})", lambda env: _attribute(env, name)(*args, **kwargs)
        )

    def get_attr(self, name: str, indices: Sequence[int] | None = None) -> list[Any]:
        return self._each(indices, f"get_attr({name!r})", lambda env: _attribute(env, name))

    def set_attr(self, name: str, value: Any, indices: Sequence[int] | None = None) -> None:
        self._each(indices, f"set_attr({name!r})", lambda env: env.set_wrapper_attr(name, value))

    def render(self, index: int) -> np.ndarray:
        return self._each([index], "render", lambda env: env.render())[0]

    def close(self) -> None:
        """Close every env, even if some raise."""
        envs, self._envs = self._envs, []
        for index, env in zip(self.indices, envs, strict=False):
            try:
                env.close()
            except Exception as error:
                warnings.warn(f"env {index} raised {error!r} in close", stacklevel=2)

    def _each(
        self, indices: Sequence[int] | None, doing: str, function: Callable[[Any], Any]
    ) -> list[Any]:
        results = []
        for index in self.indices if indices is None else indices:
            env = self._envs[self.indices.index(index)]
            with self._blame(index, doing):
                results.append(function(env))
        return results

    @contextlib.contextmanager
    def _blame(self, index: int, doing: str) -> Iterator[None]:
        self._current[0] = index
        try:
            yield
        except Exception as error:
            raise _env_error(index, doing, error) from None


def _attribute(env: Any, name: str) -> Any:
    return env.get_wrapper_attr(name)


def _env_error(index: int, doing: str, error: Exception) -> EnvError:
    if isinstance(error, BadData):
        return EnvError(f"env {index} returned {error}")
    trace = "".join(traceback.format_exception(error)).rstrip()
    return EnvError(f"env {index} raised {type(error).__name__} in {doing}: {error}\n\n{trace}")
