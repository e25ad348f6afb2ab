"""Pictures of an Ocean env, as Gymnasium and PettingZoo ask for them."""

import warnings
from typing import Any

import numpy as np

from puffer.errors import InvalidValue
from puffer.ocean.env import OceanEngine


def ocean_metadata(engine: OceanEngine) -> dict[str, Any]:
    playback = engine.playback()
    if playback is None:
        return {"render_modes": []}
    return {"render_modes": ["rgb_array"], "render_fps": max(1, round(playback[0]))}


def check_render_mode(mode: Any) -> None:
    if mode not in (None, "rgb_array"):
        raise InvalidValue(f'render_mode must be None or "rgb_array", not {mode!r}')


class Renderer:
    """Steps and draws one env. It restarts by itself, so a last step is replayed on a copy."""

    def __init__(self, engine: OceanEngine, mode: str | None) -> None:
        check_render_mode(mode)
        self._engine, self.mode = engine, mode
        self.before: np.ndarray | None = None  # the state before the latest step

    def step(self, actions: Any) -> None:
        before = self._engine.state.copy() if self.mode else None
        self._engine.step(actions)
        self.before = before

    def frame(self, ended: bool) -> np.ndarray | None:
        if self.mode is None:
            warnings.warn('render needs an env made with render_mode="rgb_array"', stacklevel=3)
            return None
        self._engine.require_open()
        if not ended or self.before is None:
            return self._engine.render(0)
        return self._engine.render_ending(self.before)
