"""The description of an env's own spaces, and of how they map to flat rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import Space

from puffer.core.batch import Field, Spec
from puffer.core.recipe import Options
from puffer.core.team_layout import TeamLayout
from puffer.emulation import masks, records
from puffer.emulation.actions import ActionLayout, AgentActions, Part
from puffer.emulation.flattening import flatten
from puffer.emulation.observations import ObservationLayout
from puffer.emulation.old_gym import gymnasium_space
from puffer.emulation.teams import OwnSpaces
from puffer.emulation.tree import Analyser, Node
from puffer.errors import InvalidValue

Api = Literal["gymnasium", "players", "parallel", "aec", "native"]

_MOST_CATEGORIES = 4096  # a Discrete field with more is read as a number


@dataclass(frozen=True)
class AgentSpaces:
    """The spaces of one kind of agent."""

    observation: Node
    action: Part
    mask_in_observation: bool
    actions: AgentActions = field(compare=False)

    @classmethod
    def of(
        cls, observation: Space, action: Space, analyser: Analyser, options: Options
    ) -> "AgentSpaces":
        observation, action = gymnasium_space(observation), gymnasium_space(action)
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
    roles: tuple[AgentSpaces, ...]
    slot_roles: tuple[int, ...] = (0,)  # an index into `roles` for each slot
    agent_names: tuple[Any, ...] | None = None  # by slot, if each slot belongs to one agent
    mask_in_info: bool = False  # for a native env: it writes masks
    optional_masks: bool = False  # whether the infos really have masks is not known
    mask_in_method: bool = False  # an `action_masks` method gives those that no info has
    normalizes_observations: bool = field(default=False, compare=False)  # by a wrapper
    normalizes_rewards: bool = field(default=False, compare=False)  # `episode_returns` undoes it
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
            (gives_masks and not self.optional_masks)
            or self.mask_in_method
            or self.actions.is_padded,
            self._float_limits(),
            tuple(map(_field, self.observations.fields.values())),
            self.optional_masks,
            slot_bounds=self._slot_bounds(),
            action_form=self.actions.form(),
        )

    @cached_property
    def emulated(self) -> dict[str, Any]:
        """PufferLib's description of a row."""
        return records.emulated(self.observations)

    def observation_space(self, slot: int = 0) -> Space:
        """The env's own observation space."""
        return self._role(slot).observation.space

    def action_space(self, slot: int = 0) -> Space:
        """The env's own action space."""
        return self._role(slot).action.space

    def unflatten(self, rows: Any) -> Any:
        """Views of flat rows, NumPy or torch, in the env's own nesting. Strings stay bytes."""
        return self.observations.unflatten(rows)

    def flatten(self, nested: Any) -> np.ndarray:
        """New rows, from values that are nested as `unflatten` gives them."""
        return flatten(self.observations, nested)

    def own_observation(self, row: np.ndarray, slot: int = 0) -> Any:
        """One flat row as a new value of `observation_space(slot)`."""
        return self.observations.own(self._role(slot).observation, row)

    def own_observations(self, rows: np.ndarray) -> Any:
        """Flat rows as a value of `batch_space(observation_space())`. Its arrays are views."""
        return self.observations.own_batch(self._only_role().observation, rows)

    def flat_actions(self, actions: Any, count: int) -> np.ndarray:
        """A value of `batch_space(action_space(), count)` as rows for `step`."""
        return self.actions.flatten(self._only_role().actions, actions, count)

    def team(self, joint: Spec, slots: list[int]) -> TeamLayout:
        """`joint` is this structure's spec, with action masks as they are by now."""
        kept = list(dict.fromkeys(self.slot_roles[slot] for slot in slots))
        own = replace(
            self,
            roles=tuple(self.roles[role] for role in kept),
            slot_roles=tuple(kept.index(self.slot_roles[slot]) for slot in slots),
            agent_names=self.agent_names and tuple(self.agent_names[slot] for slot in slots),
        )
        return OwnSpaces(joint, slots, self, own)

    def require_same(self, other: "Structure", index: int, other_index: int) -> None:
        """Refuse to put env `other_index`, which has `other`, in a batch with env `index`."""
        if other != self:
            raise InvalidValue(
                f"the envs' spaces differ: env {index} has {self}, "
                f"but env {other_index} has {other}"
            )

    def __repr__(self) -> str:
        parts = [
            f"observations {role.observation.space} and actions {role.action.space}"
            for role in self.roles
        ]
        if self.mask_in_method or (self.mask_in_info and not self.optional_masks):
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

    def _slot_bounds(self) -> tuple[tuple[tuple[float, ...], ...], ...]:
        bounds = self.actions.own_bounds()
        if bounds is None or self.agent_names is None:  # any kind of agent may take any slot
            return ()
        return tuple(tuple(map(tuple, bounds[role].tolist())) for role in self.slot_roles)

    def _role(self, slot: int) -> AgentSpaces:
        return self.roles[self.slot_roles[slot]]

    def _only_role(self) -> AgentSpaces:
        if len(self.roles) > 1:
            raise InvalidValue(
                "the agents' spaces differ, so they have no batched form of their own"
            )
        return self.roles[0]


def _field(field: Any) -> Field:
    """What a policy needs to know of a field of the row."""
    starts, counts = (), ()
    if field.kind == "discrete":
        lows, highs = field.box.low.ravel().tolist(), field.box.high.ravel().tolist()
        sizes = [high - low + 1 for low, high in zip(lows, highs, strict=True)]
        if max(sizes, default=0) <= _MOST_CATEGORIES:
            starts, counts = tuple(lows), tuple(sizes)
    name = ".".join(map(str, field.path))
    return Field(name, field.kind, field.dtype.name, field.box.shape, field.offset, starts, counts)
