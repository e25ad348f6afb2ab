from collections import Counter
from functools import partial

import numpy as np
import pytest
from ocean import fixtures
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

import puffer

MULTI_AGENT = [name for name in puffer.ocean.names() if puffer.make(name).agents_per_env > 1]
FEWER = {"snake": {"agents": 5}, "warehouse": {"agents": 5}, "traffic": {"size": 2}}
FEWER["battle"] = {"ranks": 1, "files": 3, "gap": 0, "health": 1}
CROWDED = {"agents": 4, "width": 5, "height": 5, "food": 3, "max_steps": 40}

# PettingZoo's advice on style, such as the shape of an observation.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")


def relay(api):
    return puffer.to_pettingzoo(fixtures.make("relay"), api=api)


@pytest.mark.parametrize("name", MULTI_AGENT)
def test_each_env_passes_pettingzoos_tests(name):
    make = partial(puffer.to_pettingzoo, name, max_steps=12)
    parallel_api_test(make(api="parallel"), num_cycles=20)
    parallel_seed_test(partial(make, api="parallel"), num_cycles=20)
    make = partial(make, **FEWER.get(name, {}))  # the AEC tests take quadratic time
    api_test(make(api="aec"), num_cycles=50)
    seed_test(partial(make, api="aec"), num_cycles=50)


def test_deaths_and_late_births_pass_pettingzoos_tests():
    for make in partial(puffer.to_pettingzoo, "snake", **CROWDED), relay:
        api_test(make(api="aec"), num_cycles=100)
        parallel_api_test(make(api="parallel"), num_cycles=100)


def test_the_api_follows_whether_agents_take_turns():
    game, arena = puffer.to_pettingzoo("connect4"), puffer.to_pettingzoo("snake")
    assert isinstance(game, AECEnv) and game.possible_agents == ["agent_0", "agent_1"]
    assert isinstance(arena, ParallelEnv) and not hasattr(arena, "possible_agents")


def test_each_life_has_a_new_name_and_the_batchs_results():
    env, batch = puffer.to_pettingzoo("snake", **CROWDED), puffer.make("snake", env_kwargs=CROWDED)
    env.reset(seed=3)
    batch.reset(seed=[3])
    names, finished = list(env.agents), []
    for moves in np.random.default_rng(0).integers(4, size=(40, 4)):
        actions = dict(zip(names, moves, strict=True))
        observations, rewards, terminations, truncations, _ = env.step(actions)
        batch.step(moves)
        for slot, name in enumerate(names):
            flags = terminations[name], truncations[name]
            assert flags == (batch.terminals[slot], batch.truncations[slot])
            assert rewards[name] == batch.rewards[slot]
            shown = batch.final_observations if any(flags) else batch.observations
            assert np.array_equal(observations[name], shown[slot])
            finished += [name] * any(flags)
        names = sorted(env.agents)
    assert not env.agents and "agent_0_1" in finished
    assert len(finished) == len(set(finished))


@pytest.mark.parametrize("api", ["aec", "parallel"])
def test_agents_that_come_and_go_get_their_own_totals(api):
    env, totals = relay(api), Counter()
    env.reset()
    assert env.agents == ["agent_0"]
    while env.agents:
        if api == "parallel":
            totals.update(env.step(dict.fromkeys(env.agents, 0))[1])
            continue
        _, reward, terminated, _, _ = env.last()
        totals[env.agent_selection] += reward
        env.step(None if terminated else 0)
    assert totals == {"agent_0": 2, "agent_1": 3, "agent_2": 4}


def test_the_loser_of_a_game_sees_its_loss_and_the_last_board():
    env = puffer.to_pettingzoo("connect4", render_mode="rgb_array")
    env.reset(seed=0)
    first = env.agent_selection
    for bad in 7, 0.5, None, [0, 1]:
        with pytest.raises((ValueError, TypeError), match="action"):
            env.step(bad)
    for column in [0, 1] * 3 + [0]:
        assert env.last()[4]["action_mask"].tolist() == [1] * 7
        before = env.render()
        env.step(column)
    assert 0 < (env.render() != before).any(axis=2).mean() < 0.04  # one more disc
    for agent in env.agent_iter():
        board, reward, terminated, _, _ = env.last()
        assert (reward, terminated, board.sum()) == (1 if agent == first else -1, True, 7)
        env.step(None)
    with pytest.raises(puffer.UsageError, match="after the episode"):
        env.step(0)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="did you mean snake"):
        puffer.to_pettingzoo("snak")
    with pytest.raises(ValueError, match="did you mean parallel"):
        puffer.to_pettingzoo("snake", api="paralel")
    with pytest.raises(TypeError, match="one Ocean env"):
        puffer.to_pettingzoo(puffer.make("connect4", 2))
    env = puffer.to_pettingzoo("snake", **CROWDED)
    env.reset()
    with pytest.raises(ValueError, match="no action for agent_1"):
        env.step({"agent_0": 0})
