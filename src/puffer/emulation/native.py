"""Envs that write straight into the batch, and the driver that steps them."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.vector.utils import batch_space

from puffer.base import Infos, VecEnv
from puffer.batch import Batch, Spec
from puffer.emulation._loop import Driver, own_info, reset_arguments, unpack
from puffer.emulation.actions import ActionLayout, AgentActions
from puffer.emulation.values import BadData, SlotInfos, brief, exact_array
from puffer.errors import checked_int

_RESULTS = ("observations", "rewards", "terminals", "truncations")
_BUFFERS = (*_RESULTS, "masks", "actions", "action_masks", "final_observations")


def buffers(batch: Batch) -> dict[str, np.ndarray]:
    """The `buf` that lets a PufferEnv write into `batch`."""
    return {name: getattr(batch, name) for name in _BUFFERS if getattr(batch, name) is not None}


class PufferEnv:
    """The base class of a Python env that steps many agents at once, writing into arrays.

    A subclass sets `single_observation_space` (a Box), `single_action_space` and `num_agents`, and
    then calls `super().__init__(buf)`. That gives it `observations`, `rewards`, `terminals`,
    `truncations`, `masks` and `actions`, with a row for each agent. They keep their values between
    steps. Set `has_action_masks` to get `action_masks` too.

    When an agent's episode ends, `step` sets a flag, writes the last observation to
    `final_observations` and restarts that agent. Or it sets `done`, and `puffer.make`'s envs keep
    the last observations and call `reset`.
    """

    single_observation_space: Box
    single_action_space: Box | Discrete | MultiDiscrete
    num_agents: int
    has_action_masks = False
    done: bool = False

    def __init__(self, buf: Mapping[str, np.ndarray] | None = None) -> None:
        spec = self._spec()
        own = buffers(Batch(spec, 1))
        for name, array in own.items():
            given = own[name] = array if buf is None else buf.get(name, array)
            if (given.shape, given.dtype) != (array.shape, array.dtype):
                raise ValueError(
                    f"buf[{name!r}] must be {array.dtype} of shape {array.shape}, "
                    f"not {given.dtype} of shape {given.shape}"
                )
        self.observations, self.actions = own["observations"], own["actions"]
        self.rewards, self.masks = own["rewards"], own["masks"]
        self.terminals, self.truncations = own["terminals"], own["truncations"]
        self.action_masks = own.get("action_masks")
        self._final_observations = own["final_observations"]
        self.masks[:] = True
        if self.action_masks is not None:
            self.action_masks[:] = True
        self.agent_ids = np.arange(self.num_agents)
        self._infos: Any = []

    @cached_property
    def final_observations(self) -> np.ndarray:
        """Where to write an agent's last observation, on the step that sets its flag."""
        return self._final_observations

    @cached_property
    def observation_space(self) -> Space:
        """The space of `observations`."""
        return batch_space(self.single_observation_space, self.num_agents)

    @cached_property
    def action_space(self) -> Space:
        """The space of a whole batch of actions."""
        return batch_space(self.single_action_space, self.num_agents)

    @property
    def driver_env(self) -> "PufferEnv":
        """This env. PufferLib's policies read their spaces from it."""
        return self

    def reset(self, seed: int | None = None) -> tuple[Any, Any]:
        """Start every agent's episode, and return (observations, infos).

        `infos` is a list of dicts. One that is about a single agent gives its row as `agent_id`.
        """
        raise NotImplementedError

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Any]:
        """Write the arrays, and return (observations, rewards, terminals, truncations, infos)."""
        raise NotImplementedError

    def close(self) -> None:
        """Release whatever the env holds."""

    def async_reset(self, seed: int | None = None) -> None:
        """Reset, and leave the result for `recv`."""
        self._infos = self.reset(seed)[1]

    def send(self, actions: Any) -> None:
        """Step, and leave the result for `recv`."""
        self._infos = self.step(actions)[4]

    def recv(self) -> tuple[Any, ...]:
        """Return (observations, rewards, terminals, truncations, infos, agent_ids, masks)."""
        results = (getattr(self, name) for name in _RESULTS)
        return (*results, self._infos, self.agent_ids, self.masks)

    def _unwrapped(self) -> Any:
        """The env that a group should step in this one's place."""
        return self

    def _spec(self) -> Spec:
        for name in ("single_observation_space", "single_action_space", "num_agents"):
            if not hasattr(self, name):
                raise TypeError(f"{type(self).__name__} must set {name} before super().__init__")
        observation, action = self.single_observation_space, self.single_action_space
        if not isinstance(observation, Box):
            raise TypeError(f"single_observation_space must be a Box, not {observation}")
        layout = ActionLayout([AgentActions(action)])
        if layout.space != action and not _counts_from_zero(action):
            raise TypeError(
                "single_action_space must be a float32 or float64 Box, or a Discrete or 1-D "
                f"MultiDiscrete that starts at 0, not {action}"
            )
        agents = checked_int("num_agents", self.num_agents)
        return Spec(observation, layout.space, layout.choices, agents, self.has_action_masks)


