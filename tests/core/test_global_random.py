import random
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from backends import BACKENDS
from small_runs import train
from toy_envs import Counter, Noise

import puffer
from puffer.core import global_random


class Casual(Counter):
    """Draws from a global generator on each episode's last step."""

    def __init__(self, source):
        super().__init__()
        self.source = source

    def draw(self):
        if self.source == "torch":
            return torch.rand(1).item()
        return (random if self.source == "random" else np.random).random()

    def step(self, action):
        observation, _, done, *rest = super().step(action)
        return observation, done and self.draw(), done, *rest


@pytest.mark.parametrize("source", ["random", "numpy", "torch"])
def test_a_seed_repeats_training_and_evaluation_and_leaves_the_scripts_streams_alone(source):
    def returns(seed):
        seen, creator = [], partial(Casual, source)
        before = global_random.states()
        run = train(creator, updates=1, seed=seed, eval_episodes=2, callbacks=seen.append)
        score = puffer.evaluate(run.policy, creator, 2, seed=seed).mean_return
        assert global_random.moved_since(before) == []
        creator().draw()  # the script draws too
        return np.array([seen[0].episode_return, run.eval_return, score])

    with warnings.catch_warnings(action="error"):
        first = returns(1)
        assert (first == returns(1)).all()
        assert (first != returns(2)).tolist() == [True, False, True]  # runs evaluate on one seed


def test_the_scripts_seed_builds_the_same_envs_for_training_and_evaluation(capsys):
    goals = []

    def maze():
        goals.append(np.random.random())
        return Counter()

    np.random.seed(7)
    run = train(maze, updates=1, num_envs=2, backend="serial", eval_episodes=1, eval_env=maze)
    expected = np.random.RandomState(7).random(len(goals) + 1).tolist()
    assert [*goals, np.random.random()] == expected and "as it is built" in capsys.readouterr().err
    goals.clear()
    np.random.seed(7)
    puffer.evaluate(run.policy, maze, 2, backend="serial")
    assert goals == expected[:2]


@pytest.mark.parametrize("name", ["random", "np.random", "torch"])
def test_seeding_is_told_from_drawing(name):
    seed = {"random": random.seed, "np.random": np.random.seed, "torch": torch.manual_seed}[name]
    with global_random.seeded(0):
        before = global_random.states()
        for _ in range(700):
            Casual(name).draw()
        assert global_random.moved_since(before) == [name]
        assert global_random.seeded_since(before) == []
        seed(3)
        Casual(name).draw()
        assert global_random.seeded_since(before) == [name]
        assert global_random.follows_seed(name, 3) and not global_random.follows_seed(name, 4)


class InWorker(Noise):
    def __init__(self, own_seed=None):
        np.random.random()
        if own_seed is not None:
            self.reseed(own_seed)

    def reseed(self, seed):
        random.seed(seed)

    def step(self, action):
        return np.array([random.random(), np.random.random()]), 0, False, False, {}


def test_a_seed_sets_each_workers_generators():
    with puffer.make(InWorker, 2, **BACKENDS["multiprocessing"]) as envs:
        draws = [(envs.reset(seed=seed), envs.step([0, 0])[0])[1] for seed in (1, 1, 2)]
    assert (draws[0] == draws[1]).all() and len({*draws[0].flat, *draws[2].flat}) == 8


def test_a_seed_that_a_creator_sets_in_a_worker_outlasts_the_first_reset():
    with puffer.make(partial(InWorker, 5), num_workers=1) as envs:
        envs.reset()
        assert envs.step([0])[0][0, 0] == random.Random(5).random()


def test_a_seed_that_a_call_sets_in_a_worker_outlasts_the_first_reset():
    with puffer.make(InWorker, num_workers=1) as envs:
        envs.call("reseed", 3)
        envs.reset()
        assert envs.step([0])[0][0, 0] == random.Random(3).random()


@pytest.mark.parametrize("offset", [0, 10])
def test_an_env_whose_reset_seeds_the_generators_gets_no_warning(offset):
    class Seeding(InWorker):
        def reset(self, seed=None, options=None):
            random.seed(seed + offset)
            np.random.seed(seed + offset)
            return np.random.random(2), {}

    with puffer.make(Seeding, backend="serial") as envs, warnings.catch_warnings(action="error"):
        random.seed(1)
        np.random.seed(1)
        envs.reset(seed=[1])
        assert envs.step([0])[0][0, 0] == random.Random(1 + offset).random()


def test_envs_in_the_scripts_process_share_its_stream_and_say_so_once():
    random.seed(5)
    with puffer.make(InWorker, backend="serial") as envs:
        envs.reset(seed=0)
        with pytest.warns(UserWarning, match="global generator of random") as said:
            draws = [envs.step([0])[0][0, 0] for _ in range(3)]
    assert len(said) == 1 and draws[0] == random.Random(5).random()


def test_another_thread_leaves_the_generators_to_the_script():
    def moved():
        before = global_random.states()
        with global_random.seeded(1):
            return global_random.moved_since(before)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(moved).result() == []
    assert "random" in moved()


def test_watching_the_first_step_does_not_keep_dropped_envs_alive():
    envs = puffer.make(Counter, backend="serial")
    envs.reset(seed=0)
    env = weakref.ref(envs.envs[0])
    del envs
    assert env() is None
