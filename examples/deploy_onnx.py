"""Trains on Dict observations, and plays the export with no Puffer: python examples/deploy_onnx.py

It needs `pip install onnxruntime`.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import onnxruntime
from gymnasium.spaces import Box, Dict, Discrete

import puffer


class Courier(gymnasium.Env):
    """Drive along a road to the door that a parcel is for, and honk there."""

    observation_space = Dict(position=Box(-1, 1, (1,)), parcel=Discrete(3, start=-1))
    action_space = Dict(speed=Box(-0.2, 0.2, (1,)), honk=Discrete(2))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        self.parcel, self.age = int(self.np_random.integers(-1, 2)), 0
        return {"position": self.position, "parcel": self.parcel}, {}

    def step(self, action: dict[str, Any]) -> Any:
        self.position, self.age = (self.position + action["speed"]).clip(-1, 1), self.age + 1
        is_there = abs(self.position[0] - 0.8 * self.parcel) < 0.15
        is_delivered = bool(action["honk"] and is_there)
        reward = 1.0 if is_delivered else -0.05 * action["honk"]
        obs = {"position": self.position, "parcel": self.parcel}
        return obs, reward, is_delivered, self.age == 30, {}


def deliveries(model: Path, episodes: int = 100) -> float:
    """This part needs only Gymnasium and ONNX Runtime."""
    session, env, delivered = onnxruntime.InferenceSession(model), Courier(), 0
    for seed in range(episodes):
        obs, terminated, truncated = env.reset(seed=seed)[0], False, False
        while not (terminated or truncated):
            inputs = {name: np.asarray(value)[None] for name, value in obs.items()}
            speed, honk = session.run(["actions.speed", "actions.honk"], inputs)
            obs, _, terminated, truncated, _ = env.step({"speed": speed[0], "honk": honk[0]})
        delivered += terminated
    return delivered / episodes


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 60_000
    run = puffer.train(Courier, total_timesteps=steps, backend="serial", out=False)
    with tempfile.TemporaryDirectory() as folder:
        path = puffer.export(run, Path(folder, "courier.onnx"), named_inputs=True)
        print("delivered", deliveries(path))
