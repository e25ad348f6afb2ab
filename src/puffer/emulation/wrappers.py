"""One Gymnasium or PettingZoo env with flat spaces, under PufferLib's names."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, MultiDiscrete
from gymnasium.vector.utils import batch_space

from puffer.core._actions import ActionWriter
from puffer.core.batch import Batch, Spec
from puffer.core.engine import Infos
from puffer.core.optional_masks import KEY
from puffer.core.seeding import MAX_SEED
from puffer.emulation.describe import api_of
from puffer.emulation.group import EnvGroup
from puffer.emulation.puffer_env import PufferEnv, unwrapped
from puffer.errors import InvalidType, InvalidValue, UsageError, checked_int


class _Emulated(PufferEnv):
    """One wrapped env, stepped by a group of its own.

    Attributes:
        env: The wrapped env.
    """

    _apis: tuple[str, ...]
    _group: EnvGroup

    def __init__(
        self,
        env: Any = None,
        env_creator: Callable[..., Any] | None = None,
        env_args: Sequence[Any] | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        buf: Mapping[str, np.ndarray] | None = None,
        seed: int | None = None,
    ) -> None:
        if (env is None) == (env_creator is None):
            raise InvalidValue("give exactly one of env and env_creator")
        if env_creator is not None:
            env = env_creator(*env_args or (), **env_kwargs or {})
        elif env_args or env_kwargs:
            raise InvalidValue("env_args and env_kwargs are for env_creator, not for env")
        if api_of(env) not in self._apis:
            raise InvalidType(f"{type(self).__name__} cannot wrap a {type(env).__name__}")
        self.env = env
        self.done = True
        self._seed = seed
        self._spare = (
            partial(env_creator, *env_args or (), **env_kwargs or {})
            if env_creator
            else partial(copy.deepcopy, env)
        )
        self._unprepared = {"buf": buf}

    def __getattr__(self, name: str) -> Any:
        if name == "action_masks" and "_masks" in vars(self):  # it is read before the first reset
            return self._show_masks(any(self._group.gives_masks([0])))
        # Analysis waits for first use. `make` never gets here, and has its own drop and encoders.
        if name.startswith("__") or "_unprepared" not in vars(self):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        unused = [self.env]
        group = EnvGroup([lambda: unused.pop() if unused else self._spare()])
        if group.structure.api not in self._apis:
            raise InvalidType(f"{type(self).__name__} is for one player; use puffer.make")
        self._group, self._batch = group, Batch(group.spec, 1)
        self._writer = ActionWriter(self._batch)
        group.attach(self._batch)
        self.single_observation_space = group.spec.observation_space
        self.single_action_space = group.spec.action_space
        self.num_agents = group.spec.agents
        self.has_action_masks = group.spec.has_action_masks
        super().__init__(**vars(self).pop("_unprepared"))
        self._masks = self.action_masks
        if group.spec.optional_masks and not self.has_action_masks:
            del self.action_masks
        return getattr(self, name)

    @property
    def obs_dtype(self) -> np.dtype:
        """`observations.view(obs_dtype)` has a named field for each part of a nested space."""
        return self.emulated["emulated_observation_dtype"].base

    @property
    def emulated(self) -> dict[str, Any]:
        """The description of a row that `puffer.pytorch.nativize_dtype` takes."""
        return self._group.structure.emulated

    def unflatten(self, observations: Any) -> Any:
        """A batch of rows, NumPy or torch, as views in the env's own nested structure."""
        return self._group.structure.unflatten(observations)

    def render(self) -> Any:
        """Whatever the wrapped env renders."""
        return self.env.render()

    def close(self) -> None:
        """Close the wrapped env."""
        self.env.close()

    def _spec(self) -> Spec:
        return self._group.spec

    def _begin(self, seed: int | None) -> Infos:
        seed, self._seed = self._seed if seed is None else seed, None
        seeds = None if seed is None else [checked_int("seed", seed, 0, MAX_SEED)]
        return self._publish(self._group.reset(seeds, None, None), done=False)

    def _advance(self, actions: Any) -> Infos:
        if self.done:
            raise UsageError("step was called before reset, or after the episode ended")
        self._writer.write(actions)
        self.actions[:] = self._batch.actions
        infos = self._group.step()
        return self._publish(infos, done=bool(self._batch.env_resets[0]))

    def _show_masks(self, are_given: bool) -> np.ndarray | None:
        self.has_action_masks |= are_given
        self.action_masks = self._masks if self.has_action_masks else None
        return self.action_masks

    def _publish(self, infos: Infos, done: bool) -> Infos:
        """Show the batch as it was before any restart. The next `reset` takes that start up."""
        batch, self.done = self._batch, done
        for name in ("observations", "final_observations", "rewards", "terminals", "truncations"):
            getattr(self, name)[:] = getattr(batch, name)
        self.masks[:] = batch.masks & (not done)
        if self._masks is not None:
            self._masks[:] = batch.action_masks
            self._show_masks(any(info.get(KEY) is not None for info in infos))
        ended = (batch.terminals | batch.truncations) & ~self.masks
        self.observations[ended] = batch.final_observations[ended]
        by_slot: Infos = [{} for _ in self.masks]
        for info in infos:
            slot, _ = info.pop("agent_id"), info.pop("env_id")
            by_slot[slot] = info.get("final_info", {}) if done or ended[slot] else info
        return by_slot


