"""Several players behind Gymnasium's API: Tuple spaces, and a list of rewards."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from puffer.core.optional_masks import KEY
from puffer.core.values import BadData, brief
from puffer.emulation import old_gym

_SEQUENCES = (spaces.Tuple, list, tuple)


def possible_players(env: Any) -> int:
    """How many players the env's spaces have an entry for, or 0. It may yet be a single agent."""
    observations = _entries(getattr(env, "observation_space", None))
    actions = _entries(getattr(env, "action_space", None)) if observations else []
    return len(actions) if len(actions) == len(observations) > 1 else 0


def has_listed_spaces(env: Any) -> bool:
    """Whether it has a plain list or tuple of spaces, which no single agent has."""
    return any(isinstance(one, list | tuple) for one in (env.observation_space, env.action_space))


def pays_each_player(spare: Any) -> bool:
    """Step an env that will not be used again, and see if it gives a reward for each entry."""
    joint = spaces.Tuple(copy.deepcopy(_entries(spare.action_space)), seed=0)
    old_gym.reset(spare, {"seed": 0})
    return np.size(old_gym.step_results(spare.step(joint.sample()))[1]) == len(joint) > 1


def _entries(space: Any) -> list[Any]:
    space = old_gym.gymnasium_space(space)
    if not isinstance(space, _SEQUENCES):
        return []
    return [old_gym.gymnasium_space(entry) for entry in space]


class Players:
    """Such an env under PettingZoo's parallel API."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._joint = list if isinstance(env.action_space, list) else tuple
        observations, actions = _entries(env.observation_space), _entries(env.action_space)
        # The env takes an action for every player on every step, so none ever leaves `agents`.
        self.agents = self.possible_agents = [f"agent_{i}" for i in range(len(actions))]
        self.observation_space = dict(zip(self.agents, observations, strict=True)).__getitem__
        self.action_space = dict(zip(self.agents, actions, strict=True)).__getitem__

    def reset(self, **arguments: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        result = old_gym.reset(self._env, arguments)
        observations, info = old_gym.reset_results(result, self._env.observation_space)
        return in_order(observations, self.agents, "observations"), self._infos(info)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        result = old_gym.step_results(self._env.step(self._joint(actions.values())))
        observations, rewards, terminated, truncated, info = result
        return (
            in_order(observations, self.agents, "observations"),
            self._shared_or_own(rewards, "rewards"),
            self._shared_or_own(terminated, "terminated"),
            self._shared_or_own(truncated, "truncated"),
            self._infos(info),
        )

    def _shared_or_own(self, value: Any, label: str) -> dict[str, Any]:
        if _is_sequence(value):
            return in_order(value, self.agents, label)
        return dict.fromkeys(self.agents, value)

    def _infos(self, info: Any) -> dict[str, Any]:
        """One dict for all goes to the first player, but for each one's own action mask."""
        if _is_sequence(info):
            return in_order(info, self.agents, "info")
        if not isinstance(info, Mapping) or info.get(KEY) is None:
            return {self.agents[0]: info}
        infos = {
            agent: {KEY: mask} for agent, mask in in_order(info[KEY], self.agents, KEY).items()
        }
        return infos | {self.agents[0]: {**info, **infos[self.agents[0]]}}


def in_order(values: Any, agents: list[Any], label: str) -> dict[Any, Any]:
    """A dict by agent, from a sequence with an entry for each."""
    if not _is_sequence(values) or len(values) != len(agents):
        raise BadData(f"{label} = {brief(values)}, but it needs an entry for {len(agents)} agents")
    return dict(zip(agents, values, strict=True))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)
