"""A vector env as a Gymnasium VectorEnv."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from puffer.adapters.rows import ByRow, Rows
from puffer.core.optional_masks import KEY as MASK
from puffer.core.seeding import MAX_SEED
from puffer.core.vec_env import VecEnv
from puffer.errors import InvalidType, InvalidValue, UsageError, checked_int, suggestion


def to_gymnasium(
    envs: VecEnv,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    *,
    copy: bool = True,
) -> "GymnasiumVectorEnv":
    """A vector env as a `gymnasium.vector.VectorEnv` with the env's own spaces, which owns it.

    Args:
        envs: From `puffer.make`. Each agent of a multi-agent env appears as an env of its own,
            which needs same-step mode, and agents that act on every step.
        autoreset_mode: One of Gymnasium's, or "next_step", "same_step" or "disabled".
        copy: If False, results may be views that the next step overwrites.
    """
    return GymnasiumVectorEnv(envs, _mode(autoreset_mode), copy)


def _mode(given: Any) -> AutoresetMode:
    modes = {mode.name.lower(): mode for mode in AutoresetMode}
    for name, mode in modes.items():
        if given in (mode, mode.value, name):
            return mode
    raise InvalidValue(f"unknown autoreset_mode {given!r}; {suggestion(str(given), modes)}")


class GymnasiumVectorEnv(VectorEnv):
    """The engine restarts an env at once. The later modes show that start when they are due to.

    Attributes:
        autoreset_mode: The mode in use, as on Gymnasium's own vector envs.
    """

    def __init__(self, envs: VecEnv, mode: AutoresetMode, copy: bool) -> None:
        self._rows = rows = Rows(envs, "to_gymnasium")
        if envs.agents_per_env > 1 and mode != AutoresetMode.SAME_STEP:
            raise InvalidValue(
                f"{envs.name} has {envs.agents_per_env} agents in an env, and one cannot wait for "
                'a reset while the others continue; pass autoreset_mode="same_step"'
            )
        self._envs, self._copy = envs, copy
        self.num_envs, self.autoreset_mode = rows.count, mode
        self.single_observation_space = rows.observation_space
        self.single_action_space = rows.action_space
        self.observation_space = batch_space(rows.observation_space, rows.count)
        self.action_space = batch_space(rows.action_space, rows.count)
        self.render_mode = rows.own_render_mode() or "rgb_array"
        self.metadata = rows.metadata() | {"autoreset_mode": mode}
        self._ended: np.ndarray | None = None  # the envs that show their last observation
        self._starts: ByRow = {}  # the infos of their next episodes

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        count = self.num_envs
        if seed is None:
            seeds: Any = [None] * count
        elif np.ndim(seed) == 0:
            seed = checked_int("seed", seed, 0, MAX_SEED)
            super().reset(seed=seed)
            seeds = range(seed, seed + count)
        else:
            seeds = seed
        if options is not None and not isinstance(options, Mapping):
            raise InvalidType(f"options must be a dict, not {options!r}")
        options = dict(options or {})
        chosen = np.asarray(options.pop("reset_mask", np.ones(count, bool)))
        if chosen.dtype != bool or chosen.shape != (count,):
            raise InvalidValue(f'options["reset_mask"] must hold {count} bools, not {chosen!r}')
        present = self._rows.reset(seeds, [options] * count, chosen)
        if self._ended is not None:
            self._set_ended(self._ended & ~chosen)
            self._starts = {row: info for row, info in self._starts.items() if not chosen[row]}
        return self._observations(), self._infos(present)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        envs, hold = self._envs, self._ended
        if hold is not None and self.autoreset_mode == AutoresetMode.DISABLED:
            raise UsageError(
                f"env {hold.argmax()}'s episode has ended, and autoreset is disabled; "
                'call reset(options={"reset_mask": ended}) first'
            )
        present, final = self._rows.step(actions, hold)
        ended = envs.terminals | envs.truncations
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            infos = self._infos(present)
            if ended.any():
                self._add_finals(infos, ended, final)
        else:
            shown, self._starts = self._starts, {}
            for row, info in present.items():
                (self._starts if ended[row] else shown)[row] = info
            self._set_ended(ended)
            infos = self._infos(shown | final)
        results = envs.rewards, envs.terminals, envs.truncations
        rewards, terminals, truncations = (one.copy() if self._copy else one for one in results)
        return self._observations(), rewards, terminals, truncations, infos

    def render(self) -> tuple[Any, ...]:
        return tuple(
            self._rows.frames() if self.render_mode == "rgb_array" else self.call("render")
        )

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each env."""
        return self._for_each_row(self._envs.call(name, *args, **kwargs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Read an attribute of each env."""
        return self._for_each_row(self._envs.get_attr(name))

    def set_attr(self, name: str, values: Any) -> None:
        """Give each env its entry of a list or tuple, or give them all any other value."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InvalidValue(f"there are {len(values)} values for {self.num_envs} envs")
        if all(value is values[0] for value in values):
            self._envs.set_attr(name, values[0])
        else:
            self._envs.set_attr_each(name, values[:: self._envs.agents_per_env])

    def close_extras(self, **kwargs: Any) -> None:
        self._envs.close()

    def _for_each_row(self, by_env: list[Any]) -> tuple[Any, ...]:
        return tuple(value for value in by_env for _ in range(self._envs.agents_per_env))

    def _set_ended(self, ended: np.ndarray) -> None:
        self._ended = ended if ended.any() else None

    def _observations(self) -> Any:
        rows = self._envs.observations
        if self._copy or self._ended is not None:
            rows = rows.copy()
        if self._ended is not None:
            ended = self._ended.nonzero()[0]
            rows[ended] = self._envs.final_observations.take(ended, axis=0)
        return self._rows.observations(rows)

    def _infos(self, by_row: ByRow) -> dict[str, Any]:
        infos: dict[str, Any] = {}
        for row in sorted(by_row):
            infos = self._add_info(infos, by_row[row], row)
        if self._rows.adds_masks:
            infos[MASK] = self._rows.action_masks(self._ended)
            infos[f"_{MASK}"] = np.ones(self.num_envs, bool)
        return infos

    def _add_finals(self, infos: dict[str, Any], ended: np.ndarray, final: ByRow) -> None:
        observations = np.full(self.num_envs, None, object)
        for row in ended.nonzero()[0].tolist():
            observations[row] = self._rows.final_observation(row)
        infos |= {"final_obs": observations, "_final_obs": ended}
        infos |= {"final_info": {}, "_final_info": ended.copy()}
        for row, info in final.items():
            self._add_info(infos["final_info"], info, row)
