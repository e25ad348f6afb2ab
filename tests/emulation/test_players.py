from functools import partial

import gymnasium
import numpy as np
import pytest
from backends import serial_only
from gymnasium.spaces import Box, Discrete, Tuple
from toy_envs import Scripted

import puffer

SEEN, MOVES = Tuple([Discrete(9)] * 2), Tuple([Discrete(3)] * 2)


class Race(gymnasium.Env):
    """Pays each player its action. Player i is done after 1 + i steps, in Gym's four results."""

    observation_space, action_space = (Box(0, 9, (1,)), Box(0, 9, (2,))), (Discrete(3),) * 2

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return [[0], [0, 1]]

    def step(self, actions):
        self.age += 1
        return [[self.age], [self.age, 1]], np.array(actions), [True, self.age == 2], [{}, {}]


def test_each_player_has_a_row_and_they_end_together(make):
    results = {"reward": [1, 2], "truncated": True, "info": {"score": 5}}
    envs = make(partial(Scripted, SEEN, [(3, 4), (5, 6)], MOVES, **results), 2)
    assert envs.reset()[0].ravel().tolist() == [3, 4, 3, 4]
    _, rewards, terminals, truncations, infos = envs.step([0, 1, 2, 0])
    assert rewards.tolist() == [1, 2, 1, 2] and truncations.all() and not terminals.any()
    assert envs.final_observations.ravel().tolist() == [5, 6, 5, 6]
    assert [(info["agent_id"], info["final_info"]) for info in infos] == [
        (0, {"score": 5}),
        (2, {"score": 5}),
    ]
    assert envs.get_attr("actions") == [[(0, 1)], [(2, 0)]]


@serial_only
def test_players_may_differ_and_finish_at_their_own_times(make):
    envs = make(Race)
    assert envs.reset()[0].tolist() == [[0, 0], [0, 1]]
    _, rewards, terminals, *_ = envs.step([1, 2])
    assert (rewards.tolist(), terminals.tolist()) == ([1, 2], [True, False])
    assert envs.masks.tolist() == [False, True]
    assert envs.step([2, 2])[2].tolist() == [False, True]
    assert envs.env_resets.all() and envs.episode_returns[1] == 4


@serial_only
def test_one_reward_means_one_agent_whatever_the_env_calls_itself(make):
    kind = type("Team", (Scripted,), {"n_agents": 2})
    envs = make(partial(kind, SEEN, [(3, 4)], MOVES, reward=7))
    assert envs.reset()[0].tolist() == [[3, 4]]
    assert envs.step([[1, 2]])[1].tolist() == [7]
    assert envs.get_attr("actions") == [[(1, 2)]]


@pytest.mark.parametrize("spare", ["none", "the same"])
def test_with_no_spare_env_tuple_spaces_mean_one_agent_and_the_env_is_left_alone(spare):
    env = Scripted(SEEN, [(3, 4)], MOVES)
    env.n_agents, unused = 2, [env]
    envs = puffer.make(lambda: unused.pop() if spare == "none" else env, backend="serial")
    assert not hasattr(env, "time")
    assert envs.reset()[0].tolist() == [[3, 4]]
    env.results["reward"] = [1, 2]
    with pytest.raises(puffer.EnvError, match=r"taken for one agent.*spaces as lists"):
        envs.step([[0, 0]])


def test_lists_of_spaces_mean_players_with_no_spare_env_and_get_a_list_of_actions():
    env = Scripted(list(SEEN), [(3, 4)], list(MOVES), reward=7)
    envs = puffer.make(lambda: env, backend="serial")
    envs.reset()
    assert envs.step([1, 2])[1].tolist() == [7, 7]
    assert env.actions == [[1, 2]]


@serial_only
def test_an_info_may_hold_a_mask_for_each_player(make):
    info = {"action_mask": ([1, 0, 0], [0, 1, 1])}
    envs = make(partial(Scripted, SEEN, [(3, 4)], MOVES, reward=[0, 0], info=info))
    envs.reset()
    assert envs.action_masks.tolist() == [[1, 0, 0], [0, 1, 1]]


@pytest.mark.filterwarnings("ignore:.*reward returned by")
@pytest.mark.parametrize("name", ["rware-tiny-2ag-v2", "Foraging-5x5-2p-1f-v3"])
def test_published_envs_give_what_a_plain_loop_does(name):
    envs, rng = puffer.make(name, backend="serial"), np.random.default_rng(0)
    plain = gymnasium.make(name)
    np.testing.assert_array_equal(envs.reset(seed=[1])[0], plain.reset(seed=1)[0])
    for actions in rng.integers(5, size=(120, 2)):
        observations, rewards, *flags, _ = plain.step(tuple(actions))
        got = envs.step(actions)
        np.testing.assert_array_equal(got[0], plain.reset()[0] if any(flags) else observations)
        np.testing.assert_array_equal(got[1], np.float32(rewards))
