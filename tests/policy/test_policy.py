import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from learners import algorithm_for, policy_of, weights_of
from scripted_envs import Scripted, random_script

import puffer
from puffer.config.settings import Config
from puffer.core.vec_env import engine_of
from puffer.policy.spaces import PolicySpaces


def learner_for(envs, **policy):
    settings = {"train": {"horizon": 1, "threads": 1}, "policy": {"action_gain": 1} | policy}
    return algorithm_for(envs, Config().updated(settings))


@pytest.fixture
def masked_policy():
    script = random_script(1, 4, choices=(3, 2), legal=0.5)
    return policy_of(learner_for(Scripted(script, [-1.0, -np.inf], [3.0, np.inf])))


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_act_gives_the_action_that_the_learner_finds_likeliest(activation):
    script = random_script(1, 50, choices=(3, 2), legal=0.9)
    script.action_masks[..., [0, 3]] = True
    script.observations += 1000
    envs = Scripted(script, [-1.0], [3.0])
    learner = learner_for(envs, activation=activation, initial_log_std=-20)
    learner._network.views()["action_head.weight"][:5] *= 1e5
    learner.collect()
    actions = policy_of(learner).act(
        script.observations[0], action_masks=script.action_masks[0], deterministic=True
    )
    np.testing.assert_allclose(actions, envs.sent[0], atol=1e-4)


def test_drawn_actions_follow_the_distribution_and_stay_legal_and_in_bounds(masked_policy):
    weights_of(masked_policy)["action_head.weight"][:] = 0
    weights_of(masked_policy)["action_head.bias"][:] = [*np.log([0.2, 5, 0.8, 0.5, 0.5]), 0.9, 7]
    obs, legal = np.zeros((20_000, 3)), np.tile([1, 0, 1, 1, 1], (20_000, 1))
    masked_policy.seed(1)
    actions = masked_policy.act(obs, action_masks=legal)
    assert set(actions[:, 0]) == {0, 2}
    assert (actions[:, 0] == 2).mean() == pytest.approx(0.8, abs=0.015)
    assert (actions[:, 2].min(), actions[:, 2].max()) == (-1, 3)
    assert (actions[:, 3].mean(), actions[:, 3].std()) == pytest.approx((7, np.exp(-0.5)), abs=0.02)
    masked_policy.seed(1)
    assert np.array_equal(actions, masked_policy.act(obs, action_masks=legal))


@pytest.mark.parametrize(
    ("obs", "masks", "error", "message"),
    [
        (np.zeros((2, 3)), None, ValueError, "pass action_masks"),
        (np.zeros((2, 3)), np.ones((2, 4)), ValueError, r"shape \(2, 5\), not \(2, 4\)"),
        (np.zeros(3), np.ones((1, 5)), ValueError, r"\(n, 3\), not \(3,\).*obs\[None\]"),
        (np.zeros((2, 4)), np.ones((2, 5)), ValueError, r"\(n, 3\), not \(2, 4\)"),
        ([[0, 0, 0], [0, np.nan, 0]], np.ones((2, 5)), ValueError, "row 1 is not finite"),
        ({"a": 1}, None, TypeError, "flat observations, not dict"),
    ],
)
def test_bad_input_is_refused(masked_policy, obs, masks, error, message):
    with pytest.raises(error, match=message):
        masked_policy.act(obs, action_masks=masks)


class Mixed(gymnasium.Env):
    observation_space = spaces.Dict(
        a=spaces.Box(0, 255, (3,), np.uint8),
        b=spaces.Box(-9, 9, (1,), np.float64),
        c=spaces.Discrete(3, start=-1),
        d=spaces.MultiDiscrete([2, 3]),
    )
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return {
            "a": np.uint8([1, 2, 200]),
            "b": np.array([-0.5]),
            "c": 1,
            "d": np.array([0, 1]),
        }, {}


def test_a_nested_observation_becomes_its_values_with_categories_one_hot():
    with puffer.make(Mixed, 2, backend="serial") as envs:
        described = PolicySpaces.of(engine_of(envs).batch.spec)
        features = described.encode(envs.reset()[0])
    assert features.tolist() == [[1, 2, 200, -0.5, 0, 0, 1, 1, 0, 0, 1, 0]] * 2
    assert PolicySpaces.from_json(described.to_json()) == described
