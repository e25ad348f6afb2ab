"""Shows each team only its own agents, in their own spaces."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from puffer.core.batch import Batch
from puffer.core.engine import Engine, Ready
from puffer.core.team_layout import TeamLayout
from puffer.errors import InvalidValue
from puffer.policy.actors import Actor, seed_actors
from puffer.rollout.play import fill_actions

_AS_THEY_ARE = ("rewards", "terminals", "truncations", "masks")
_AT_ENDS = ("episode_returns", "episode_lengths")
_MOST_NAMED = 12


def agent_names(engine: Engine) -> list[str]:
    """By slot. Agents with no names of their own are agent_0, agent_1 and so on."""
    structure = engine.structure
    if structure and structure.options.max_agents:
        raise InvalidValue("teams need agents with fixed slots, so they do not go with max_agents")
    names = structure and structure.agent_names
    return list(map(str, names or [f"agent_{slot}" for slot in range(engine.batch.spec.agents)]))


def slots_by_team(
    engine: Engine, teams: Mapping[str, Iterable[str]], is_everyone: bool = True
) -> dict[str, list[int]]:
    names, owners = agent_names(engine), dict[int, str]()
    for team, patterns in teams.items():
        for pattern in patterns:
            slots = [
                k for k, name in enumerate(names) if name == pattern or fnmatchcase(name, pattern)
            ]
            if not slots:
                raise InvalidValue(
                    f"the pattern {pattern!r} of team {team} matches no agent; "
                    f"{engine.name} has {_listed(names)}"
                )
            for slot in slots:
                if owners.setdefault(slot, team) != team:
                    raise InvalidValue(f"{names[slot]} is in two teams, {owners[slot]} and {team}")
    if is_everyone and (left := [name for slot, name in enumerate(names) if slot not in owners]):
        raise InvalidValue(f"every agent needs a team, but none has {_listed(left)}")
    return {team: sorted(slot for slot in owners if owners[slot] == team) for team in teams}


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)


class TeamEngine(Engine):
    """Some slots of every env of `joint`, which has been reset. Its owner steps that one.

    `exchange` takes the team's actions as joint rows, and returns once the envs have taken them.
    """

    def __init__(
        self,
        joint: Engine,
        slots: list[int],
        exchange: Callable[[np.ndarray], None] | None = None,
        wants_masks: bool = False,
    ) -> None:
        spec, self._joint, self._exchange = joint.batch.spec, joint, exchange
        self.layout = (
            joint.structure.team(spec, slots) if joint.structure else TeamLayout(spec, slots)
        )
        self.rows = (spec.agents * np.arange(joint.num_envs)[:, None] + slots).ravel()
        own = self.layout.spec
        if self.layout.has_padding_masks and not wants_masks and self._allows_all():
            own = replace(own, has_action_masks=False)
        super().__init__(joint.recipe, Batch(own, joint.num_envs))
        self.started, self._ready = True, Ready(self.every_row, slice(None), [])
        self.refresh()

    def refresh(self, lost: np.ndarray | None = None) -> None:
        """Take up what `joint` shows now."""
        ours, theirs, rows = self.batch, self._joint.batch, self.rows
        ours.observations[:] = self.layout.observations(theirs.observations[rows])
        ours.env_resets[:] = theirs.env_resets
        if ours.episode_metrics is not None:
            ours.episode_metrics[:] = theirs.episode_metrics
        for name in _AS_THEY_ARE:
            getattr(ours, name)[:] = getattr(theirs, name)[rows]
        if len(ended := np.flatnonzero(ours.terminals | ours.truncations)):
            finals = theirs.final_observations[rows[ended]]
            ours.final_observations[ended] = self.layout.observations(finals)
            for name in _AT_ENDS:
                getattr(ours, name)[ended] = getattr(theirs, name)[rows[ended]]
        if ours.action_masks is not None and theirs.action_masks is not None:
            ours.action_masks[:] = self.layout.action_masks(theirs.action_masks[rows])
        elif not self._allows_all():
            raise InvalidValue(
                f"{self.name} began to give action masks after its first reset; for teams, pass "
                "action_masks=True"
            )
        own_lost = (
            np.flatnonzero(np.isin(rows, lost)) if lost is not None and len(lost) else rows[:0]
        )
        self._ready = self._ready._replace(lost=own_lost)

    def send(self, actions: Any) -> None:
        assert self._exchange
        self._exchange(self.layout.actions(actions))

    def recv(self) -> Ready:
        return self._ready

    def snapshot(self) -> bytes:
        """It has no state of its own, but a wrapper around it may."""
        return b""

    def restore(self, data: bytes) -> None:
        self.refresh()

    def _allows_all(self) -> bool:
        joint = self._joint.batch
        if joint.action_masks is None:
            return True
        acting = self.rows[joint.masks[self.rows]]
        return bool(self.layout.action_masks(joint.action_masks[acting]).all())


class TeamActor(Actor):
    """Plays a team's rows of the joint batch, with an actor that sees only `team`."""

    def __init__(self, team: TeamEngine, actor: Actor) -> None:
        self._team, self._actor = team, actor

    def seed(self, seed: Any) -> None:
        self._actor.seed(seed)

    def act(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        self._team.refresh()
        own = self._actor.act(self._team.batch, np.searchsorted(self._team.rows, rows))
        return self._team.layout.actions(own)

    def reset(self, rows: np.ndarray) -> None:
        self._actor.reset(np.flatnonzero(np.isin(self._team.rows, rows)))


class ActorsBySlot(Actor):
    """`owners` has an index into `actors` for each of the batch's rows."""

    def __init__(self, actors: list[Actor], owners: np.ndarray) -> None:
        self._actors, self._owners = actors, owners

    def seed(self, seed: Any) -> None:
        seed_actors(self._actors, seed)

    def act(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        actions = np.zeros((len(rows), *batch.spec.action_shape))
        fill_actions(actions, self._actors, self._owners, batch, rows)
        return actions

    def reset(self, rows: np.ndarray) -> None:
        for actor in self._actors:
            actor.reset(rows)
