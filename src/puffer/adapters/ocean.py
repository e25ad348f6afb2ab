"""What `gymnasium.make` and `gymnasium.make_vec` build for the ids puffer/NAME-v0."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from puffer.adapters.copies import EnvState
from puffer.adapters.gymnasium_vector import to_gymnasium
from puffer.adapters.pictures import Renderer, check_render_mode, ocean_metadata
from puffer.core.optional_masks import KEY as MASK
from puffer.errors import UsageError
from puffer.ocean.env import OceanEnv, ocean_engine_of


class OceanGymEnv(gymnasium.Env):
    """One Ocean env. Further keywords are its parameters."""

    # `gymnasium.make` reads this from the class, to offer "human" and "rgb_array_list" as well.
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, name: str, render_mode: str | None = None, **params: Any) -> None:
        self._envs = envs = OceanEnv(name, params=params, threads=1, copy=False)
        self.observation_space = envs.single_observation_space
        self.action_space = envs.single_action_space
        engine = ocean_engine_of(envs)
        self.metadata = ocean_metadata(engine)
        self.render_mode, self._renderer = render_mode, Renderer(engine, render_mode)
        self._ended = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observations, _ = self._envs.reset(None if seed is None else [seed], options or None)
        super().reset(seed=None if seed is None else int(seed))
        self._ended = False
        return observations[0].copy(), self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._ended:
            raise UsageError("step was called after the episode ended; call reset first")
        envs = self._envs
        self._renderer.step(np.asarray(action)[None])
        terminated, truncated = envs.terminals.item(), envs.truncations.item()
        self._ended = terminated or truncated
        observations = envs.final_observations if self._ended else envs.observations
        return observations[0].copy(), envs.rewards.item(), terminated, truncated, self._info()

    def render(self) -> Any:
        return self._renderer.frame(self._ended)

    def close(self) -> None:
        self._envs.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_envs": EnvState.of(self._envs, self._renderer), "_renderer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._envs, self._renderer = state["_envs"].open()

    def _info(self) -> dict[str, Any]:
        masks, metrics = self._envs.action_masks, self._envs.episode_metrics if self._ended else {}
        info = {name: column.item() for name, column in metrics.items()}
        return info if masks is None else info | {MASK: (masks[0] | self._ended).astype(np.int8)}


def make_vector(
    name: str,
    num_envs: int = 1,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    copy: bool = True,
    threads: int | None = None,
    max_episode_steps: int | None = None,
    render_mode: str | None = None,
    **params: Any,
) -> VectorEnv:
    """A whole batch, stepped in C. Further keywords are the env's parameters."""
    check_render_mode(render_mode)
    if max_episode_steps is not None:
        params["max_steps"] = max_episode_steps
    envs = OceanEnv(name, num_envs, params=params, threads=threads, copy=False)
    return to_gymnasium(envs, autoreset_mode, copy=copy)
