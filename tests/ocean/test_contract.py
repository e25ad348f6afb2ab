"""What the driver writes for each kind of env, worked by hand."""

import numpy as np
import pytest
from gymnasium.spaces import Box, MultiDiscrete
from ocean import fixtures

import puffer
from puffer.ocean import catalog
from puffer.ocean.lockstep import play


def started(name, num_envs=1, **settings):
    envs = fixtures.make(name, num_envs, **settings)
    envs.reset()
    return envs


def test_four_episodes_of_three_steps_are_twelve_transitions():
    envs, names = started("counter"), set()
    for _ in range(4):
        name = envs.observations[0, 0]
        names.add(name)
        assert envs.observations.tolist() == [[name, 0, 0]]
        for step in (1, 2, 3):
            observations, rewards, terminals, truncations, infos = envs.step([2])
            last = envs.final_observations if step == 3 else observations
            assert last.tolist() == [[name, step, 2]]
            assert (rewards[0], terminals[0], truncations[0], infos) == (step, step == 3, False, [])
            assert envs.env_resets[0] == (step == 3)
        assert (envs.episode_returns[0], envs.episode_lengths[0]) == (6, 3)
    assert len(names) == 4


def test_an_episode_that_ends_at_its_limit_has_both_flags():
    envs = started("counter", max_steps=3)
    flags = [[flag[0] for flag in envs.step([0])[2:4]] for _ in range(4)]
    assert flags == [[False, False], [False, False], [True, True], [False, False]]


@pytest.mark.parametrize("name", catalog.names())
def test_a_limit_of_five_truncates_on_step_five_and_not_on_six(name):
    envs = fixtures.make(name, 3, max_steps=5)
    rows = [(envs.truncations.copy(), envs.env_resets.copy()) for _ in play(envs, 6)]
    truncations, resets = map(np.array, zip(*rows, strict=True))
    lasted = ~resets[1:5].any(0)
    assert lasted.any()
    assert resets[5, lasted].all()
    by_env = truncations.reshape(7, 3, -1).any(2)[:, lasted]
    assert by_env.T.tolist() == [[step == 5 for step in range(7)]] * lasted.sum()


@pytest.mark.parametrize("name", ["counter", "mixed"])
def test_a_reset_just_after_an_episode_ended_keeps_that_start_once(name):
    envs = started(name, max_steps=1)
    action = np.ones_like(envs.actions)
    start = envs.step(action)[0]
    np.testing.assert_array_equal(envs.reset()[0], start)
    assert not (envs.truncations[0] or envs.terminals[0] or envs.rewards[0])
    assert not np.array_equal(envs.reset()[0], start)
    start = envs.step(action)[0]
    assert envs.final_observations[0, 2] == 1
    assert not np.array_equal(envs.reset(seed=5)[0], start)


def test_ten_seeds_of_64_envs_are_640_streams():
    envs = puffer.make("cartpole", 64)
    starts = np.concatenate([envs.reset(seed=np.int64(seed))[0] for seed in range(10)])
    assert len(np.unique(starts, axis=0)) == 640


def test_a_list_of_seeds_gives_each_env_its_own():
    starts, _ = puffer.make("cartpole", 3).reset(seed=[7, 2**64 - 1, 7])
    alone, _ = puffer.make("cartpole").reset(seed=[2**64 - 1])
    assert starts[0].tolist() == starts[2].tolist() != starts[1].tolist() == alone[0].tolist()


def test_envs_without_a_seed_differ_from_run_to_run():
    first, second = (puffer.make("cartpole").reset()[0] for _ in range(2))
    assert not np.array_equal(first, second)


def test_multi_discrete_actions_and_their_masks_reach_the_right_env():
    envs = started("dials", 70)
    assert envs.single_action_space == MultiDiscrete([3, 5])
    assert envs.single_observation_space == Box(0, 4, (2, 2), np.uint8)
    rng = np.random.default_rng(0)
    for _ in range(25):
        forbidden = envs.observations[:, 1].copy()
        expected = np.hstack([np.arange(3) != forbidden[:, :1], np.arange(5) != forbidden[:, 1:]])
        np.testing.assert_array_equal(envs.action_masks, expected)
        actions = rng.integers([3, 5], size=(70, 2))
        observations, _, terminals, _, _ = envs.step(actions)
        np.testing.assert_array_equal(terminals, (actions == forbidden).any(1))
        last = np.where(envs.env_resets[:, None], envs.final_observations[:, 0], observations[:, 0])
        np.testing.assert_array_equal(last, actions)


def test_a_mixed_action_is_one_row_and_arrives_unclipped():
    envs = started("mixed", 2)
    assert envs.single_action_space == Box(np.float32([0, -1, 0]), np.float32([2, 1, np.inf]))
    actions = [[2, -5.5, 0.25], [0, 0.5, 1e9]]
    assert envs.step(actions)[0][:, :3].tolist() == actions
    with pytest.raises(ValueError, match=r"action\[0\] for env 1 is 0.5"):
        envs.step([[0, 0, 0], [0.5, 0, 0]])


def test_a_waiting_player_is_masked_and_still_gets_its_loss():
    envs = started("nim", stones=5)
    assert envs.action_masks.tolist() == [[True] * 3, [False] * 3]
    envs.step([2, 99])
    assert envs.masks.tolist() == [False, True]
    assert envs.action_masks[1].tolist() == [True, True, False]
    envs.step([-1, 0])
    _, rewards, terminals, _, _ = envs.step([0, 99])
    assert (rewards.tolist(), terminals.tolist()) == ([1, -1], [True, True])
    assert envs.final_observations.tolist() == [[0, 0], [0, 1]]
    assert envs.episode_lengths.tolist() == [2, 1]
    assert (envs.observations[:, 0].tolist(), envs.masks.tolist()) == ([5, 5], [True, False])


def test_a_step_limit_truncates_the_waiting_player_too():
    assert started("nim", max_steps=1).step([0, 0])[3].tolist() == [True, True]


def test_agents_that_come_and_go_each_have_one_life_and_no_reward_outside_it():
    envs = started("relay")
    for _ in range(2):
        for step in range(6):
            present = [agent <= step < 2 + 2 * agent for agent in range(3)]
            assert envs.masks.tolist() == present
            _, rewards, terminals, _, _ = envs.step([0, 0, 0])
            assert rewards.tolist() == present
            assert terminals.tolist() == [step == 1, step == 3, step == 5]
        assert envs.episode_returns.tolist() == envs.episode_lengths.tolist() == [2, 3, 4]
        assert envs.final_observations.ravel().tolist() == [2, 4, 6]


def test_a_step_limit_truncates_only_agents_that_are_present():
    envs = started("relay", max_steps=2)
    envs.step([0, 0, 0])
    assert envs.step([0, 0, 0])[3].tolist() == [True, True, False]
