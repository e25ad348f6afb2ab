"""The base class of Python envs that write straight into the batch."""

from collections.abc import Mapping
from functools import cached_property, singledispatch
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.vector.utils import batch_space

from puffer.core.batch import Batch, Spec
from puffer.emulation.actions import ActionLayout, AgentActions
from puffer.emulation.observations import ObservationLayout
from puffer.emulation.tree import Analyser
from puffer.errors import InvalidType, InvalidValue, checked_int

RESULTS = ("observations", "rewards", "terminals", "truncations")
_BUFFERS = (*RESULTS, "masks", "actions", "action_masks", "final_observations")


def buffers(batch: Batch) -> dict[str, np.ndarray]:
    """The `buf` that lets a PufferEnv write into `batch`."""
    return {name: getattr(batch, name) for name in _BUFFERS if getattr(batch, name) is not None}


def layout_of(space: Space) -> ObservationLayout:
    return ObservationLayout([Analyser((), {}).analyse(space)])


class PufferEnv:
    """The base class of a Python env that steps many agents at once, writing into arrays.

    A subclass sets the two spaces and `num_agents`, and then calls `super().__init__(buf)`. That
    gives it the arrays, with a row for each agent. They keep their values between steps.

    When an agent's episode ends, `step` sets its row of `terminals` or `truncations`, writes the
    last observation to `final_observations` and resets that agent. Or it sets `done`, and
    `puffer.make`'s envs keep the last observations and call `reset`.

    Attributes:
        single_observation_space: Of one agent. If it is a Dict or a Tuple, `observations` and
            `final_observations` are nested likewise, with an array for each part.
        single_action_space: A float Box, or a Discrete or 1-D MultiDiscrete that starts at 0.
        num_agents: The rows in each array.
        has_action_masks: Set it before `super().__init__` to get `action_masks`.
        done: Whether the env needs a `reset`, which must clear it.
        observations: What each agent acts on next.
        rewards: Each agent's reward for the step just taken.
        terminals: Whether that step ended the agent's episode by its rules.
        truncations: Whether that step cut the agent's episode short.
        masks: Whether the agent's next action counts. All start true.
        action_masks: Which actions are legal, or None.
        actions: The actions last sent.
        agent_ids: The number of each row, for `recv`.
    """

    single_observation_space: Space
    single_action_space: Box | Discrete | MultiDiscrete
    num_agents: int
    has_action_masks = False
    done: bool = False

    def __init__(self, buf: Mapping[str, np.ndarray] | None = None) -> None:
        spec, layout = self._spec(), layout_of(self.single_observation_space)
        own = buffers(Batch(spec, 1))
        for name, array in own.items():
            given = own[name] = array if buf is None else buf.get(name, array)
            if (given.shape, given.dtype) != (array.shape, array.dtype):
                raise InvalidValue(
                    f"buf[{name!r}] must be {array.dtype} of shape {array.shape}, "
                    f"not {given.dtype} of shape {given.shape}"
                )
        self.observations, self.actions = layout.unflatten(own["observations"]), own["actions"]
        self.rewards, self.masks = own["rewards"], own["masks"]
        self.terminals, self.truncations = own["terminals"], own["truncations"]
        self.action_masks = own.get("action_masks")
        self._final_observations = layout.unflatten(own["final_observations"])
        self.masks[:] = True
        if self.action_masks is not None:
            self.action_masks[:] = True
        self.agent_ids = np.arange(self.num_agents)
        self._infos: Any = []

    @cached_property
    def final_observations(self) -> Any:
        """Where to write an agent's last observation, on the step that ends its episode."""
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
        results = (getattr(self, name) for name in RESULTS)
        return (*results, self._infos, self.agent_ids, self.masks)

    def _spec(self) -> Spec:
        for name in ("single_observation_space", "single_action_space", "num_agents"):
            if not hasattr(self, name):
                raise InvalidType(f"{type(self).__name__} must set {name} before super().__init__")
        observation, action = self.single_observation_space, self.single_action_space
        rows = layout_of(observation)
        layout = ActionLayout([AgentActions(action)])
        if layout.space != action and not _counts_from_zero(action):
            raise InvalidType(
                "single_action_space must be a float32 or float64 Box, or a Discrete or 1-D "
                f"MultiDiscrete that starts at 0, not {action}"
            )
        agents = checked_int("num_agents", self.num_agents)
        return Spec(rows.space, layout.space, layout.choices, agents, self.has_action_masks)


@singledispatch
def unwrapped(env: Any) -> Any:
    """The env that a group should step in this one's place."""
    return env


def _counts_from_zero(space: Space) -> bool:
    if isinstance(space, Discrete):
        return bool(space.start == 0)
    return isinstance(space, MultiDiscrete) and space.nvec.ndim == 1 and not space.start.any()
