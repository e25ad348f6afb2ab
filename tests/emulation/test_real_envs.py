"""Real envs give the transitions that a plain loop over them gives."""

import importlib
import itertools

import ale_py
import gymnasium
import minigrid  # noqa: F401
import numpy as np
import pytest
from backends import BACKENDS
from generated_spaces import assert_same

from puffer.core.vec_env import engine_of

gymnasium.register_envs(ale_py)
SEEDS = [11, 12]
pytestmark = pytest.mark.filterwarnings("ignore:.*(latest versioned|old environment creation)")


def assert_observes(envs, rows, row, want):
    got = engine_of(envs).structure.own_observation(rows[row], row % envs.agents_per_env)
    np.testing.assert_equal(got, want)


def each_env(usual, *others):
    """Workers are slow to import an env's package, so they get `others` only with --exhaustive."""
    marks = {("multiprocessing", name): pytest.mark.exhaustive for name in others}
    cases = itertools.product(BACKENDS, [*usual, *others])
    cases = [pytest.param(*case, marks=marks.get(case, ())) for case in cases]
    return pytest.mark.parametrize(("make", "name"), cases, indirect=["make"])


@each_env(
    ["CartPole-v1", "Pendulum-v1", "Blackjack-v1", "MiniGrid-DoorKey-5x5-v0"],
    *("FrozenLake-v1", "Taxi", "Hopper-v5", "ALE/Breakout-v5", "BabyAI-GoToSeqS5R2-v0"),
)
def test_a_gymnasium_env_matches_a_plain_loop(make, name):
    envs = make(name, len(SEEDS), env_kwargs={"max_episode_steps": 25})
    raws = [gymnasium.make(name, max_episode_steps=25) for _ in SEEDS]
    assert (envs.action_masks is not None) == (name == "Taxi")
    rows, _ = envs.reset(seed=SEEDS)
    for i, raw in enumerate(raws):
        assert_observes(envs, rows, i, raw.reset(seed=SEEDS[i])[0])
    envs.action_space.seed(0)
    for _ in range(60):
        actions = envs.action_space.sample()
        rows, rewards, terminals, truncations, infos = envs.step(actions)
        by_env = {info["env_id"]: info for info in infos}
        for i, raw in enumerate(raws):
            observation, reward, terminated, truncated, info = raw.step(actions[i])
            assert rewards[i] == np.float32(reward)
            assert (terminals[i], truncations[i]) == (terminated, truncated)
            if terminated or truncated:
                assert_observes(envs, envs.final_observations, i, observation)
                final = {"final_info": info} if info else {}
                observation, info = raw.reset()
                info = info | final
            assert_observes(envs, rows, i, observation)
            assert_same(by_env.get(i, {}), info and info | {"env_id": i, "agent_id": i})
            if "action_mask" in info:
                assert envs.action_masks[i].tolist() == info["action_mask"].tolist()


def legal_actions(envs, rng):
    if envs.action_masks is None:
        return rng.integers(envs.single_action_space.n, size=envs.num_agents)
    return (rng.random(envs.action_masks.shape) * envs.action_masks).argmax(axis=1)


@each_env(["simple_speaker_listener_v4"], "simple_spread_v4", "simple_tag_v4")
def test_a_parallel_env_matches_a_plain_loop(make, name):
    envs = make(f"mpe2.{name}:parallel_env", len(SEEDS), env_kwargs={"max_cycles": 6})
    raws = [importlib.import_module(f"mpe2.{name}").parallel_env(max_cycles=6) for _ in SEEDS]
    agents, rng = raws[0].possible_agents, np.random.default_rng(0)
    envs.reset(seed=SEEDS)
    for raw, seed in zip(raws, SEEDS, strict=True):
        raw.reset(seed=seed)
    if envs.action_masks is not None:
        counts = [raws[0].action_space(agent).n for agent in agents]
        assert envs.action_masks.sum(axis=1).tolist() == counts * len(SEEDS)
    for _ in range(14):
        actions = legal_actions(envs, rng)
        rows, rewards, terminals, truncations, _ = envs.step(actions)
        for i, raw in enumerate(raws):
            places = {agent: i * len(agents) + slot for slot, agent in enumerate(agents)}
            seen, paid, terminated, truncated, _ = raw.step({a: actions[places[a]] for a in agents})
            assert envs.env_resets[i] == (not raw.agents)
            current = seen if raw.agents else raw.reset()[0]
            for agent, row in places.items():
                assert rewards[row] == np.float32(paid[agent])
                assert (terminals[row], truncations[row]) == (terminated[agent], truncated[agent])
                assert_observes(envs, rows, row, current[agent])
                if truncated[agent]:
                    assert_observes(envs, envs.final_observations, row, seen[agent])


@each_env(
    ["pettingzoo.classic.tictactoe_v3"], "pettingzoo.classic.connect_four_v3", "mpe2.simple_tag_v4"
)
def test_a_turn_based_env_matches_agent_iter(make, name):
    envs, raw = make(f"{name}:env"), importlib.import_module(name).env()
    rng = np.random.default_rng(0)
    envs.reset(seed=SEEDS[:1])
    for episode in range(3):
        raw.reset(seed=None if episode else SEEDS[0])
        since_last_move = np.zeros(envs.num_agents)
        for agent in raw.agent_iter():
            row = raw.possible_agents.index(agent)
            observation, reward, terminated, truncated, _ = raw.last()
            assert since_last_move[row] == pytest.approx(reward)
            since_last_move[row] = 0
            if terminated or truncated:
                assert (envs.terminals[row], envs.truncations[row]) == (terminated, truncated)
                assert_observes(envs, envs.final_observations, row, observation)
                raw.step(None)
                continue
            assert np.flatnonzero(envs.masks).tolist() == [row]
            assert_observes(envs, envs.observations, row, observation)
            actions = legal_actions(envs, rng)
            since_last_move += envs.step(actions)[1]
            raw.step(actions[row])
        assert envs.env_resets.all()
