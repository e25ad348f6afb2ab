import itertools
from functools import partial

import gymnasium
import numpy as np
import pytest
from learners import algorithm_for, policy_of
from small_runs import train
from toy_envs import Counter

import puffer
from puffer.config.settings import Config
from puffer.reporting import display


def untrained(env, **make_args):
    with puffer.make(env, **make_args) as envs:
        return policy_of(algorithm_for(envs, Config().updated({"policy": {"action_gain": 1}})))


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


class Errand(Counter):
    """Every fourth episode succeeds, though each says otherwise until its last step."""

    ended = 0

    def reset(self, **kwargs):
        return super().reset(**kwargs)[0], {"is_success": False}

    def step(self, action):
        *results, _ = super().step(action)
        self.ended += results[2]
        return *results, {"is_success": np.float32(results[2] and self.ended % 4 == 0)}


def test_the_success_rate_comes_from_each_episodes_last_info():
    policy = untrained(Errand, backend="serial")
    assert puffer.evaluate(policy, Errand, 8, num_envs=2, backend="serial").success_rate == 0.25
    assert puffer.evaluate(policy, Counter, 2, backend="serial").success_rate is None


@pytest.mark.parametrize(
    ("infos", "rate"),
    [
        ([{"is_success": 1}, {"score": 3}], 1),
        ([{"final_info": None}], None),
        ([{"is_success": [np.ones(2), 1]}], None),
        ([{"is_success": "no"}], None),
    ],
)
def test_other_infos_neither_hide_a_success_nor_stop_the_evaluation(infos, rate):
    class Quick(puffer.PufferEnv):
        single_observation_space = gymnasium.spaces.Box(0, 1, (1,))
        single_action_space = gymnasium.spaces.Discrete(2)
        num_agents = 1

        def reset(self, seed=None):
            return self.observations, []

        def step(self, actions):
            self.terminals[:] = True
            results = self.observations, self.rewards, self.terminals, self.truncations
            return *results, [dict(info) for info in infos]

    policy = untrained(Quick, backend="serial")
    assert puffer.evaluate(policy, Quick, 2, backend="serial").success_rate == rate


def test_without_a_seed_made_envs_keep_their_own_and_new_ones_get_a_fresh_one():
    policy = untrained("pendulum")
    own, again = (puffer.make("pendulum", 4, seed=3) for _ in range(2))
    expected = puffer.evaluate(policy, again, 4, seed=3).mean_return
    assert puffer.evaluate(policy, own, 4, seed=None).mean_return == expected
    assert len({puffer.evaluate(policy, "pendulum", 4, seed=None).mean_return for _ in "ab"}) == 2


def test_a_slow_closing_evaluation_says_how_far_it_is(monkeypatch, capsys):
    monkeypatch.setattr(display, "_QUIET_EVALUATION_SECONDS", 0)
    train(partial(Counter, length=50), updates=1, eval_episodes=3, backend="serial", dashboard=True)
    said = capsys.readouterr().err
    assert "no episode ended in training" in said and "evaluating: 0 of 3 episodes" in said
