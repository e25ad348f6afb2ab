from functools import partial

import numpy as np
import pytest
from backends import serial_only
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec
from toy_envs import Lives

import puffer
from puffer.core.vec_env import engine_of


def play(envs, steps):
    """Every array after the reset and after each step, stacked over time."""
    names = ("observations", "final_observations", "rewards", "terminals", "truncations", "masks")
    names += ("episode_returns", "episode_lengths", "env_resets")
    envs.reset()
    history = []
    for _ in range(steps + 1):
        history.append([getattr(envs, name).copy() for name in names])
        envs.step(np.where(envs.masks, 1, 99))
    return dict(zip(names, map(np.stack, zip(*history, strict=True)), strict=True))


def times(array):
    return [np.flatnonzero(column).tolist() for column in array.T]


THREE_DEATHS = {"a": [(0, 2)], "b": [(0, 4)], "c": [(0, 6)]}


@pytest.mark.parametrize("dead", ["removed", "listed"])
def test_each_death_is_reported_once_and_rewards_add_up(make, dead):
    seen = play(make(partial(Lives, THREE_DEATHS, dead=dead), 2), 12)
    assert times(seen["terminals"]) == [[2, 8], [4, 10], [6, 12]] * 2
    assert times(seen["env_resets"]) == [[0, 6, 12]] * 2
    assert times(seen["masks"][:7]) == [[0, 1, 6], [0, 1, 2, 3, 6], [*range(7)]] * 2
    assert seen["rewards"][:7].sum(0).tolist() == [3, 10, 21] * 2
    assert seen["episode_returns"][12].tolist() == [3, 10, 21] * 2
    assert seen["episode_lengths"][12].tolist() == [2, 4, 6] * 2
    assert seen["final_observations"][6].tolist() == [[0, 2], [1, 4], [2, 6]] * 2


def test_a_death_carries_its_final_info_on_the_agents_row(make):
    envs = make(partial(Lives, THREE_DEATHS), 2)
    envs.reset()
    envs.step([0] * 6)
    assert envs.step([0] * 6)[4][3:5] == [
        {"final_info": {"time": 2}, "env_id": 1, "agent_id": 3},
        {"time": 2, "env_id": 1, "agent_id": 4},
    ]


@serial_only
def test_an_agent_that_vanishes_without_a_flag_is_terminated(make):
    seen = play(make(partial(Lives, THREE_DEATHS, dead="vanished")), 6)
    assert times(seen["terminals"]) == [[2], [4], [6]]
    assert seen["final_observations"][6].tolist() == [[0, 1], [1, 3], [2, 5]]


def test_a_late_joiner_with_any_id_has_a_stable_slot_and_only_its_real_transitions(make):
    envs = make(partial(Lives, {(7, "x"): [(3, 4)], 0: [(0, 5)], None: [(9, 10)]}))
    seen = play(envs, 10)
    assert times(seen["masks"]) == [[3, 8], [*range(11)], []]
    assert times(seen["terminals"]) == [[4, 9], [5, 10], []]
    assert (seen["episode_lengths"][4, 0], seen["episode_returns"][4, 0]) == (1, 3 + 4)
    assert envs.get_attr("actions")[0][2:5] == [{0: 1}, {(7, "x"): 1, 0: 1}, {0: 1}]


@pytest.mark.parametrize("dead", ["removed", "listed"])
@serial_only
def test_each_life_of_an_agent_is_an_episode(make, dead):
    seen = play(make(partial(Lives, {"cat": [(0, 2), (4, 5)], "rock": [(0, 7)]}, dead=dead)), 7)
    assert times(seen["terminals"]) == [[2, 5], [7]]
    assert seen["episode_lengths"][[2, 5], 0].tolist() == [2, 1]


EVER_NEW = {f"n{i}": [(i, i + 2)] for i in range(6)}


def test_slots_are_reused_even_on_the_step_of_a_death(make):
    envs = make(partial(Lives, EVER_NEW, open_ended=True), max_agents=2)
    assert envs.reset()[1] == [{"agent": "n0", "env_id": 0, "agent_id": 0}]
    seen = play(envs, 7)
    assert times(seen["terminals"]) == [[2, 4, 6], [3, 5, 7]]
    assert seen["observations"][2].tolist() == [[2, 2], [1, 2]]
    assert seen["final_observations"][2, 0].tolist() == [0, 2]
    raw_returns = [3 * i + 3 for i in range(6)]
    assert seen["episode_returns"][seen["terminals"]].tolist() == raw_returns
    assert seen["rewards"].sum() == sum(raw_returns)


def test_an_open_ended_population_needs_max_agents_and_must_fit_it(make):
    creator = partial(Lives, EVER_NEW, open_ended=True)
    with pytest.raises((ValueError, puffer.EnvError), match="pass max_agents"):
        make(creator)
    envs = make(creator, max_agents=1)
    envs.reset()
    with pytest.raises(puffer.EnvError, match=r"env 0 .*'n1'.*max_agents above 1"):
        envs.step([0])


