"""What every backend has in common: the attributes and methods of made envs."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any, ClassVar, NoReturn, Self, cast

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space

from puffer.batch import Batch
from puffer.errors import UsageError, checked_int
from puffer.seeding import env_seeds, fresh_seed

Infos = list[dict[str, Any]]
Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Infos]
Received = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Infos, np.ndarray, np.ndarray]
Indices = int | Iterable[int] | None


def _field(name: str, doc: str) -> np.ndarray:
    """A read-only property, typed as what it gives."""
    return cast(np.ndarray, property(lambda envs: getattr(envs._batch, name), doc=doc))


class VecEnv:
    """Many envs that step together and fill one batch of arrays. `puffer.make` returns one.

    The array attributes are the live buffers, with a row for each agent slot: row
    `env * agents_per_env + agent`. A finished env restarts within the same step. With
    device="cuda", every array is a torch tensor.

    Attributes:
        name: The env's name, id or header, or its creator's name.
        num_envs: How many envs there are.
        agents_per_env: The rows that each env has.
        num_agents: The rows of all the envs.
        batch_size: The envs that each `recv` returns.
        single_observation_space: The flat space of one row's observation.
        single_action_space: The flat space of one row's action.
    """

    # A backend provides _reset, _advance, _close, call, get_attr, set_attr and render.

    _seed_bits = 31  # many Python envs hand their seed on as a C int
    _has_snapshots: ClassVar[bool] = False
    _why_closed = "are closed"
    _preprocess: str | None = None  # as given to `make`

    observations = _field("observations", "What to act on next.")
    actions = _field("actions", "The actions last sent: zero-based integers, or floats.")
    rewards = _field("rewards", "The rewards for the step just taken.")
    terminals = _field("terminals", "Whether the step just taken ended the episode by its rules.")
    truncations = _field("truncations", "Whether the step just taken cut the episode short.")
    final_observations = _field("final_observations", "Where a flag is set: the last observation.")
    episode_returns = _field("episode_returns", "Where a flag is set: the sum of the rewards.")
    episode_lengths = _field("episode_lengths", "Where a flag is set: the actions that counted.")
    masks = _field("masks", "Whether the row's next action counts.")
    env_resets = _field("env_resets", "One bool an env: whether it has just restarted.")

    def __init__(
        self, name: str, batch: Batch, *, seed: Any, copy: bool, batch_size: int | None = None
    ) -> None:
        self.name = name
        self.num_envs = len(batch.envs)
        self.agents_per_env = batch.spec.agents
        self.num_agents = self.num_envs * self.agents_per_env
        self.batch_size = batch_size or self.num_envs
        self.single_observation_space: Box = batch.spec.observation_space
        self.single_action_space: Space = batch.spec.action_space
        self._batch = batch
        self._copy = copy
        self._first_seeds = env_seeds(
            fresh_seed() if seed is None else seed, self.num_envs, self._seed_bits
        )
        self._started = False
        self._closed = False
        self._unread: Infos | None = None  # the infos of a `send` that `recv` has not returned

    @property
    def action_masks(self) -> np.ndarray | None:
        """Which actions are legal, or None if all always are."""
        return self._batch.action_masks

    @cached_property
    def observation_space(self) -> Space:
        """The space of `observations`."""
        return batch_space(self.single_observation_space, self.num_agents)

    @cached_property
    def action_space(self) -> Space:
        """The space of a whole batch of actions."""
        return batch_space(self.single_action_space, self.num_agents)

    @property
    def agents_per_batch(self) -> int:
        """The rows that each `recv` returns."""
        return self.batch_size * self.agents_per_env

    @property
    def driver_env(self) -> SimpleNamespace:
        """What PufferLib's policies read from one env: its spaces, `num_agents` and `render`."""
        return SimpleNamespace(
            single_observation_space=self.single_observation_space,
            single_action_space=self.single_action_space,
            num_agents=self.agents_per_env,
            render=self.render,
        )

    def reset(
        self, seed: Any = None, options: dict[str, Any] | None = None, mask: Any = None
    ) -> tuple[np.ndarray, Infos]:
        """Start new episodes and return (observations, infos).

        An integer `seed` gives each env its own stream, and a list gives env i exactly `seed[i]`.
        `mask`, one bool an env, resets only some. An env that has just restarted by itself keeps
        that start, unless there is a seed or options.
        """
        self._require_open()
        if options is not None and not isinstance(options, Mapping):
            raise TypeError(f"options must be one dict for all the envs, not {options!r}")
        if mask is not None:
            mask = self._env_mask(mask)
            if not self._started and not mask.all():
                raise UsageError("the first reset must include every env; leave out `mask`")
        seeds = None if self._started else self._first_seeds
        if seed is not None:
            seeds = env_seeds(seed, self.num_envs, self._seed_bits)
        infos = self._reset(seeds, options, mask)
        self._started, self._unread = True, None
        return self._result(self.observations), infos

    def step(self, actions: Any) -> Step:
        """Step every env and return (observations, rewards, terminals, truncations, infos)."""
        return self._step(actions, None)

    def async_reset(self, seed: Any = None) -> None:
        """Reset every env, and leave the result for `recv`."""
        self._unread = self.reset(seed)[1]

    def send(self, actions: Any) -> None:
        """Answer the last `recv` with an action for each of its rows."""
        self._require_ready("send")
        self._unread = self._advance(actions, None)

    def recv(self) -> Received:
        """Return (observations, rewards, terminals, truncations, infos, agent_ids, masks)."""
        self._require_open()
        if self._unread is None:
            raise UsageError("recv has nothing to wait for; call async_reset or send first")
        infos, self._unread = self._unread, None
        return (*self._results(infos), np.arange(self.num_agents), self._result(self.masks))

    def unflatten(self, observations: Any) -> Any:
        """A batch of rows, NumPy or torch, as views in the env's own nested structure."""
        return observations

    def call(self, name: str, /, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        """Call a method of each env, or of those in `indices`, and return the results."""
        raise NotImplementedError

    def get_attr(self, name: str, indices: Indices = None) -> list[Any]:
        """Read an attribute of each env, or of those in `indices`."""
        raise NotImplementedError

    def set_attr(self, name: str, value: Any, indices: Indices = None) -> None:
        """Set an attribute of each env, or of those in `indices`, to `value`."""
        raise NotImplementedError

    def render(self, index: int = 0) -> np.ndarray:
        """A picture of one env, as an RGB array."""
        raise NotImplementedError

    def snapshot(self) -> bytes:
        """Everything about Ocean envs, random streams and batch included, for `restore`."""
        raise UsageError(f"{self.name} is a Python env; only Ocean envs have snapshots")

    def restore(self, data: bytes) -> None:
        """Return to a snapshot of the same Ocean env, with the same parameters and `num_envs`."""
        raise UsageError(f"{self.name} is a Python env; only Ocean envs have snapshots")

    def close(self) -> None:
        """Release the envs. Arrays stay readable, and closing twice is harmless."""
        if not self._closed:
            self._close()
            self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        remedy = "use snapshot and restore" if self._has_snapshots else "make new ones"
        raise TypeError(f"made envs cannot be copied or pickled; {remedy}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.num_envs} x {self.name}>"

    def _reset(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        """Reset the envs in `mask`: clear their rewards and flags, and set their `env_resets`."""
        raise NotImplementedError

    def _advance(self, actions: Any, hold: np.ndarray | None) -> Infos:
        """Check the actions, then step every env that is not set in `hold`.

        A held env keeps its observations and masks, and gets no reward, flag or `env_resets`.
        """
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def _step(self, actions: Any, hold: np.ndarray | None) -> Step:
        self._require_ready("step")
        return self._results(self._advance(actions, None if hold is None else self._env_mask(hold)))

    def _result(self, array: np.ndarray) -> np.ndarray:
        return array.copy() if self._copy else array

    def _results(self, infos: Infos) -> Step:
        batch, result = self._batch, self._result
        return (
            result(batch.observations),
            result(batch.rewards),
            result(batch.terminals),
            result(batch.truncations),
            infos,
        )

    def _require_open(self) -> None:
        if self._closed:
            raise UsageError(f"the {self.name} envs {self._why_closed}")

    def _require_ready(self, call: str) -> None:
        self._require_open()
        if not self._started:
            raise UsageError(f"{call} was called before reset")
        if self._unread is not None:
            raise UsageError(f"{call} was called while a result is waiting; call recv first")

    def _env_mask(self, mask: Any) -> np.ndarray:
        array = np.asarray(mask)
        if array.dtype != bool:
            raise TypeError(f"mask must hold one bool an env, not {array.dtype} values")
        if array.shape != (self.num_envs,):
            raise ValueError(f"mask must have shape ({self.num_envs},), not {array.shape}")
        return np.ascontiguousarray(array)

    def _env_indices(self, indices: Indices) -> list[int]:
        if indices is None:
            return list(range(self.num_envs))
        chosen = indices if isinstance(indices, Iterable) else [indices]
        return [checked_int("an env's index", index, 0, self.num_envs - 1) for index in chosen]
