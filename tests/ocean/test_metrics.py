"""An env's metrics, on their way to the batch, the log, evaluations and the adapters."""

import csv

import gymnasium
import numpy as np
import pytest
from ocean import fixtures, stand_in

import puffer


def shops(make=fixtures.make, count=128):
    """Half end an episode every 2 steps, and half every 4."""
    envs = make("shop", count)
    envs.set_attr_each("max_steps", [2, 4] * (count // 2))
    envs.set_attr_each("demand", [1, 7] * (count // 2))
    return envs


def test_the_batch_has_the_metrics_of_each_episode_as_it_ended():
    envs, rng = shops(), np.random.default_rng(0)
    envs.reset()
    ordered = np.zeros(envs.num_envs)
    for _ in range(9):
        envs.step(actions := rng.integers(3, size=envs.num_envs))
        ordered += actions
        ended, metrics = envs.env_resets, envs.episode_metrics
        np.testing.assert_array_equal(metrics["ordered"][ended], ordered[ended])
        ordered[ended] = 0
    assert metrics["days"][:2].tolist() == [2, 4] and metrics["demand"][:2].tolist() == [1, 7]
    assert puffer.make("cartpole").episode_metrics == {}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"threads": 2},
        {"overlap": True},
        {"wrapped": True},
        {"teams": {"all": "agent_*"}},
        {"algo": "dqn"},
        pytest.param({"learner": "torch"}, marks=pytest.mark.no_sanitizer),
        pytest.param({"learner": "torch", "on_device": True}, marks=pytest.mark.no_sanitizer),
    ],
    ids=str,
)
def test_the_log_has_their_mean_over_every_episode(tmp_path, settings):
    settings, seen = dict(settings), []
    envs = shops(stand_in.make if settings.pop("on_device", False) else fixtures.make)
    envs = puffer.VecWrapper(envs) if settings.pop("wrapped", False) else envs
    settings |= {"train_freq": 8} if "algo" in settings else {"horizon": 8}
    callbacks = [lambda progress: seen.append(dict(progress.infos))]
    puffer.train(
        envs, out=tmp_path, total_timesteps=3072, eval_episodes=0, callbacks=callbacks, **settings
    )
    assert [(one["days"], one["demand"]) for one in seen] == [(8 / 3, 3)] * len(seen)
    with (tmp_path / "metrics.csv").open() as file:
        assert float(list(csv.DictReader(file))[-1]["env/demand"]) == 3


def test_an_evaluation_counts_the_episodes_that_it_scores():
    policy = puffer.train(shops(), out=False, total_timesteps=1, eval_episodes=0).policy
    result = puffer.evaluate(policy, shops(count=4), episodes=8)
    assert (result.metrics["days"], result.metrics["demand"]) == (3, 4)
    with pytest.warns(UserWarning, match="was stopped"):
        assert puffer.evaluate(policy, shops(count=4), 4, max_episode_steps=1).metrics == {}


def test_a_match_has_them_too():
    small = {"env_kwargs": {"size": 3}}
    policy = puffer.train("go", out=False, total_timesteps=1, eval_episodes=0, **small).policy

    def always_pass(observations, masks):
        return np.full(len(masks), 9)

    match = puffer.evaluate(policy, "go", 10, opponent=always_pass, **small)
    assert match.metrics["moves"] == pytest.approx(2 * match.lengths.mean(), abs=1)


def test_the_adapters_put_them_in_an_episodes_last_info():
    env = gymnasium.make("puffer/tetris-v0", max_steps=2)
    env.reset()
    assert [env.step(6)[4].get("pieces") for _ in range(2)] == [None, 2]
    envs = gymnasium.make_vec("puffer/tetris-v0", 2, max_steps=2)
    envs.reset()
    assert [envs.step([6, 0])[4] for _ in range(2)][1]["pieces"].tolist() == [2, 0]
    game = puffer.to_pettingzoo("kitchen", max_steps=1)
    game.reset()
    assert game.step(dict.fromkeys(game.agents, 5))[4]["agent_1"]["soups"] == 0
