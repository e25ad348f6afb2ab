"""`VecEnv`: the face that an engine shows to users. It checks arguments and copies results."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NoReturn, Self, cast

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space

from puffer.core.engine import Engine, Infos
from puffer.core.seeding import fresh_seed
from puffer.errors import InvalidType, InvalidValue, UsageError, checked_int

Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Infos]
Received = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Infos, np.ndarray, np.ndarray]
Indices = int | Iterable[int] | None


def _field(name: str, doc: str) -> np.ndarray:
    """A read-only property, typed as what it gives."""
    return cast(np.ndarray, property(attrgetter(f"_batch.{name}"), doc=doc))


class VecEnv:
    """A vector env: many envs that step together and fill one batch. `puffer.make` returns one.

    The array attributes are the live buffers, with a row for each agent slot: row
    `env * agents_per_env + agent`. An env is reset in the same step that ends its episode. A row
    is done if it is terminated or truncated. With device="cuda", every array is a torch tensor.

    Attributes:
        name: The env's name, id or header, or its creator's name.
        num_envs: How many envs there are.
        agents_per_env: The rows that each env has.
        num_agents: The rows of all the envs.
        batch_size: The envs that each `recv` returns.
        single_observation_space: The flat space of one row's observation.
        single_action_space: The flat space of one row's action.
    """

    observations = _field("observations", "What to act on next.")
    actions = _field("actions", "The actions last sent: zero-based integers, or floats.")
    rewards = _field("rewards", "The rewards for the step just taken.")
    terminals = _field("terminals", "Whether the step just taken ended the episode by its rules.")
    truncations = _field("truncations", "Whether the step just taken cut the episode short.")
    final_observations = _field("final_observations", "Where a row is done: the last observation.")
    episode_returns = _field("episode_returns", "Where a row is done: the sum of the rewards.")
    episode_lengths = _field("episode_lengths", "Where a row is done: how many actions it took.")
    masks = _field("masks", "Whether the row's agent acts next.")
    env_resets = _field("env_resets", "For each env: whether it has just been reset.")

    def __init__(self, engine: Engine, *, seed: Any, copy: bool) -> None:
        batch = engine.batch
        self.name, self.num_envs, self.batch_size = engine.name, engine.num_envs, engine.batch_size
        self.agents_per_env, self.num_agents = batch.spec.agents, batch.num_rows
        self.single_observation_space: Box = batch.spec.observation_space
        self.single_action_space: Space = batch.spec.action_space
        self._engine, self._batch, self._copy = engine, batch, copy
        self._first_seeds = engine.seeds(fresh_seed() if seed is None else seed)

    @property
    def action_masks(self) -> np.ndarray | None:
        """Which actions are legal, or None if all always are.

        Before the first reset, reading this may build a spare env to see what its infos hold.
        """
        if not self._engine.started:
            self._engine.find_masks()
        return self._batch.action_masks

    @property
    def episode_metrics(self) -> dict[str, np.ndarray]:
        """By name, what an Ocean env reports for an episode, with an entry for each env.

        An entry is of the episode that has just ended, where a step has set `env_resets`.
        """
        table: Any = self._batch.episode_metrics
        return {name: table[:, column] for column, name in enumerate(self._batch.spec.metrics)}

    @property
    def compiled(self) -> bool:
        """Whether these are Python envs that `make` has compiled."""
        return self._engine.is_compiled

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
        """What PufferLib's policies read: spaces, `num_agents`, `emulated`, `render`."""
        structure = self._engine.structure
        return SimpleNamespace(
            single_observation_space=self.single_observation_space,
            single_action_space=self.single_action_space,
            num_agents=self.agents_per_env,
            emulated=structure.emulated if structure else False,
            render=self.render,
        )

    def reset(
        self, seed: Any = None, options: dict[str, Any] | None = None, mask: Any = None
    ) -> tuple[np.ndarray, Infos]:
        """Start new episodes and return (observations, infos).

        An integer `seed` gives each env its own stream, and a list gives env i exactly `seed[i]`.
        `mask`, with a bool for each env, resets only some. Right after an autoreset, an env is not
        reset a second time, unless there is a seed or options.
        """
        if options is not None and not isinstance(options, Mapping):
            raise InvalidType(f"options must be one dict for all the envs, not {options!r}")
        infos = self._engine.reset(self._seeds(seed), options, mask)
        return self._result(self._batch.observations), infos

    def step(self, actions: Any) -> Step:
        """Step every env and return (observations, rewards, terminals, truncations, infos)."""
        infos, batch = self._engine.step(actions), self._batch
        if not self._copy:
            return batch.observations, batch.rewards, batch.terminals, batch.truncations, infos
        result = self._result
        return (
            result(batch.observations),
            result(batch.rewards),
            result(batch.terminals),
            result(batch.truncations),
            infos,
        )

    def async_reset(self, seed: Any = None) -> None:
        """Reset every env, and leave the result for `recv`."""
        self._engine.async_reset(self._seeds(seed))

    def send(self, actions: Any) -> None:
        """Answer the last `recv` with an action for each of its rows."""
        self._engine.send(actions)

    def recv(self) -> Received:
        """Return (observations, rewards, terminals, truncations, infos, agent_ids, masks)."""
        (rows, where, infos, _), batch = self._engine.recv(), self._batch
        arrays = [
            batch.observations,
            batch.rewards,
            batch.terminals,
            batch.truncations,
            batch.masks,
        ]
        if self.batch_size < self.num_envs or not isinstance(where, slice):
            arrays = [array[where] for array in arrays]
        if self._copy and isinstance(where, slice):  # gathering has made copies already
            arrays = [self._result(array) for array in arrays]
        observations, rewards, terminals, truncations, masks = arrays
        return observations, rewards, terminals, truncations, infos, rows.copy(), masks

    def unflatten(self, observations: Any) -> Any:
        """A batch of rows, NumPy or torch, as views in the env's own nested structure."""
        structure = self._engine.structure
        return structure.unflatten(observations) if structure else observations

    def flatten(self, nested: Any) -> np.ndarray:
        """The inverse of `unflatten`: NumPy rows, from a batch that is nested like the space."""
        structure = self._engine.structure
        return structure.flatten(nested) if structure else nested

    def call(self, name: str, /, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        """Call a method of each env, or of those in `indices`, and return the results."""
        return self._engine.call(name, args, kwargs, self._indices(indices))

    def get_attr(self, name: str, indices: Indices = None) -> list[Any]:
        """Read an attribute of each env, or of those in `indices`."""
        return self._engine.get_attr(name, self._indices(indices))

    def set_attr(self, name: str, value: Any, indices: Indices = None) -> None:
        """Set an attribute of each env, or of those in `indices`, to `value`."""
        self._engine.set_attr(name, value, self._indices(indices))

    def set_attr_each(self, name: str, values: Sequence[Any] | np.ndarray) -> None:
        """Set an attribute of env i to `values[i]`, as domain randomisation does."""
        self._engine.require_open()
        is_array = getattr(values, "ndim", 0) > 0
        if isinstance(values, str | bytes) or not (is_array or isinstance(values, Sequence)):
            raise InvalidType(
                f"values must be a list or an array with an entry for each env, not {values!r}; "
                "set_attr gives them all one value"
            )
        if len(values) != self.num_envs:
            raise InvalidValue(f"there are {len(values)} values for {self.num_envs} envs")
        is_numbers = getattr(values, "ndim", 0) == 1 and hasattr(values, "tolist")
        self._engine.set_attr_each(name, cast(Any, values).tolist() if is_numbers else list(values))

    def render(self, index: int = 0) -> np.ndarray:
        """A picture of one env, as an RGB array."""
        return self._engine.render(*self._indices([index]))

    def snapshot(self) -> bytes:
        """The whole state of Ocean's or compiled envs, with their random streams, for `restore`."""
        if (data := self._engine.snapshot()) is None:
            raise UsageError(self._engine.why_no_snapshot)
        return data

    def restore(self, data: bytes) -> None:
        """Return to a snapshot of the same env, with the same parameters and `num_envs`."""
        self._engine.restore(data)

    def close(self) -> None:
        """Release the envs. Arrays stay readable, and closing twice is harmless."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        is_ocean = self._engine.recipe.source.is_ocean
        remedy = "use snapshot and restore" if is_ocean else "make a new one"
        raise InvalidType(f"a vector env cannot be copied or pickled; {remedy}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.num_envs} x {self.name}>"

    def _result(self, array: np.ndarray) -> np.ndarray:
        return array.copy() if self._copy else array

    def _seeds(self, seed: Any) -> np.ndarray | None:
        if seed is not None:
            return self._engine.seeds(seed)
        return None if self._engine.started else self._first_seeds

    def _indices(self, indices: Indices) -> list[int]:
        self._engine.require_open()
        if indices is None:
            return list(range(self.num_envs))
        chosen = indices if isinstance(indices, Iterable) else [indices]
        return [checked_int("an env's index", index, 0, self.num_envs - 1) for index in chosen]


def engine_of(envs: VecEnv) -> Engine:
    """What is behind the facade."""
    if not hasattr(envs, "_engine"):
        raise InvalidType(f"{type(envs).__name__}.__init__ must call super().__init__(envs)")
    return envs._engine  # noqa: SLF001


def settings_of(envs: VecEnv) -> dict[str, Any]:
    """The keywords for another facade that is to behave as this one does."""
    return {"seed": envs._first_seeds, "copy": envs._copy}  # noqa: SLF001
