"""A user's vectorised PufferEnv trains as it is."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple

import puffer


class Echo(puffer.PufferEnv):
    """Each agent is paid for naming its cue, and has one try."""

    single_action_space = Discrete(3)

    def __init__(self, num_agents=64, space="dict", buf=None):
        nested = Dict(cue=Discrete(3), other=Tuple([Box(0, 1, (2,))]))
        self.single_observation_space = Discrete(3) if space == "discrete" else nested
        self.num_agents, self.space = num_agents, space
        super().__init__(buf)

    def reset(self, seed=None):
        self.rng = np.random.default_rng(seed)
        return self.observe(), []

    def step(self, actions):
        self.rewards[:], self.terminals[:] = actions == self.cue, True
        if self.space == "dict":
            self.final_observations["cue"][:] = self.cue
        return self.observe(), self.rewards, self.terminals, self.truncations, []

    def observe(self):
        self.cue = self.rng.integers(3, size=self.num_agents)
        if self.space == "new arrays":
            return {"cue": self.cue, "other": (np.zeros((self.num_agents, 2)),)}
        (self.observations["cue"] if self.space == "dict" else self.observations)[:] = self.cue
        return self.observations


BRIEF = {"horizon": 8, "out": False, "backend": "serial", "threads": 1}


@pytest.mark.parametrize("space", ["dict", "discrete", "new arrays"])
def test_it_learns_from_any_observation_space(space):
    run = puffer.train(Echo, env_kwargs={"space": space}, total_timesteps=8000, **BRIEF)
    assert run.eval_return == 1


def test_nested_final_observations_reach_the_batch(make):
    envs = make(Echo, 2, env_kwargs={"num_agents": 5})
    cues = envs.unflatten(envs.reset(seed=0)[0])["cue"]
    assert envs.step(cues)[1].all()
    assert (envs.unflatten(envs.final_observations)["cue"] == cues).all()


@pytest.mark.parametrize(
    ("creator", "settings", "rows"),
    [
        (Echo, {}, 64),
        (lambda buf: Echo(buf=buf), {}, 64),
        (Echo, {"num_envs": 16}, 16 * 64),
        (Echo, {"env_kwargs": [{}] * 16}, 16 * 64),
        (Echo, {"env_kwargs": {"num_agents": 2}}, 16 * 2),
    ],
)
def test_by_default_one_with_many_agents_is_not_repeated(creator, settings, rows):
    assert puffer.train(creator, total_timesteps=1, **BRIEF | settings).steps == 8 * rows
