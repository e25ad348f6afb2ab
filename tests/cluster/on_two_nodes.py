"""A test on two Ray nodes, each in its own network namespace. test_sandboxed.py runs it."""

import os
import threading
import time
from functools import partial

import pytest
import ray_sandbox
from fragile_envs import Mortal, check_mortal_samples, fragile
from learners import algorithm_for

import puffer
from puffer.config.settings import Config

ray_sandbox.require_inside()


def test_training_uses_both_nodes_and_survives_the_loss_of_one_in_mid_rollout():
    here, env = os.readlink("/proc/self/ns/net"), partial(Mortal, delay=0.004)
    with (
        ray_sandbox.two_nodes(cpus_each=2) as kill_second_node,
        puffer.make(env, 4, backend="ray", num_workers=2, on_failure="restart") as envs,
        puffer.make(fragile(1), backend="ray", num_workers=1, resources={"far": 1}) as far,
    ):
        networks = envs.get_attr("network")
        assert networks.count(here) == 2
        far.reset()

        config = Config().updated({"train": {"horizon": 200, "normalize_observations": False}})
        algorithm = algorithm_for(envs, config)
        algorithm.iterate(0.0)
        threading.Timer(0.8, kill_second_node).start()
        with pytest.warns(RuntimeWarning, match="restarting worker .* lost its Ray actor"):
            assert algorithm.iterate(0.0).stats.steps == 800
        assert check_mortal_samples(algorithm._buffer) == 800
        assert envs.get_attr("network") == [here] * 4
        # The steps that had reached us were kept, so the new envs played only the rest.
        for network, steps in zip(networks, envs.get_attr("steps"), strict=True):
            assert steps == 400 if network == here else 0 < steps < 200

        envs.set_attr("delay", 0)
        run = puffer.train(envs, total_timesteps=1000, eval_episodes=4, out=False)
        assert (run.rollouts, run.steps, run.eval_return) == ("local", 1024, sum(range(51)))

        began = time.monotonic()
        with pytest.raises(puffer.EnvError, match=r"worker 0 \(env 0\) lost its Ray actor"):
            far.step([0])
        assert time.monotonic() - began < 30
