"""One Ocean env as named agents, each of which lives once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from puffer.adapters.copies import EnvState
from puffer.adapters.pictures import Renderer
from puffer.core._actions import ActionWriter
from puffer.core.optional_masks import KEY as MASK
from puffer.errors import InvalidType, InvalidValue, UsageError
from puffer.ocean.env import OceanEnv, ocean_engine_of

_TRIAL_STEPS = 8


@dataclass
class Report:
    """What an agent learns from a step."""

    observation: np.ndarray = field(init=False)
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    info: dict[str, Any] = field(default_factory=dict)


def takes_turns(envs: OceanEnv) -> bool:
    """Whether one of several agents acts at a time, in a short trial on a spare env."""
    engine = ocean_engine_of(envs)
    with OceanEnv(engine.definition, params=engine.values, threads=1, seed=0, copy=False) as spare:
        spare.reset()
        for _ in range(_TRIAL_STEPS):
            if spare.masks.sum() > 1:
                return False
            spare.step(np.zeros_like(spare.actions))
    return envs.agents_per_env > 1


class Lives:
    """Slot 3 holds "agent_3" first, then "agent_3_1" and so on, since a name cannot be revived.

    The batch does not tell an agent that waits from one that is absent. So an agent appears with
    its first turn, reward or flag, unless `all_at_start`.
    """

    def __init__(self, envs: OceanEnv, all_at_start: bool, render_mode: str | None) -> None:
        self.envs, self._all_at_start = envs, all_at_start
        self.first_names = [f"agent_{slot}" for slot in range(envs.num_agents)]
        self.slots: dict[str, int] = {}  # of the living
        self._names: dict[int, str] = {}
        self._births = [0] * envs.num_agents
        self._actions = np.zeros(envs.actions.shape)
        self.engine = ocean_engine_of(envs)
        self._checker = ActionWriter(self.engine.batch)
        self.renderer = Renderer(self.engine, render_mode)

    def reset(self, seed: int | None) -> dict[str, Report]:
        self.envs.reset(None if seed is None else [seed])
        self.slots, self._names, self._births = {}, {}, [0] * len(self._births)
        self._actions[:] = 0
        if self._all_at_start:
            for slot in range(len(self._births)):
                self._name(slot)
        reports: dict[str, Report] = {}
        while not self.envs.masks.any() and not self._step(reports):
            pass
        return self._present(reports)

    def movers(self) -> list[str]:
        """The agents whose actions the next step needs."""
        return [name for name, slot in self.slots.items() if self.envs.masks[slot]]

    def choose(self, name: str, action: Any) -> None:
        """Keep an agent's action for the next step."""
        array, shape = np.asarray(action), self._actions.shape[1:]
        if array.dtype.kind not in "biuf":
            raise InvalidType(f"the action of {name} must be integers or floats, not {action!r}")
        if array.shape != shape:
            raise InvalidValue(f"the action of {name} must have shape {shape}, not {array.shape}")
        self._actions[self.slots[name]] = array

    def check_choices(self) -> None:
        """Refuse now what `step` would refuse."""
        self._checker.write(self._actions)

    def step(self) -> dict[str, Report]:
        """Step until somebody has a turn or the episode ends. Report on all who took part."""
        reports: dict[str, Report] = {}
        while not self._step(reports):
            if self.envs.masks.any():
                return self._present(reports)
        return reports

    def require_episode(self) -> None:
        if not self.slots:
            raise UsageError("step was called before reset, or after the episode ended")

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = dict.fromkeys(["engine", "_checker", "renderer"])
        return vars(self) | rebuilt | {"envs": EnvState.of(self.envs, self.renderer)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.envs, self.renderer = state["envs"].open()
        self.engine = ocean_engine_of(self.envs)
        self._checker = ActionWriter(self.engine.batch)

    def _step(self, reports: dict[str, Report]) -> bool:
        """Add one step's rewards and deaths to `reports`, and return whether the episode ended."""
        envs = self.envs
        self.renderer.step(self._actions)
        self._actions[:] = 0
        ended = envs.terminals | envs.truncations
        for slot in np.flatnonzero(ended | (envs.rewards != 0)).tolist():
            report = reports.setdefault(self._name(slot), Report())
            report.reward += envs.rewards.item(slot)
            if ended[slot]:
                report.terminated = envs.terminals.item(slot)
                report.truncated = envs.truncations.item(slot)
                self._retire(slot, report, envs.final_observations)
        if envs.env_resets[0]:
            for name, slot in list(self.slots.items()):  # listed at the start, and never born
                report = reports.setdefault(name, Report())
                report.terminated = True
                self._retire(slot, report, envs.observations)
            metrics = {name: column.item() for name, column in envs.episode_metrics.items()}
            for report in reports.values():
                report.info.update(metrics)
        return bool(envs.env_resets[0])

    def _name(self, slot: int) -> str:
        """The name of the slot's agent, who is new if the slot was empty."""
        if slot not in self._names:
            earlier = self._births[slot]
            name = self.first_names[slot] + (f"_{earlier}" if earlier else "")
            self._names[slot], self.slots[name] = name, slot
            self._births[slot] += 1
        return self._names[slot]

    def _retire(self, slot: int, report: Report, observations: np.ndarray) -> None:
        del self.slots[self._names.pop(slot)]
        report.observation = observations[slot].copy()
        if self.envs.action_masks is not None:
            report.info[MASK] = np.zeros(self.envs.action_masks.shape[1], np.int8)

    def _present(self, reports: dict[str, Report]) -> dict[str, Report]:
        """Add what the living see."""
        envs = self.envs
        for slot in np.flatnonzero(envs.masks).tolist():
            self._name(slot)
        observations, masks = envs.observations.copy(), envs.action_masks
        for name, slot in self.slots.items():
            report = reports.setdefault(name, Report())
            report.observation = observations[slot]
            if masks is not None:
                report.info[MASK] = masks[slot].astype(np.int8)
        return reports