class RealLives(Lives, ParallelEnv):
    metadata = {"name": "lives"}  # noqa: RUF012
    render_mode = None


@serial_only
def test_in_turns_each_death_is_reported_once_and_rewards_add_up(make):
    seen = play(make(lambda: parallel_to_aec(RealLives(THREE_DEATHS))), 12)
    assert seen["masks"].sum(1).tolist() == [1] * 13
    assert seen["masks"].argmax(1).tolist() == [0, 1, 2, 0, 1, 2, 1, 2, 1, 2, 2, 2, 0]
    assert times(seen["terminals"]) == [[6], [10], [12]]
    assert seen["rewards"].sum(0).tolist() == seen["episode_returns"][12].tolist() == [3, 10, 21]
    assert seen["episode_lengths"][12].tolist() == [2, 4, 6]


@pytest.mark.filterwarnings("ignore:The old environment creation")
def test_the_losers_reward_arrives_on_its_masked_row_before_it_moves_again(make):
    envs = make("pettingzoo.classic.tictactoe_v3:env")
    envs.reset()
    for turn, square in enumerate([0, 3, 1, 4, 2]):
        assert envs.masks.tolist() == [turn % 2 == 0, turn % 2 == 1]
        assert envs.action_masks[turn % 2].sum() == 9 - turn
        assert envs.action_masks.any(axis=1).all() and not envs.rewards.any()
        envs.step(np.where(envs.masks, square, -5))
    assert envs.rewards.tolist() == envs.episode_returns.tolist() == [1, -1]
    assert envs.terminals.all() and envs.env_resets.all()
    assert envs.episode_lengths.tolist() == [3, 2]
    assert envs.masks.tolist() == [True, False]


class Unlike(Lives):
    """Two agents, each with its own spaces, that observe fixed values."""

    def __init__(self, observation_spaces, values, action_spaces):
        super().__init__({0: [(0, 9)], 1: [(0, 9)]})
        self.observation_space = observation_spaces.__getitem__
        self.action_space = action_spaces.__getitem__
        self.observe = lambda agents: dict(enumerate(values))


@serial_only
def test_images_of_different_sizes_are_padded_along_each_axis(make):
    boxes = [spaces.Box(1, 9, (1, 2), np.uint8), spaces.Box(1, 9, (2, 1), np.uint8)]
    envs = make(partial(Unlike, boxes, [[[1, 2]], [[3], [4]]], [spaces.Discrete(2)] * 2))
    rows, _ = envs.reset()
    assert rows.tolist() == [[[1, 2], [0, 0]], [[3, 0], [4, 0]]]
    assert rows in envs.observation_space and envs.action_masks is None
    assert engine_of(envs).structure.own_observation(rows[1], 1).tolist() == [[3], [4]]


def test_agents_with_unrelated_spaces_share_a_row_and_get_only_their_own_actions(make):
    observations = [spaces.Dict(x=spaces.Discrete(9), y=spaces.Box(0, 1)), spaces.Discrete(9)]
    actions = [spaces.MultiDiscrete([2, 3]), spaces.Tuple([spaces.Discrete(4), spaces.Box(0, 1)])]
    envs = make(partial(Unlike, observations, [{"x": 5, "y": [0.5]}, 7], actions))
    fields = envs.unflatten(envs.reset()[0])
    assert {key: view.ravel().tolist() for key, view in fields.items()} == {
        "x": [5, 0],
        "y": [0.5, 0],
        "observation": [0, 7],
    }
    assert envs.action_masks.tolist() == [[1, 1, 0, 0, 1, 1, 1], [1, 1, 1, 1, 1, 0, 0]]
    envs.step([[3, 2, 0.25], [3, 2, 0.25]])
    ((sent,),) = envs.get_attr("actions")
    assert sent[0].tolist() == [0, 2] and sent[1] == (3, 0.25)


@serial_only
def test_only_the_agent_with_a_float16_action_is_held_to_its_range(make):
    actions = [spaces.Box(-1, 1, (1,), dtype) for dtype in (np.float32, np.float16)]
    envs = make(partial(Unlike, [spaces.Discrete(1)] * 2, [0, 0], actions))
    envs.reset()
    with pytest.raises(ValueError, match="the action for env 0, agent 1 is 100000"):
        envs.step([1e5, 1e5])
    envs.step([1e5, 1])
    assert envs.get_attr("actions") == [[{0: 1e5, 1: 1}]]


@serial_only
def test_a_bad_observation_names_its_agent(make):
    box = spaces.Box(0, 1, (2,))
    envs = make(partial(Unlike, [box, box], [[0, 0], [0]], [box, box]))
    with pytest.raises(puffer.EnvError, match=r"env 0 returned observation with .*agent 1"):
        envs.reset()
