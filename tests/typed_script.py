"""A user's script, which `mypy` checks and nothing runs. `assert_type` fails on an Any."""

from pathlib import Path
from typing import Any, assert_type

import numpy as np
from gymnasium.spaces import Box

import puffer


def report(progress: puffer.Progress) -> bool:
    assert_type(progress.episode_return, float | None)
    assert_type(progress.losses.approx_kl, float)
    assert_type(progress.policy(), puffer.Policy)
    return progress.steps > 1000


run = puffer.train("cartpole", callbacks=[report])
assert_type(run, puffer.Run)
assert_type(run.checkpoint, Path | None)
policy = puffer.load("latest")
assert_type(puffer.evaluate(policy, "cartpole").mean_return, float)
assert_type(puffer.evaluate(policy, "connect4", opponent="random").win_rate, float)

with puffer.make("cartpole", num_envs=8) as envs:
    assert_type(envs, puffer.VecEnv)
    observations, infos = envs.reset(seed=0)
    assert_type(infos, list[dict[str, Any]])
    assert_type(policy.act(observations), np.ndarray)
    assert_type(envs.step(policy.act(observations))[1], np.ndarray)
    assert_type(envs.final_observations, np.ndarray)
    assert_type(envs.action_masks, np.ndarray | None)
    assert_type(envs.single_observation_space, Box)
    assert_type(envs.snapshot(), bytes)
    assert_type(puffer.to_gymnasium(envs).num_envs, int)
    assert_type(puffer.to_sb3(envs).num_envs, int)

assert_type(puffer.ocean.env_creator(puffer.ocean.names()[0])(num_envs=8), puffer.VecEnv)
puffer.mkae("cartpole")  # type: ignore[attr-defined]
