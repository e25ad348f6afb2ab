"""One env to look at, as some actors play it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from puffer.config.values import Rule
from puffer.core.engine import Engine
from puffer.core.vec_env import VecEnv
from puffer.errors import EnvError, InvalidValue
from puffer.ocean import catalog
from puffer.ocean.env import OceanEngine
from puffer.policy.actors import Actor
from puffer.rollout.play import play
from puffer.vector import make

DEFAULT_FPS = 30.0
ENDING_SECONDS = 0.6  # for which the end of an episode stays in view


def make_for_viewing(env: str, make_args: Mapping[str, Any]) -> VecEnv:
    """One env in this process. A Python env is built to draw pictures, if its creator allows."""
    arguments: dict[str, Any] = {**make_args, "backend": "serial", "compile": False}
    if not catalog.locate(env):
        kwargs = {**(arguments.get("env_kwargs") or {}), "render_mode": "rgb_array"}
        drawing: dict[str, Any] = {**arguments, "env_kwargs": kwargs}
        with contextlib.suppress(EnvError):  # any other fault comes again below
            return make(env, **drawing)
    return make(env, **arguments)


class Viewer:
    """Resets a batch of one env. Once it has been given actors, it steps it and takes pictures."""

    def __init__(self, engine: Engine, seed: int) -> None:
        self.engine = engine
        self._ocean = engine if isinstance(engine, OceanEngine) else None
        engine.async_reset(engine.seeds(seed))
        self.fps, self.keys = self._playback()
        if not 0 < self.fps < np.inf:
            raise InvalidValue(f"{engine.name}'s frame rate must be positive, not {self.fps:g}")
        self.frame = engine.render(0)

    def start(self, actors: Sequence[Actor]) -> None:
        """The first actor plays agent 0, and the last one plays any others."""
        owners = np.minimum(self.engine.every_row, len(actors) - 1)
        self._steps = play(self.engine, actors, owners)
        next(self._steps)

    def step(self) -> list[np.ndarray]:
        """The frames that show one step: several if it ends the episode, and otherwise one."""
        ending, before = self.frame, self._ocean.state.copy() if self._ocean else None
        next(self._steps)
        self.frame = self.engine.render(0)
        if not self.engine.batch.env_resets[0]:
            return [self.frame]
        # The env has restarted already. Only an Ocean env's step can be played again to be seen.
        if self._ocean and before is not None:
            last = self._ocean.render_ending(before)
            ending = ending if last is None else last
        return [ending] * max(1, round(ENDING_SECONDS * self.fps)) + [self.frame]

    def frames(self) -> Iterator[np.ndarray]:
        """Frames without end, to be shown at `fps`."""
        yield self.frame
        while True:
            yield from self.step()

    def _playback(self) -> tuple[float, str]:
        """The frame rate and the keys that the env declares."""
        if self._ocean is None:
            try:
                rate = self.engine.get_attr("metadata", [0])[0].get("render_fps")
            except (AttributeError, EnvError):
                rate = None
            if isinstance(rate, np.ndarray) and rate.size == 1:
                rate = rate.item()
            return Rule(float).read(rate or DEFAULT_FPS, "the env's render_fps"), ""
        if (playback := self._ocean.playback()) is None:
            name = self.engine.name
            raise InvalidValue(f"{name} has no picture; define ENV_HAS_DRAW and `draw` in it")
        return playback
