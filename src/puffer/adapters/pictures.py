"""Pictures of an Ocean env, as Gymnasium and PettingZoo ask for them."""

import warnings
from typing import Any

import numpy as np

from puffer.ocean import _picture
from puffer.ocean.env import OceanEnv


def ocean_metadata(envs: OceanEnv) -> dict[str, Any]:
    playback = _picture.playback(envs._definition.library)
    if playback is None:
        return {"render_modes": []}
    return {"render_modes": ["rgb_array"], "render_fps": max(1, round(playback[0]))}


def check_render_mode(mode: Any) -> None:
    if mode not in (None, "rgb_array"):
        raise ValueError(f'render_mode must be None or "rgb_array", not {mode!r}')


class Camera:
    """Steps and draws one env. It restarts by itself, so a last step is replayed on a copy."""

    def __init__(self, envs: OceanEnv, mode: str | None) -> None:
        check_render_mode(mode)
        self._envs, self.mode = envs, mode
        self._before: np.ndarray | None = None  # the state before the latest step

    def step(self, actions: Any) -> None:
        before = self._envs._state.copy() if self.mode else None
        self._envs.step(actions)
        self._before = before

    def frame(self, ended: bool) -> np.ndarray | None:
        envs = self._envs
        if self.mode is None:
            warnings.warn('render needs an env made with render_mode="rgb_array"', stacklevel=3)
            return None
        if not ended or self._before is None:
            return envs.render()
        library, state = envs._definition.library, self._before.copy()
        return _picture.render(library, envs._params, state, 0, envs.actions)
