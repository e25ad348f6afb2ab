import gymnasium
import pytest
from gymnasium.wrappers import ClipReward, NormalizeObservation, NormalizeReward
from small_runs import train
from toy_envs import Counter, Noise

import puffer


def scaled():
    return ClipReward(NormalizeReward(Counter()), -0.5, 0.5)


def test_rewards_are_the_wrappers_and_returns_are_the_envs_own(make):
    envs = make(scaled, 2)
    envs.reset()
    envs.step([0, 0])
    envs.reset(seed=0)
    for _ in range(2):
        assert [envs.step([0, 0])[1][0] for _ in range(3)] == [0.5] * 3
        assert envs.episode_returns.tolist() == [6, 6]


def test_the_spec_names_only_the_users_wrappers():
    envs = puffer.make(lambda: NormalizeReward(gymnasium.make("CartPole-v1")), backend="serial")
    (spec,) = envs.get_attr("spec")
    assert [wrapper.name for wrapper in spec.additional_wrappers] == ["NormalizeReward"]
    assert isinstance(gymnasium.make(spec), NormalizeReward)


def test_a_run_reports_the_envs_own_returns():
    seen = []
    run = train(scaled, updates=1, backend="serial", eval_episodes=4, callbacks=seen.append)
    assert run.eval_return == seen[0].episode_return == 6


def test_statistics_that_no_checkpoint_holds_are_mentioned_in_training_and_evaluation():
    def creator():
        return NormalizeObservation(Noise())

    with pytest.warns(UserWarning, match="NormalizeObservation.*normalize_observations"):
        run = train(creator, updates=1, backend="serial")
    with pytest.warns(UserWarning, match="NormalizeObservation"):
        puffer.evaluate(run.policy, creator, 1)
