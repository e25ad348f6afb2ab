"""Compiled PettingZoo envs against emulation, row for row."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from compiled_envs import Pair, brief_checks, shared_libraries  # noqa: F401
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec
from toy_envs import Lives

import puffer
from puffer.compiler.runtime.comparison import difference
from puffer.core.vec_env import engine_of
from puffer.policy.policy import model_of

exhaustive = partial(pytest.param, marks=pytest.mark.exhaustive)


class Crowd(ParallelEnv):
    """Agents of two kinds die in every way, and come back. Python takes about one step in 20."""

    metadata = {"name": "crowd"}  # noqa: RUF012
    render_mode = None
    is_unruly = True

    def __init__(self):
        self.possible_agents = ["wide", "tall", 7]

    def observation_space(self, agent):
        return spaces.Box(-9, 9, (2, 1) if agent == "tall" else (1, 2))

    def action_space(self, agent):
        return spaces.Discrete(2 if agent == "tall" else 4)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.flagged = self.possible_agents[: 3 - self.rng.integers(2)], []
        if self.rng.random() < 0.2:
            repr(self.rng)  # after the last episode's rows have been written
        infos = {agent: self.info(agent) for agent in self.agents}
        return {agent: self.look(agent) for agent in self.agents}, infos

    def step(self, actions):
        observations, rewards, terminations, truncations, infos = {}, {}, {}, {}, {}
        for agent in self.possible_agents:
            luck = self.rng.random()
            if agent not in self.agents and not (self.is_unruly and luck < 0.3):
                continue
            if agent not in self.agents and luck < 0.15:
                rewards[agent], infos[agent] = 0.5, {"ghost": luck}
                continue
            if agent not in self.agents:
                self.agents.append(agent)
            elif self.is_unruly and (luck < 0.1 or (agent in self.flagged and luck < 0.7)):
                self.agents.remove(agent)  # with no flag and no last observation
                continue
            observations[agent], infos[agent] = self.look(agent), self.info(agent)
            rewards[agent] = luck + actions.get(agent, 9)
            terminations[agent], truncations[agent] = luck > 0.8, 0.7 < luck < 0.85
            if luck > 0.7 and self.is_unruly and self.rng.random() < 0.5:
                self.flagged.append(agent)  # it stays listed
            elif luck > 0.7:
                self.agents.remove(agent)
        if self.is_unruly and self.rng.random() < 0.3:
            infos["common"] = {"count": len(self.agents)}
        return observations, rewards, terminations, truncations, infos

    def look(self, agent):
        return self.rng.uniform(-1, 1, (2, 1) if agent == "tall" else (1, 2))

    def mask(self, agent):
        mask = self.rng.random(2 if agent == "tall" else 4) < 0.5
        mask[1] = True
        return mask

    def info(self, agent):
        return {"action_mask": self.mask(agent)}


class Orderly(Crowd):
    is_unruly = False

    def step(self, actions):
        return super().step({agent: one for agent, one in actions.items() if one is not None})


def in_turns():
    return parallel_to_aec(Orderly())


class AsksEach(Orderly):
    def info(self, agent):
        return {}

    def action_masks(self, agent):
        return self.mask(agent)


class AsksAll(AsksEach):
    def action_masks(self):
        return {agent: self.mask(agent) for agent in self.agents}


class AsksInOrder(AsksEach):
    def action_masks(self):
        return [self.mask(agent) for agent in self.possible_agents]


def asks_in_turns():
    return parallel_to_aec(AsksEach())


class Relay(gymnasium.Env):
    """Two players behind Gymnasium's API."""

    observation_space = spaces.Tuple([spaces.Discrete(99)] * 2)
    action_space = spaces.Tuple([spaces.Discrete(3)] * 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.places = [0, int(self.np_random.integers(3))]
        return tuple(self.places), {}

    def step(self, actions):
        self.places = [place + action for place, action in zip(self.places, actions, strict=True)]
        rewards = [float(action) for action in actions]
        return tuple(self.places), rewards, max(self.places) > 6, False, {"lead": max(self.places)}


@pytest.mark.no_sanitizer
def test_players_behind_gymnasiums_api_get_their_rows():
    pair = Pair(Relay)
    assert pair.play(60) < 0.02 and pair.ended > 20
    pair.engine.restore(pair.engine.snapshot())
    assert pair.play(10) == 0


@pytest.mark.parametrize(
    "env", [Crowd, *map(exhaustive, [in_turns, AsksEach, AsksAll, AsksInOrder, asks_in_turns])]
)
def test_rows_masks_and_infos_are_emulations_as_agents_die_and_join(env):
    pair = Pair(env, threads=2)
    assert 0 < pair.play(400) < 0.15 and pair.ended > 50
    assert all(site.text.startswith("repr(") for site in pair.engine.supervisor.traps)


@pytest.mark.no_sanitizer
def test_partial_resets_holds_and_snapshots_keep_who_is_alive():
    pair = Pair(Crowd)
    for _ in range(20):
        pair.play(3)
        pair.reset(mask=np.arange(4) < 2)
        hold, actions = np.arange(4) % 2 == 0, pair.actions()
        infos = [list(engine_of(envs).step(actions, hold)) for envs in (pair.ours, pair.theirs)]
        assert not difference(*infos)
        data = pair.engine.snapshot()
        pair.ours.reset(seed=9)
        pair.engine.restore(data)
    assert pair.play(20) < 0.2


@pytest.mark.no_sanitizer
def test_a_seed_gives_the_same_weights_compiled_or_not():
    small = {"num_envs": 8, "horizon": 32, "total_timesteps": 2048, "dashboard": False}
    ours, theirs = (
        puffer.train(Crowd, compile=own, backend="serial", out=False, eval_episodes=8, **small)
        for own in (True, False)
    )
    assert not difference(*(dict(model_of(run.policy).weights) for run in (ours, theirs)))
    assert ours.eval_return == theirs.eval_return


def test_an_open_ended_population_is_refused():
    with pytest.raises(puffer.CompileError, match="open-ended; list its agents in possible_agents"):
        puffer.make(partial(Lives, {"a": [(0, 2)]}, open_ended=True), max_agents=2, compile=True)
