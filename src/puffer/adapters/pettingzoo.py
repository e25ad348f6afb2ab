"""An Ocean env under either of PettingZoo's APIs."""

import copy
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from pettingzoo import AECEnv, ParallelEnv

from puffer.adapters.lives import Lives, Report, takes_turns
from puffer.adapters.pictures import ocean_metadata
from puffer.errors import InvalidType, InvalidValue, UsageError, suggestion
from puffer.ocean import catalog
from puffer.ocean.definition import Definition
from puffer.ocean.env import OceanEnv

_APIS = ("auto", "aec", "parallel")


def adapt(env: Any, api: str, render_mode: str | None, params: dict[str, Any]) -> Any:
    if api not in _APIS:
        raise InvalidValue(f"unknown api {api!r}; {suggestion(str(api), _APIS)}")
    if isinstance(env, str | os.PathLike):
        env = OceanEnv(Definition.load(env), params=params, threads=1, copy=False)
    elif not isinstance(env, OceanEnv) or env.num_envs != 1:
        raise InvalidType(f"to_pettingzoo needs one Ocean env on the CPU, or its name, not {env!r}")
    elif params:
        raise InvalidType(f"{', '.join(params)} cannot apply to an env that is already made")
    in_turn = takes_turns(env)
    kind = OceanAECEnv if api == "aec" or (api == "auto" and in_turn) else OceanParallelEnv
    return kind(Lives(env, in_turn, render_mode))


class _Named:
    """What the two APIs have in common."""

    def __init__(self, lives: Lives) -> None:
        self._lives, self.render_mode = lives, lives.renderer.mode
        self.metadata = ocean_metadata(lives.engine) | {"name": lives.envs.name}
        self.agents: list[str] = []
        header = lives.engine.definition.header
        if not (header.is_file() and catalog.defines(header, "ENV_HAS_RESPAWN")):
            self.possible_agents = list(lives.first_names)
        self._action_spaces: dict[int, Space] = {}  # by slot, so that each can be seeded

    def observation_space(self, agent: str) -> Space:
        return self._lives.envs.single_observation_space

    def action_space(self, agent: str) -> Space:
        match = re.fullmatch(r"agent_(\d+)(_\d+)?", str(agent))
        if not match or (slot := int(match[1])) >= len(self._lives.first_names):
            raise InvalidValue(f"{self.metadata['name']} has no agent {agent!r}")
        if slot not in self._action_spaces:
            self._action_spaces[slot] = copy.deepcopy(self._lives.envs.single_action_space)
        return self._action_spaces[slot]

    def render(self) -> np.ndarray | None:
        return self._lives.renderer.frame(ended=not self._lives.slots)

    def close(self) -> None:
        self._lives.envs.close()

    def _list(self, agents: Any) -> None:
        self.agents = list(agents)
        if hasattr(self, "possible_agents"):  # an env may bring an agent back without `respawn`
            known = set(self.possible_agents)
            self.possible_agents += [agent for agent in self.agents if agent not in known]


class OceanParallelEnv(_Named, ParallelEnv):
    """An agent that waits for its turn stays listed, and its action is ignored."""

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        reports = self._lives.reset(seed)
        self._list(self._lives.slots)
        return _each(reports, "observation"), _each(reports, "info")

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        lives = self._lives
        lives.require_episode()
        if not isinstance(actions, Mapping):
            raise InvalidType(f"actions must be a dict by agent, not {type(actions).__name__}")
        for agent in lives.movers():
            if agent not in actions:
                raise InvalidValue(f"there is no action for {agent}")
            lives.choose(agent, actions[agent])
        reports = lives.step()
        self._list(lives.slots)
        return (
            _each(reports, "observation"),
            _each(reports, "reward"),
            _each(reports, "terminated"),
            _each(reports, "truncated"),
            _each(reports, "info"),
        )


class OceanAECEnv(_Named, AECEnv):
    """Agents that act at the same time choose one after another, and then the env steps."""

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._cumulative_rewards: dict[str, float] = {}
        self._take_in(self._lives.reset(seed))

    def observe(self, agent: str) -> np.ndarray:
        return self._observations[agent].copy()

    def step(self, action: Any) -> None:
        if not self.agents:
            raise UsageError("step was called before reset, or after the episode ended")
        agent = self.agent_selection
        if agent not in self._lives.slots:
            self._was_dead_step(action)
        else:
            self._lives.choose(agent, action)
            self._lives.check_choices()
            self._cumulative_rewards[agent] = 0.0
            if len(self._queue) == 1:
                self._take_in(self._lives.step())
                return
            self._clear_rewards()
        del self._queue[0]
        self.agent_selection = self._queue[0] if self._queue else agent

    def _take_in(self, reports: dict[str, Report]) -> None:
        self._list(reports)
        self._observations = _each(reports, "observation")
        self.rewards = _each(reports, "reward")
        self.terminations = _each(reports, "terminated")
        self.truncations = _each(reports, "truncated")
        self.infos = _each(reports, "info")
        earlier = self._cumulative_rewards
        self._cumulative_rewards = {
            agent: earlier.get(agent, 0.0) + reward for agent, reward in self.rewards.items()
        }
        dead = [agent for agent in reports if agent not in self._lives.slots]
        self._queue = dead + self._lives.movers()
        self.agent_selection = self._queue[0]


def _each(reports: dict[str, Report], field: str) -> dict[str, Any]:
    return {agent: getattr(report, field) for agent, report in reports.items()}
