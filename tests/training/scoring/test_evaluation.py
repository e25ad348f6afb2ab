import itertools

import gymnasium
import numpy as np
import pytest

import puffer
from puffer.training.native import NativeLearner
from puffer.training.settings.config import Config


def untrained(env, **make_args):
    with puffer.make(env, **make_args) as envs:
        return NativeLearner(envs, Config().updated({"policy": {"action_gain": 1}})).policy()


class Lasts(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length=3):
        self.length = length

    def reset(self, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), 2.0, self.steps == self.length, False, {}


def test_each_env_plays_its_share_so_short_episodes_are_not_favoured():
    creators = [lambda length=length: Lasts(length) for length in (1, 10, 100)]
    result = puffer.evaluate(untrained(Lasts), creators, episodes=7, backend="serial")
    assert result.lengths.tolist() == [1, 1, 1, 10, 10, 100, 100]
    assert result.returns.tolist() == [2, 2, 2, 20, 20, 200, 200]
    assert (result.episodes, result.mean_return) == (7, pytest.approx(446 / 7))
    assert result.std_return == pytest.approx(np.std(result.returns))


def test_returns_equal_a_plain_loop_over_the_gymnasium_env():
    policy = untrained("CartPole-v1")
    seeds = [5, 6, 7]
    expected = []
    for seed in seeds:
        env = gymnasium.make("CartPole-v1")
        obs, _ = env.reset(seed=seed)
        for steps in itertools.count(1):
            obs, _, terminated, truncated, _ = env.step(
                policy.act(obs[None], deterministic=True)[0]
            )
            if terminated or truncated:
                expected.append(steps)
                break
    assert puffer.evaluate(policy, "CartPole-v1", 3, seed=seeds).returns.tolist() == expected


def test_batches_in_turn_give_the_same_episodes():
    policy = untrained("CartPole-v1")
    whole = puffer.evaluate(policy, "CartPole-v1", 9, num_envs=4, backend="serial")
    with puffer.make("CartPole-v1", 4, num_workers=2, batch_size=2) as envs:
        assert puffer.evaluate(policy, envs, 9).returns.tolist() == whole.returns.tolist()


def test_every_life_in_a_multi_agent_game_counts():
    params = {"agents": 6, "width": 6, "height": 6, "food": 0, "max_steps": 30}
    result = puffer.evaluate(untrained("snake"), "snake", 12, env_kwargs=params)
    assert result.lengths.sum() == 2 * 6 * 30
    assert set(result.returns) <= {0, -1}
    assert result.episodes > 12


def test_an_endless_episode_is_stopped_with_a_warning():
    with pytest.warns(UserWarning, match="max_episode_steps=50"):
        result = puffer.evaluate(untrained(Lasts), lambda: Lasts(-1), 2, max_episode_steps=50)
    assert result.returns.tolist() == [100, 100]


def test_an_env_with_other_spaces_is_refused_with_both():
    with pytest.raises(
        ValueError, match=r"for observations \(4,\).*acrobot has observations \(6,\)"
    ):
        puffer.evaluate(untrained("cartpole"), "acrobot")


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="episodes must be at least 1"):
        puffer.evaluate(untrained("cartpole"), "cartpole", 0)
    with pytest.raises(TypeError, match=r"policy must come from puffer\.load"):
        puffer.evaluate(print, "cartpole")
