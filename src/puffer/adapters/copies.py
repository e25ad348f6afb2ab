"""One Ocean env as plain data, by which its Gymnasium and PettingZoo faces are copied."""

from dataclasses import dataclass

import numpy as np

from puffer.adapters.pictures import Renderer
from puffer.ocean import catalog
from puffer.ocean.definition import Definition, Values
from puffer.ocean.env import OceanEnv, ocean_engine_of


@dataclass(frozen=True)
class EnvState:
    env: str  # a built-in env's name, or the path of a header
    values: Values
    snapshot: bytes | None  # None before the first reset
    render_mode: str | None
    before: np.ndarray | None  # the renderer's

    @classmethod
    def of(cls, envs: OceanEnv, renderer: Renderer) -> "EnvState":
        engine = ocean_engine_of(envs)
        env = engine.name if catalog.find(engine.name) else str(engine.definition.header)
        snapshot = engine.snapshot() if engine.started else None
        return cls(env, engine.values, snapshot, renderer.mode, renderer.before)

    def open(self) -> tuple[OceanEnv, Renderer]:
        envs = OceanEnv(Definition.load(self.env), params=self.values, threads=1, copy=False)
        if self.snapshot is not None:
            envs.restore(self.snapshot)
        renderer = Renderer(ocean_engine_of(envs), self.render_mode)
        renderer.before = self.before
        return envs, renderer
