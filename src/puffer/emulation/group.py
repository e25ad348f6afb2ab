"""A group of envs in one process: what Serial is, and what each worker holds."""

import contextlib
import inspect
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from puffer.core import global_random
from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.core.recipe import Options
from puffer.core.values import BadData, SeveralValues
from puffer.emulation import access, masks
from puffer.emulation._loop import GymStepper, Loop, Stepper
from puffer.emulation._rows import Codec
from puffer.emulation.agents import ParallelStepper, TurnStepper
from puffer.emulation.describe import ResetProbe, api_of, describe, has_mask_in_info, probe_reset
from puffer.emulation.native import NativeStepper
from puffer.emulation.normalizers import meter_unscaled_rewards
from puffer.emulation.players import Players, pays_each_player
from puffer.emulation.puffer_env import PufferEnv, buffers, unwrapped
from puffer.emulation.structure import Structure
from puffer.errors import EnvError, InvalidValue, Phase, UnknownParameter, UsageError, UserError

Creator = Callable[..., Any]

_PHASE_WORDING = {"build": "its constructor", "spaces": "giving its spaces"}
_TAKEN_FOR_ONE_AGENT = (
    "it was taken for one agent, as no spare env could be built and stepped. "
    "If it has several players, give its spaces as lists"
)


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
        self._steppers: list[Stepper] = []
        distinct = {id(creator): creator for creator in creators}
        self._parameters = {key: _open_parameters(one) for key, one in distinct.items()}
        self._probes: dict[int, ResetProbe] = {}  # by the id of the creator
        self._may_have_players = False  # it has Tuple spaces, and no spare env showed its reward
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

    @property
    def envs(self) -> list[Any]:
        return list(self._envs)

    @property
    def steppers(self) -> list[Stepper]:
        return list(self._steppers)

    def attach(self, batch: Batch) -> None:
        """Write to `batch`, a view of this group's envs, from now on."""
        structure = self.structure
        codecs = [Codec(structure, role) for role in structure.roles]
        self._steppers = []
        for i, env in enumerate(self._envs):
            rows = batch.select(i, i + 1)
            method = masks.method_of(env) if structure.mask_in_method else None
            if structure.api == "gymnasium":
                if method and not self._options.action_masks:
                    check = partial(masks.require_fit, structure.roles[0].actions)
                    method = partial(masks.MethodGuard().ask, method, check)
                meter = meter_unscaled_rewards(env) if structure.normalizes_rewards else None
                self._steppers.append(GymStepper(env, rows, codecs[0], method, meter))
            elif structure.api == "native":
                self._steppers.append(NativeStepper(self._on_buffers(i, rows), rows))
            else:
                kind = TurnStepper if structure.api == "aec" else ParallelStepper
                agents = Players(env) if structure.api == "players" else env
                self._steppers.append(kind(agents, rows, structure, codecs, method))
        self._loop = Loop(self._steppers, self._current)

    def reset(
        self,
        seeds: Sequence[int] | np.ndarray | None,
        options: dict[str, Any] | None,
        mask: np.ndarray | None,
    ) -> Infos:
        infos: Infos = []
        for i in range(len(self.indices)):
            if mask is None or mask[i]:
                self.reset_one(i, None if seeds is None else int(seeds[i]), options, infos)
        return infos

    def reset_one(self, i: int, seed: int | None, options: Any, infos: Infos) -> None:
        with self._blame(self.indices[i], "reset"):
            self._steppers[i].reset(seed, options, infos)

    def step_one(self, i: int, infos: Infos) -> None:
        with self._blame(self.indices[i], "step"):
            self._steppers[i].start = None
            self._steppers[i].advance(infos)

    def step(self, hold: np.ndarray | None = None) -> Infos:
        """Step the envs that are not set in `hold`, with the checked actions in the batch."""
        if hold is not None:
            hold = np.ascontiguousarray(hold, np.uint8).reshape(len(self._envs))
        try:
            infos = self._loop.step(hold)
        except Exception as error:
            if self._may_have_players and isinstance(error, SeveralValues):
                error = BadData(f"{error}; {_TAKEN_FOR_ONE_AGENT}")
            raise _env_error(int(self._current[0]), "step", error) from None
        if not self._steppers:
            raise UsageError("the envs were closed during this step")
        return infos

    def call(
        self, name: str, /, *args: Any, indices: Sequence[int] | None = None, **kwargs: Any
    ) -> list[Any]:
        if name in ("reset", "step"):
            raise InvalidValue(
                f"call({name!r}) would move the envs and leave the batch behind; use envs.{name}"
            )
        return self._each(indices, "call", lambda env: access.call(env, name, args, kwargs), name)

    def get_attr(self, name: str, indices: Sequence[int] | None = None) -> list[Any]:
        return self._each(
            indices, "get_attr", lambda env: access.detached(access.read(env, name)), name
        )

    def set_attr(self, name: str, value: Any, indices: Sequence[int] | None = None) -> None:
        self._each(indices, "set_attr", lambda env: access.write(env, name, value), name)

    def render(self, index: int) -> np.ndarray:
        return self._each([index], "render", access.render)[0]

    def gives_masks(self, indices: Sequence[int]) -> list[bool]:
        """Whether a spare copy of each env has an action mask in the infos of its first reset."""
        return [has_mask_in_info(partial(self._probe, self.indices.index(i))) for i in indices]

    def close(self) -> None:
        """Close every env, even if some raise."""
        envs, self._envs = self._envs, []
        self._steppers.clear()  # the loop shares this list; the envs' memory can now go
        for index, env in zip(self.indices, envs, strict=False):
            _close(index, env)

    def _build(self, i: int, buf: Any = None) -> Any:
        creator = self._creators[i]
        offered = {"buf": buf} if self._seeds[i] is None else {"buf": buf, "seed": self._seeds[i]}
        arguments = {
            name: offered[name] for name in self._parameters[id(creator)] if name in offered
        }
        self._current[0] = index = self.indices[i]
        try:
            env = creator(**arguments)
        except Exception as error:
            if (key := _refused_keyword(creator, error)) is not None:
                message = f"the env has no parameter {key!r}; check env.{key} or env_kwargs"
                raise UnknownParameter(message, env=index, phase="build", kind="raised") from error
            raise _env_error(index, "build", error) from None
        return unwrapped(env)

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
                raise InvalidValue(
                    f"envs {self.indices[first]} and {self.indices[i]} are the same object; "
                    "the creator must return a new env each time"
                )
            self._envs.append(env)

    def _wants_buffers(self, i: int) -> bool:
        env = self._envs[i]
        return (
            isinstance(env, PufferEnv | None) and "buf" in self._parameters[id(self._creators[i])]
        )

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
            return describe(
                self._envs[i], self._options, lambda: self._probe(i), lambda: self._has_players
            )
        except (UserError, EnvError):
            raise
        except Exception as error:
            raise _env_error(self.indices[i], "spaces", error) from None

    def _probe(self, i: int) -> ResetProbe:
        key = id(self._creators[i])
        if key not in self._probes:
            with self._spare(i) as spare:
                self._probes[key] = probe_reset(spare)
        return self._probes[key]

    @cached_property
    def _has_players(self) -> bool:
        """Only its rewards tell an env of several players from one agent with Tuple spaces."""
        with (
            contextlib.suppress(EnvError),  # there can be no spare, or it refuses a random action
            global_random.restored(),
            warnings.catch_warnings(action="ignore"),  # the real envs will give the same ones
            self._spare(0) as spare,
        ):
            if not self._is_in_use(spare):
                return pays_each_player(spare)
        self._may_have_players = True
        return False

    def _is_in_use(self, spare: Any) -> bool:
        return any(access.innermost(spare) is access.innermost(env) for env in self._envs)

    @contextlib.contextmanager
    def _spare(self, i: int) -> Iterator[Any]:
        spare = self._build(i)
        try:
            with self._blame(self.indices[i], "reset"):
                yield spare
        finally:
            if not self._is_in_use(spare):
                _close(self.indices[i], spare)

    def _each(
        self,
        indices: Sequence[int] | None,
        phase: Phase,
        function: Callable[[Any], Any],
        name: str | None = None,
    ) -> list[Any]:
        results = []
        for index in self.indices if indices is None else indices:
            env = self._envs[self.indices.index(index)]
            with self._blame(index, phase, name):
                results.append(function(env))
        return results

    @contextlib.contextmanager
    def _blame(self, index: int, phase: Phase, name: str | None = None) -> Iterator[None]:
        self._current[0] = index
        try:
            yield
        except Exception as error:
            raise _env_error(index, phase, error, name) from None


