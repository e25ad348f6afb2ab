from functools import partial

import numpy as np
import pytest
from backends import serial_only
from toy_envs import Counter, Noise, Scripted

import puffer
from puffer.core.vec_env import engine_of


def counters(count, **kwargs):
    return [partial(Counter, env_id, **kwargs) for env_id in range(count)]


def test_four_episodes_give_twelve_transitions_and_none_spans_two(make):
    envs = make(counters(3))
    before, _ = envs.reset(seed=0)
    for t in range(12):
        episode, step = divmod(t, 3)
        after, rewards, terminals, truncations, _ = envs.step([0, 1, 0])
        ended = step == 2
        reached = envs.final_observations if ended else after
        assert before.tolist() == [[env, episode, step] for env in range(3)]
        assert reached.tolist() == [[env, episode, step + 1] for env in range(3)]
        assert rewards.tolist() == [step + 1] * 3
        assert terminals.tolist() == envs.env_resets.tolist() == [ended] * 3
        assert envs.masks.all() and not truncations.any()
        if ended:
            assert envs.episode_returns.tolist() == [6] * 3
            assert envs.episode_lengths.tolist() == [3] * 3
        before = after


@pytest.mark.parametrize("ending", [(True, False), (False, True), (True, True)])
@serial_only
def test_terminated_and_truncated_stay_separate(make, ending):
    envs = make(counters(2, length=1, ending=ending))
    envs.reset()
    _, _, terminals, truncations, _ = envs.step([0, 0])
    assert (terminals.tolist(), truncations.tolist()) == ([ending[0]] * 2, [ending[1]] * 2)


def test_a_step_limit_truncates_on_its_step_and_is_clear_on_the_next(make):
    envs = make("Pendulum-v1", 2, env_kwargs={"max_episode_steps": 5})
    envs.reset()
    flags = [envs.step(np.zeros((2, 1)))[3].tolist() for _ in range(6)]
    assert flags == [[t == 5] * 2 for t in range(1, 7)]


def test_final_observation_and_info_survive_an_env_that_reuses_them(make):
    envs = make(counters(2, length=2))
    envs.reset()
    kept = [envs.step([0, 0])[4][1] for _ in range(3)]
    assert envs.final_observations[1].tolist() == [1, 0, 2]
    assert [info["state"].tolist() for info in kept] == [[1, 0, 1], [1, 1, 0], [1, 1, 1]]
    assert kept[1]["final_info"]["state"].tolist() == [1, 0, 2]
    assert ["final_info" in info for info in kept] == [False, True, False]
    assert all((info["env_id"], info["agent_id"]) == (1, 1) for info in kept)


@serial_only
def test_an_envs_own_env_id_is_not_lost(make):
    envs = make(partial(Scripted, info={"env_id": "maze"}))
    assert envs.reset()[1] == [{"env_id": 0, "agent_id": 0, "own_env_id": "maze"}]


def test_reset_just_after_an_episode_ended_keeps_that_start(make):
    envs = make(counters(2, length=1))
    envs.reset(seed=[5, 6])
    envs.step([0, 0])
    observations, infos = envs.reset()
    assert observations.tolist() == [info["state"].tolist() for info in infos]
    assert observations.tolist() == [[0, 1, 0], [1, 1, 0]]
    assert envs.env_resets.all() and not envs.terminals.any() and not envs.rewards.any()
    assert envs.get_attr("resets") == [[(5, None), (None, None)], [(6, None), (None, None)]]
    envs.step([1, 0])
    assert envs.get_attr("actions") == [[0, 1], [0, 0]]


@pytest.mark.parametrize("arguments", [{"seed": 3}, {"options": {"level": 2}}])
def test_a_seed_or_options_replace_a_fresh_start(make, arguments):
    envs = make(counters(1, length=1))
    envs.reset()
    envs.step([0])
    assert envs.reset(**arguments)[0].tolist() == [[0, 2, 0]]
    assert envs.get_attr("resets")[0][-1][1] == arguments.get("options")


def test_a_masked_reset_leaves_the_other_envs_alone(make):
    envs = make(counters(3))
    envs.reset()
    envs.step([0, 0, 0])
    observations, infos = envs.reset(mask=np.array([False, False, True]))
    assert observations.tolist() == [[0, 0, 1], [1, 0, 1], [2, 1, 0]]
    assert envs.rewards.tolist() == [1, 1, 0]
    assert [info["env_id"] for info in infos] == [2]
    for _ in range(3):
        envs.step([0, 0, 0])
    assert envs.episode_returns.tolist() == [6, 6, 6]


def test_a_held_env_stands_still(make):
    envs = make(counters(3, length=1))
    envs.reset()
    envs.step([0, 0, 0])
    infos = engine_of(envs).step([0, 99, 0], np.array([0, 1, 0], bool))
    observations, rewards, terminals = envs.observations, envs.rewards, envs.terminals
    assert observations[:, 1].tolist() == [2, 1, 2]
    assert rewards.tolist() == terminals.tolist() == envs.env_resets.tolist() == [1, 0, 1]
    assert [info["env_id"] for info in infos] == [0, 2]
    assert envs.reset()[0][:, 1].tolist() == [2, 1, 2]


def test_64_envs_under_10_seeds_have_640_streams(make):
    envs = make(Noise, 64)
    starts = {row.tobytes() for seed in np.arange(10) for row in envs.reset(seed=seed)[0]}
    assert len(starts) == 640


def test_an_envs_bytes_depend_on_the_seed_and_its_index_alone(make):
    def history(envs):
        envs.reset()
        steps = (envs.step(np.arange(envs.num_envs) % 2)[:4] for _ in range(30))
        return [[array[:3].tobytes() for array in step] for step in steps]

    with puffer.make(Noise, 3, backend="serial", seed=7) as reference:
        assert history(make(Noise, 5, seed=7)) == history(reference)


@serial_only
def test_no_seed_means_entropy(make):
    assert make(Noise).reset()[0].tolist() != make(Noise).reset()[0].tolist()


@pytest.mark.parametrize("copy", [True, False])
def test_results_are_copies_unless_views_are_asked_for(make, copy):
    envs = make(counters(2), copy=copy)
    first, _ = envs.reset()
    envs.step([0, 0])
    assert first[:, 2].tolist() == ([0, 0] if copy else [1, 1])
