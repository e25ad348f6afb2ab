"""A vector env as the other libraries see them: each row is one env, with its own spaces."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from puffer.adapters.pictures import ocean_metadata
from puffer.core.engine import Infos
from puffer.core.vec_env import VecEnv, engine_of
from puffer.emulation.structure import Structure
from puffer.errors import InvalidType, InvalidValue, UsageError, checked_int
from puffer.ocean.env import OceanEngine

ByRow = dict[int, dict[str, Any]]

_LABELS = ("env_id", "agent_id", "final_info")


class Rows:
    """Translates between the batch and the env's own observations, actions and infos."""

    def __init__(self, envs: VecEnv, adapter: str) -> None:
        if not isinstance(envs, VecEnv):
            raise InvalidType(f"{adapter} needs envs from puffer.make, not {envs!r}")
        if not isinstance(envs.observations, np.ndarray):
            raise InvalidValue(f"{adapter} gives NumPy arrays; make the envs without `device`")
        if envs.batch_size < envs.num_envs:
            raise InvalidValue(f"{adapter} steps every env at once; make them without batch_size")
        self.envs, self.count, self._adapter = envs, envs.num_agents, adapter
        self._engine = engine = engine_of(envs)
        self._structure: Structure | None = engine.structure
        observation: Space = envs.single_observation_space
        action, api = envs.single_action_space, "native"
        if structure := self._structure:
            if len(structure.roles) > 1:
                raise InvalidValue(f"{adapter} needs agents that all have the same spaces")
            observation, action = structure.observation_space(), structure.action_space()
            api = structure.api
        # Copies, so that seeding an adapter's space leaves every other alone.
        self.observation_space, self.action_space = copy.deepcopy((observation, action))
        # A Gymnasium or PettingZoo env shows its masks itself.
        self.adds_masks = api == "native" and envs.action_masks is not None
        one_agent = engine.recipe.source.is_ocean and envs.agents_per_env == 1
        self._may_idle = not (one_agent or api == "gymnasium")

    def observations(self, rows: np.ndarray) -> Any:
        """A value of the batched space. Its arrays may be views of `rows`."""
        if self._structure is None:
            return rows
        return _contiguous(self._structure.own_observations(rows))

    def final_observation(self, row: int) -> Any:
        flat = self.envs.final_observations[row]
        return self._structure.own_observation(flat) if self._structure else flat.copy()

    def action_masks(self, ended: np.ndarray | None = None) -> np.ndarray:
        """Masks that `Space.sample` takes. After a last observation, no action is ruled out."""
        assert self.envs.action_masks is not None
        masks = self.envs.action_masks.astype(np.int8)
        if ended is not None:
            masks[ended] = 1
        return masks

    def step(self, actions: Any, hold: np.ndarray | None = None) -> tuple[ByRow, ByRow]:
        """Return the infos of the present observations, and those of the final ones."""
        self._engine.require_ready("step")
        if self._structure:
            actions = self._structure.flat_actions(actions, self.count)
        present, final = self._by_row(self._engine.step(actions, hold))
        batch = self._engine.batch
        if batch.episode_metrics is not None:
            for row in np.flatnonzero(batch.env_resets.repeat(batch.spec.agents)).tolist():
                numbers = batch.episode_metrics[row // batch.spec.agents].tolist()
                final.setdefault(row, {}).update(zip(batch.spec.metrics, numbers, strict=True))
        return present, final

    def reset(self, seeds: Sequence[Any], options: Sequence[Any], chosen: np.ndarray) -> ByRow:
        """Reset the rows in `chosen`. The seed and options of an env's first row are the env's."""
        envs, agents = self.envs, self.envs.agents_per_env
        if len(seeds) != self.count or len(options) != self.count:
            raise InvalidValue(f"seeds and options need an entry for each of the {self.count} envs")
        if not np.array_equal(chosen, chosen[::agents].repeat(agents)):
            raise InvalidValue(f"the {agents} rows of one {envs.name} env must be reset together")
        seeds, options = seeds[::agents], options[::agents]
        numbers = [0 if seed is None else seed for seed in seeds]
        groups: dict[tuple[bool, int], list[int]] = {}  # the envs that one call can reset
        for env in np.flatnonzero(chosen[::agents]).tolist():
            groups.setdefault((seeds[env] is None, id(options[env] or None)), []).append(env)
        if len(groups) > 1 and chosen.all() and not self._engine.started:
            envs.reset()
        infos: Infos = []
        for first, *others in groups.values():
            mask = np.zeros(envs.num_envs, bool)
            mask[[first, *others]] = True
            seed = None if seeds[first] is None else numbers
            infos += envs.reset(seed, options[first] or None, mask)[1]
        return self._by_row(infos)[0]

    def envs_of(self, rows: Iterable[int]) -> list[int]:
        agents, last = self.envs.agents_per_env, self.count - 1
        return [checked_int("an env's index", row, 0, last) // agents for row in rows]

    def own_render_mode(self) -> str | None:
        try:
            return self.envs.get_attr("render_mode", 0)[0]
        except AttributeError:
            return None

    def metadata(self) -> dict[str, Any]:
        if isinstance(self._engine, OceanEngine):
            return ocean_metadata(self._engine)
        try:
            return dict(self.envs.get_attr("metadata", 0)[0])
        except AttributeError:
            return {}

    def frames(self) -> list[np.ndarray]:
        frames = [self.envs.render(env) for env in range(self.envs.num_envs)]
        return [frames[env] for env in self.envs_of(range(self.count))]

    def _by_row(self, infos: Infos) -> tuple[ByRow, ByRow]:
        if self._may_idle and not self.envs.masks.all():
            raise UsageError(
                f"{self._adapter} treats each agent as an env that acts on every step, but an "
                f"agent of {self.envs.name} is absent or waiting; use the envs themselves, with "
                "their masks, or PettingZoo's API"
            )
        present: ByRow = {}
        final: ByRow = {}
        for info in infos:
            row = info["agent_id"]
            if "final_info" in info:
                final[row] = info["final_info"]
            if info.pop("worker_restarted", False):  # it explains the truncation
                final.setdefault(row, {})["worker_restarted"] = True
            present.setdefault(row, {}).update(_unlabelled(info))
        return present, final


def _unlabelled(info: dict[str, Any]) -> dict[str, Any]:
    """The info as the env gave it."""
    for label in _LABELS:
        info.pop(label, None)
        if f"own_{label}" in info:
            info[label] = info.pop(f"own_{label}")
    return info


def _contiguous(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _contiguous(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_contiguous, value))
    return np.asarray(value, order="C") if isinstance(value, np.ndarray) else value