def _open_parameters(creator: Creator) -> list[str]:
    """The parameters that `creator` names, and that `env_args` and `env_kwargs` have not set."""
    try:
        parameters = inspect.signature(creator).parameters.values()
    except (TypeError, ValueError):
        return []
    bound = creator.keywords if isinstance(creator, partial) else {}
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return [one.name for one in parameters if one.kind in named and one.name not in bound]


def _refused_keyword(creator: Creator, error: Exception) -> str | None:
    """The key of `env_kwargs` that `error` complains of.

    Only Python's message tells: the signature of a creator that passes on **kwargs does not.
    """
    if isinstance(error, TypeError) and isinstance(creator, partial):
        for key in creator.keywords:
            if f"unexpected keyword argument {key!r}" in str(error):
                return key
    return None


def _close(index: int, env: Any) -> None:
    try:
        if hasattr(env, "close"):
            env.close()
    except Exception as error:
        warnings.warn(f"env {index} raised {error!r} in close", stacklevel=2)


def _env_error(index: int, phase: Phase, error: Exception, name: str | None = None) -> EnvError:
    """`name` is the attribute that was called, read or written."""
    if isinstance(error, BadData):
        return EnvError(f"env {index} returned {error}", env=index, phase=phase, kind="bad_data")
    if isinstance(error, access.MissingAttribute):
        message = f"env {index} {error}"
        return access.MissingAttribute(message, env=index, phase=phase, kind="raised")
    doing = _PHASE_WORDING.get(phase, phase) if name is None else f"{phase}({name!r})"
    trace = "".join(traceback.format_exception(error)).rstrip()
    message = f"env {index} raised {type(error).__name__} in {doing}: {error}\n\n{trace}"
    return EnvError(message, env=index, phase=phase, kind="raised")