def _counts_from_zero(space: Space) -> bool:
    if isinstance(space, Discrete):
        return bool(space.start == 0)
    return isinstance(space, MultiDiscrete) and space.nvec.ndim == 1 and not space.start.any()


def _is_done(env: Any) -> bool:
    done = getattr(env, "done", False)  # a subclass may use the name for an array of its own
    return isinstance(done, bool | np.bool_) and bool(done)


class NativeDriver(Driver):
    """Steps a PufferEnv, or made envs. Whatever it did not write in place is checked and copied."""

    def __init__(self, env: Any, batch: Batch) -> None:
        super().__init__(env, batch)
        self._restarted = False
        self._warned = False
        self._extra: Infos = []  # infos past the first that name the same row

    def reset(self, seed: int | None, options: dict[str, Any] | None, infos: Infos) -> None:
        super().reset(seed, options, infos)
        self._clear_own_results()

    def begin(self, seed: int | None, options: dict[str, Any] | None) -> SlotInfos:
        results = [getattr(self.batch, name).copy() for name in _RESULTS[1:]]
        result = self.env.reset(**reset_arguments(seed, options))
        observations, infos = unpack(result, 2, "reset")
        self._take(observations)
        for name, values in zip(_RESULTS[1:], results, strict=True):
            getattr(self.batch, name)[:] = values  # they are about the step that came before
        for slot in range(self.batch.spec.agents):
            self.open_life(slot)
        return self._by_slot(infos)

    def advance(self, infos: Infos) -> None:
        env, batch = self.env, self.batch
        if self._restarted:
            self._clear_own_results()
        self.count_actions()
        *results, own_infos = unpack(env.step(batch.actions.copy()), 5, "step")
        self._take(*results)
        current, done = self._by_slot(own_infos), _is_done(env)
        if done:
            batch.truncations[batch.masks & ~batch.terminals] = True
        ended = self.settle()
        if ended:
            self._keep_final_observations(done)
        if done:
            self._flush(infos)
            self.restart(current, infos)
            self._restarted = True
        else:
            batch.env_resets[0] = restarted = ended == batch.spec.agents
            self.start = {} if restarted else None
            self.report(current, {}, infos)

    def report(self, current: SlotInfos, finals: SlotInfos, infos: Infos) -> None:
        super().report(current, finals, infos)
        self._flush(infos)

    def _flush(self, infos: Infos) -> None:
        infos += self._extra
        self._extra.clear()

    def _clear_own_results(self) -> None:
        self._restarted = False
        for name in _RESULTS[1:]:
            if isinstance(array := getattr(self.env, name), np.ndarray):
                array.fill(0)

    def _take(self, *results: Any) -> None:
        for name, value in zip(_RESULTS, results, strict=False):
            self._copy(name, getattr(self.env, name) if isinstance(value, Mapping) else value)
        self._copy("masks", self.env.masks)
        if self.batch.action_masks is not None:
            self._copy("action_masks", self.env.action_masks)

    def _copy(self, name: str, value: Any, rows: Any = Ellipsis) -> None:
        target = getattr(self.batch, name)
        if value is not target:
            target[rows] = exact_array(value, target.shape, target.dtype, name)[rows]

    def _keep_final_observations(self, done: bool) -> None:
        env, batch = self.env, self.batch
        rows = batch.terminals | batch.truncations
        if isinstance(env, VecEnv) or "final_observations" in vars(env):
            self._copy("final_observations", env.final_observations, rows)
            return
        batch.final_observations[rows] = batch.observations[rows]
        if not done and not self._warned and (batch.truncations & ~batch.terminals).any():
            self._warned = True
            warnings.warn(
                f"{type(env).__name__} truncates episodes without writing final_observations, so "
                "a learner will bootstrap from the observation after its restart",
                stacklevel=2,
            )

    def _by_slot(self, infos: Any) -> SlotInfos:
        if isinstance(infos, Mapping):
            infos = [infos]
        if not isinstance(infos, list | tuple | None):
            raise BadData(f"infos = {brief(infos)}, but it must be a list of dicts")
        by_slot: SlotInfos = {}
        for info in filter(None, map(own_info, infos or ())):
            slot = info.get("agent_id")
            if isinstance(slot, int | np.integer) and 0 <= slot < self.batch.spec.agents:
                slot = int(info.pop("agent_id"))
            else:
                slot = 0
            if by_slot.setdefault(slot, info) is not info:
                self._extra.append(self.label(info, slot))
        return by_slot
