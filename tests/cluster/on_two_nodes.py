"""A test on two Ray nodes, each in its own network namespace. test_sandboxed.py runs it."""

import os
import time

import gymnasium
import pytest
import ray_sandbox
from fragile_envs import fragile

import puffer

ray_sandbox.require_inside()


def cartpole():
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.network = os.readlink("/proc/self/ns/net")
    return env


def test_training_uses_both_nodes_and_survives_the_loss_of_one():
    here = os.readlink("/proc/self/ns/net")
    with (
        ray_sandbox.two_nodes(cpus_each=2) as kill_second_node,
        puffer.make(
            cartpole, 32, backend="ray", num_workers=2, on_failure="restart", copy=False
        ) as envs,
        puffer.make(fragile(1), backend="ray", num_workers=1, resources={"far": 1}) as far,
    ):
        assert envs.get_attr("network").count(here) == 16
        far.reset()

        seen = []

        def lose_a_node(progress):
            seen.append(progress)
            if progress.updates == 2:
                kill_second_node()

        with pytest.warns(RuntimeWarning, match="restarting worker .* lost its Ray actor"):
            settings = {"total_timesteps": 10_000, "horizon": 32, "eval_episodes": 0}
            puffer.train(envs, **settings, out=False, callbacks=lose_a_node)
        assert seen[-1].steps >= 10_000 and seen[-1].episode_return > 30  # random play scores 22
        assert envs.get_attr("network") == [here] * 32

        began = time.monotonic()
        with pytest.raises(puffer.EnvError, match=r"worker 0 \(env 0\) lost its Ray actor"):
            far.step([0])
        assert time.monotonic() - began < 30
