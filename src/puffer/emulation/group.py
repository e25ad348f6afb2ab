"""A group of envs in one process: what Serial is, and what each worker holds."""

import contextlib
import inspect
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from puffer.base import Infos
from puffer.batch import Batch
from puffer.emulation import access
from puffer.emulation._loop import Driver, GymDriver, Loop
from puffer.emulation._rows import Codec
from puffer.emulation.agents import ParallelDriver, TurnDriver
from puffer.emulation.describe import Glimpse, api_of, describe, glimpse
from puffer.emulation.native import NativeDriver
from puffer.emulation.puffer_env import PufferEnv, buffers
from puffer.emulation.structure import Options, Structure
from puffer.emulation.values import BadData
from puffer.errors import EnvError, UsageError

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
        self._creators = list(creators)
        self._seeds = [None] * len(creators) if seeds is None else [int(seed) for seed in seeds]
        self._options = options or Options()
        self._envs: list[Any] = []  # None for a PufferEnv that will be built on its buffers
        self._drivers: list[Driver] = []
        self._glimpses: dict[int, Glimpse] = {}  # by the id of the creator
        try:
            self._build_all()
            self.structure = self._describe(0)
            self.spec = self.structure.spec
            for i in range(1, len(creators)):
                if self._envs[i] is not None:
                    self.structure.require_same(self._describe(i), first_env, first_env + i)
        except BaseException:
            self.close()
            raise

    def attach(self, batch: Batch) -> None:
        """Write to `batch`, a view of this group's envs, from now on."""
        structure = self.structure
        codecs = [Codec(structure, role) for role in structure.roles]
        self._drivers = []
        for i, env in enumerate(self._envs):
            rows = batch.select(i, i + 1)
            if structure.api == "gymnasium":
                self._drivers.append(GymDriver(env, rows, codecs[0]))
            elif structure.api == "native":
                self._drivers.append(NativeDriver(self._on_buffers(i, rows), rows))
            else:
                kind = TurnDriver if structure.api == "aec" else ParallelDriver
                self._drivers.append(kind(env, rows, structure, codecs))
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
            infos = self._loop.step(hold)
        except Exception as error:
            raise _env_error(int(self._current[0]), "step", error) from None
        if not self._drivers:
            raise UsageError("the envs were closed during this step")
        return infos

    def call(
        self, name: str, /, *args: Any, indices: Sequence[int] | None = None, **kwargs: Any
    ) -> list[Any]:
        if name in ("reset", "step"):
            raise ValueError(
                f"call({name!r}) would move the envs and leave the batch behind; use envs.{name}"
            )
        return self._each(
            indices, f"call({name!r})", lambda env: access.call(env, name, args, kwargs)
        )

    def get_attr(self, name: str, indices: Sequence[int] | None = None) -> list[Any]:
        return self._each(
            indices, f"get_attr({name!r})", lambda env: access.detached(access.read(env, name))
        )

    def set_attr(self, name: str, value: Any, indices: Sequence[int] | None = None) -> None:
        self._each(indices, f"set_attr({name!r})", lambda env: access.write(env, name, value))

    def render(self, index: int) -> np.ndarray:
        return self._each([index], "render", access.render)[0]

    def close(self) -> None:
        """Close every env, even if some raise."""
        envs, self._envs = self._envs, []
        self._drivers.clear()  # the loop shares this list; the envs' memory can now go
        for index, env in zip(self.indices, envs, strict=False):
            _close(index, env)

    def _build(self, i: int, buf: Any = None) -> Any:
        creator = self._creators[i]
        offered = {"buf": buf} if self._seeds[i] is None else {"buf": buf, "seed": self._seeds[i]}
        arguments = {name: offered[name] for name in _open_parameters(creator) if name in offered}
        with self._blame(self.indices[i], "its constructor"):
            env = creator(**arguments)
        return env._unwrapped() if isinstance(env, PufferEnv) else env

    def _build_all(self) -> None:
        owners: dict[int, int] = {}
        for i, creator in enumerate(self._creators):
            if i and creator is self._creators[i - 1] and self._wants_buffers(i - 1):
                self._envs.append(None)
                continue
            env = self._build(i)
            api_of(env)
            first = owners.setdefault(id(access.innermost(env)), i)
            if first != i:
                raise ValueError(
                    f"envs {self.indices[first]} and {self.indices[i]} are the same object; "
                    "the creator must return a new env each time"
                )
            self._envs.append(env)

    def _wants_buffers(self, i: int) -> bool:
        env = self._envs[i]
        return isinstance(env, PufferEnv | None) and "buf" in _open_parameters(self._creators[i])

    def _on_buffers(self, i: int, rows: Batch) -> Any:
        """Build a PufferEnv again, since it may keep views of the arrays that it is built on."""
        if self._wants_buffers(i):
            first, self._envs[i] = self._envs[i], None
            _close(self.indices[i], first)
            self._envs[i] = self._build(i, buffers(rows))
            self.structure.require_same(self._describe(i), self.indices[0], self.indices[i])
        return self._envs[i]

    def _describe(self, i: int) -> Structure:
        self._current[0] = self.indices[i]
        try:
            return describe(self._envs[i], self._options, lambda: self._glimpse(i))
        except (ValueError, TypeError, EnvError):
            raise
        except Exception as error:
            raise _env_error(self.indices[i], "giving its spaces", error) from None

    def _glimpse(self, i: int) -> Glimpse:
        key, index = id(self._creators[i]), self.indices[i]
        if key not in self._glimpses:
            spare = self._build(i)
            try:
                with self._blame(index, "reset"):
                    self._glimpses[key] = glimpse(spare)
            finally:
                if access.innermost(spare) is not access.innermost(self._envs[i]):
                    _close(index, spare)
        return self._glimpses[key]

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


def _open_parameters(creator: Creator) -> list[str]:
    """The parameters that `creator` names, and that `env_args` and `env_kwargs` have not set."""
    try:
        parameters = inspect.signature(creator).parameters.values()
    except (TypeError, ValueError):
        return []
    bound = creator.keywords if isinstance(creator, partial) else {}
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return [one.name for one in parameters if one.kind in named and one.name not in bound]


def _close(index: int, env: Any) -> None:
    try:
        if hasattr(env, "close"):
            env.close()
    except Exception as error:
        warnings.warn(f"env {index} raised {error!r} in close", stacklevel=2)


def _env_error(index: int, doing: str, error: Exception) -> EnvError:
    if isinstance(error, BadData):
        return EnvError(f"env {index} returned {error}")
    if isinstance(error, access.MissingAttribute):
        return access.MissingAttribute(f"env {index} {error}")
    trace = "".join(traceback.format_exception(error)).rstrip()
    return EnvError(f"env {index} raised {type(error).__name__} in {doing}: {error}\n\n{trace}")
