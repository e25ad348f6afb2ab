"""The description of an env's own spaces, and of how they map to flat rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import Space

from puffer.batch import Spec
from puffer.emulation import masks
from puffer.emulation.actions import ActionLayout, AgentActions, Part
from puffer.emulation.observations import ObservationLayout
from puffer.emulation.tree import Analyser, Node

Api = Literal["gymnasium", "parallel", "aec", "native"]


@dataclass(frozen=True)
class Options:
    """The arguments of `puffer.make` that shape emulation."""

    drop: tuple[Any, ...] = ()
    encoders: Mapping[Any, Any] = field(default_factory=dict)
    max_agents: int | None = None
    action_masks: bool | None = None  # None: find out


@dataclass(frozen=True)
class Role:
    """The spaces of one kind of agent."""

    observation: Node
    action: Part
    mask_in_observation: bool
    actions: AgentActions = field(compare=False)

    @classmethod
    def of(cls, observation: Space, action: Space, analyser: Analyser, options: Options) -> "Role":
        tree, actions = analyser.analyse(observation), AgentActions(action)
        has_mask = options.action_masks is not False and masks.is_in_observation(
            observation, sum(actions.choices)
        )
        return cls(tree, actions.root, has_mask, actions)


@dataclass(frozen=True, repr=False)
class Structure:
    """What a group of envs has in common. Two are equal if their envs can share a batch.

    Where a method takes `slot`, that is an agent's row within its env; it matters only if the
    agents' spaces differ. The env's "own" spaces are those left after `drop` and `encoders`.
    """

    api: Api
    roles: tuple[Role, ...]
    slot_roles: tuple[int, ...] = (0,)  # an index into `roles` for each slot
    agent_names: tuple[Any, ...] | None = None  # by slot, if each slot belongs to one agent
    mask_in_info: bool = False  # for a native env: it writes masks
    options: Options = field(default_factory=Options, compare=False)

    @cached_property
    def observations(self) -> ObservationLayout:
        return ObservationLayout([role.observation for role in self.roles])

    @cached_property
    def actions(self) -> ActionLayout:
        return ActionLayout([role.actions for role in self.roles])

    @cached_property
    def spec(self) -> Spec:
        gives_masks = self.mask_in_info or any(role.mask_in_observation for role in self.roles)
        return Spec(
            self.observations.space,
            self.actions.space,
            self.actions.choices,
            len(self.slot_roles),
            gives_masks or self.actions.is_padded,
            self._float_limits(),
        )

    def observation_space(self, slot: int = 0) -> Space:
        """The env's own observation space."""
        return self._role(slot).observation.space

    def action_space(self, slot: int = 0) -> Space:
        """The env's own action space."""
        return self._role(slot).action.space

    def unflatten(self, rows: Any) -> Any:
        """Views of flat rows, NumPy or torch, in the env's own nesting. Strings stay bytes."""
        return self.observations.unflatten(rows)

    def own_observation(self, row: np.ndarray, slot: int = 0) -> Any:
        """One flat row as a new value of `observation_space(slot)`."""
        return self.observations.own(self._role(slot).observation, row)

    def own_observations(self, rows: np.ndarray) -> Any:
        """Flat rows as a value of `batch_space(observation_space())`. Its arrays are views."""
        return self.observations.own_batch(self._only_role().observation, rows)

    def flat_actions(self, actions: Any, count: int) -> np.ndarray:
        """A value of `batch_space(action_space(), count)` as rows for `step`."""
        return self.actions.flatten(self._only_role().actions, actions, count)

    def require_same(self, other: "Structure", index: int, other_index: int) -> None:
        """Refuse to put env `other_index`, which has `other`, in a batch with env `index`."""
        if other != self:
            raise ValueError(
                f"the envs' spaces differ: env {index} has {self}, "
                f"but env {other_index} has {other}"
            )

    def __repr__(self) -> str:
        parts = [
            f"observations {role.observation.space} and actions {role.action.space}"
            for role in self.roles
        ]
        if self.mask_in_info:
            parts.append("action masks")
        if self.api != "gymnasium":
            agents: Sequence[Any] | int = self.agent_names or len(self.slot_roles)
            parts.append(f"{self.api} agents: {agents}")
        return ", ".join(parts)

    def _float_limits(self) -> tuple[tuple[float, ...], ...]:
        limits = self.actions.float_limits()
        if limits is None:
            return ()
        if self.agent_names is None:  # any kind of agent may take any slot
            limits[:] = limits.min(axis=0)
        return tuple(tuple(limits[role].tolist()) for role in self.slot_roles)

    def _role(self, slot: int) -> Role:
        return self.roles[self.slot_roles[slot]]

    def _only_role(self) -> Role:
        if len(self.roles) > 1:
            raise ValueError("the agents' spaces differ, so they have no batched form of their own")
        return self.roles[0]
