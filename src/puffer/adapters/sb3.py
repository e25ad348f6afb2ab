"""A vector env as a Stable-Baselines3 VecEnv."""

import re
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv as SB3VecEnv

from puffer.adapters.rows import ByRow, Rows
from puffer.core.optional_masks import KEY as MASK
from puffer.core.vec_env import Indices, VecEnv
from puffer.errors import UsageError

_MASKS_METHOD = "action_masks"  # what sb3-contrib's MaskablePPO calls


class StableBaselinesEnv(SB3VecEnv):
    """Gives what a DummyVecEnv of Monitors would."""

    def __init__(self, envs: VecEnv) -> None:
        self._rows = rows = Rows(envs, "to_sb3")
        self._envs = envs
        self._render_mode = rows.own_render_mode() or "rgb_array"
        super().__init__(rows.count, rows.observation_space, rows.action_space)
        self.metadata = self.metadata | rows.metadata()
        # A Monitor may lie under wrappers that end episodes early, so its word stands.
        self._has_own_monitor = any(self._has_wrapper(Monitor, 0))
        self._began = time.time()
        self._actions: Any = None

    def reset(self) -> Any:
        options = [one or None for one in self._options]
        present = self._rows.reset(self._seeds, options, np.ones(self.num_envs, bool))
        self.reset_infos = self._listed(present)
        self._reset_seeds()
        self._reset_options()
        return self._rows.observations(self._envs.observations.copy())

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        envs, actions, self._actions = self._envs, self._actions, None
        if actions is None:
            raise UsageError("step_wait has nothing to wait for; call step_async first")
        present, final = self._rows.step(actions)
        infos, dones = self._listed(present), envs.terminals | envs.truncations
        for row in dones.nonzero()[0].tolist():
            self.reset_infos[row], infos[row] = infos[row], self._last_info(row, final)
        for info, cut in zip(infos, (envs.truncations & ~envs.terminals).tolist(), strict=True):
            info["TimeLimit.truncated"] = cut
        return self._rows.observations(envs.observations.copy()), envs.rewards.copy(), dones, infos

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> list[np.ndarray]:
        return self._rows.frames()

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        if attr_name == "render_mode":
            return [self._render_mode for _ in self._envs_at(indices)]
        return self._envs.get_attr(attr_name, self._envs_at(indices))

    def has_attr(self, attr_name: str) -> bool:
        return self._serves(attr_name) or super().has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        self._envs.set_attr(attr_name, value, self._envs_at(indices))

    def env_method(
        self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any
    ) -> list[Any]:
        if self._serves(method_name):
            return list(self._rows.action_masks()[list(self._get_indices(indices))].view(bool))
        wanted = self._envs_at(indices)
        once = list(dict.fromkeys(wanted))
        results = self._envs.call(method_name, *args, indices=once, **kwargs)
        by_env = dict(zip(once, results, strict=True))
        return [by_env[env] for env in wanted]

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        """Every env counts as wrapped in a Monitor, since its infos give the same totals."""
        return [
            has or wrapper_class is Monitor for has in self._has_wrapper(wrapper_class, indices)
        ]

    def _has_wrapper(self, wrapper_class: type, indices: Indices) -> list[bool]:
        """Wrappers stay in their workers, but an env's text lists their classes."""
        try:
            texts = self.env_method("__str__", indices=indices)
        except AttributeError:  # an Ocean env
            return [False for _ in self._envs_at(indices)]
        names = {kind.__name__ for kind in _family(wrapper_class)}
        return [not names.isdisjoint(re.findall(r"<(\w+)", text)) for text in texts]

    def _serves(self, name: str) -> bool:
        return name == _MASKS_METHOD and self._envs.action_masks is not None

    def _envs_at(self, indices: Indices) -> list[int]:
        return self._rows.envs_of(self._get_indices(indices))

    def _listed(self, by_row: ByRow) -> list[dict[str, Any]]:
        infos = [by_row.get(row) or {} for row in range(self.num_envs)]
        if self._rows.adds_masks:
            for info, mask in zip(infos, self._rows.action_masks(), strict=True):
                info[MASK] = mask
        return infos

    def _last_info(self, row: int, final: ByRow) -> dict[str, Any]:
        info = final.get(row, {})
        info["terminal_observation"] = self._rows.final_observation(row)
        if not self._has_own_monitor:
            totals = {
                "r": self._envs.episode_returns.item(row),
                "l": self._envs.episode_lengths.item(row),
                "t": time.time() - self._began,
            }
            info.setdefault("episode", totals)
        return info


def _family(kind: type[object]) -> Iterator[type]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)