@unwrapped.register
def _unless_changed(env: _Emulated) -> Any:
    changed = type(env).step.__module__ != __name__ or type(env).reset.__module__ != __name__
    return env if changed else env.env


class GymnasiumPufferEnv(_Emulated):
    """A Gymnasium env with flat spaces, given as `env` or built by `env_creator`.

    `puffer.make` needs no such wrapper, and takes the env out of one. On its own it has no
    autoreset: call `reset` when `done` is set. `seed` is for the first reset that is given none.
    """

    _apis = ("gymnasium",)

    def reset(self, seed: int | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        """Return (observations, info). The observations are a batch of one row."""
        (info,) = self._begin(seed)
        return self.observations.copy(), info

    def step(self, actions: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Take one flat action, and return (observations, reward, terminated, truncated, info)."""
        is_batch = np.ndim(actions) == self.actions.ndim
        (info,) = self._advance(actions if is_batch else [actions])
        flags = bool(self.terminals[0]), bool(self.truncations[0])
        return self.observations.copy(), float(self.rewards[0]), *flags, info


class _ByAgent:
    """PufferEnv has a batch's space under the name that PettingZoo has for a function."""

    single: Space
    agents: list[Any]

    def __call__(self, agent: Any) -> Space:
        if agent not in self.agents:
            raise InvalidValue(f"there is no agent {agent!r}; the agents are {self.agents}")
        return self.single


class _BoxByAgent(_ByAgent, Box):
    pass


class _MultiDiscreteByAgent(_ByAgent, MultiDiscrete):
    pass


def _callable_batch_space(single: Space, agents: list[Any]) -> _ByAgent:
    batch: Any = batch_space(single, len(agents))
    space: _ByAgent
    if isinstance(batch, MultiDiscrete):
        space = _MultiDiscreteByAgent(batch.nvec, batch.dtype, start=batch.start)
    else:
        space = _BoxByAgent(batch.low, batch.high, batch.shape, batch.dtype)
    space.single, space.agents = single, agents
    return space


class PettingZooPufferEnv(_Emulated):
    """A PettingZoo env, parallel or AEC, with flat spaces and an entry for every possible agent.

    It is otherwise like `GymnasiumPufferEnv`. `masks` says whose next action counts.
    """

    _apis = ("parallel", "aec")

    @cached_property
    def observation_space(self) -> Any:
        """The space of `observations`. Called with an agent, it gives the space of one row."""
        return _callable_batch_space(self.single_observation_space, self.possible_agents)

    @cached_property
    def action_space(self) -> Any:
        """The space of a whole batch of actions. Called with an agent, it gives that of one."""
        return _callable_batch_space(self.single_action_space, self.possible_agents)

    @property
    def possible_agents(self) -> list[Any]:
        """The agents, in the order of their rows."""
        return list(self._group.structure.agent_names or ())

    @property
    def agents(self) -> list[Any]:
        """The agents whose next action counts."""
        return [agent for agent, live in self._by_agent(self.masks).items() if live]

    def reset(self, seed: int | None = None) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Return (observations, infos), each a dict by agent."""
        infos = self._begin(seed)
        return self._by_agent(self.observations.copy()), self._by_agent(infos)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Any]:
        """Take flat actions, as an array or by agent, and return five dicts by agent."""
        if isinstance(actions, Mapping):
            if not {*self.agents} <= actions.keys() <= {*self.possible_agents}:
                raise InvalidValue(f"actions are needed for {self.agents}, not {list(actions)}")
            idle = np.zeros_like(self.actions[0])
            actions = [actions.get(agent, idle) for agent in self.possible_agents]
        infos = self._advance(actions)
        return (
            self._by_agent(self.observations.copy()),
            self._by_agent(self.rewards.tolist()),
            self._by_agent(self.terminals.tolist()),
            self._by_agent(self.truncations.tolist()),
            self._by_agent(infos),
        )

    def _by_agent(self, rows: Any) -> dict[Any, Any]:
        return dict(zip(self.possible_agents, rows, strict=True))
