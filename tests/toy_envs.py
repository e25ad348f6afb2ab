"""Small envs whose every output is known."""

import os

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class Counter(gymnasium.Env):
    """Observes (env id, episode, step), through one array and one info dict that it reuses."""

    observation_space = Box(0, 1000, (3,), np.int32)
    action_space = Discrete(2)

    def __init__(self, env_id=0, length=3, ending=(True, False)):
        self.state = np.array([env_id, -1, 0], np.int32)
        self.length, self.ending = length, ending
        self.info = {"state": self.state}
        self.actions, self.resets = [], []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets.append((seed, options))
        self.state[1:] = self.state[1] + 1, 0
        return self.state, self.info

    def step(self, action):
        self.actions.append(action)
        self.state[2] += 1
        flags = self.ending if self.state[2] == self.length else (False, False)
        return self.state, float(self.state[2]), *flags, self.info


class Scripted(gymnasium.Env):
    """Observes `observations` in turn, round and round, and keeps the actions that it gets."""

    def __init__(self, observation_space=None, observations=(0,), action_space=None, **results):
        self.observation_space = Discrete(1) if observation_space is None else observation_space
        self.action_space = Discrete(2) if action_space is None else action_space
        self.observations, self.actions = observations, []
        self.results = {"reward": 0, "terminated": False, "truncated": False, "info": {}} | results

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.observations[0], self.results["info"]

    def step(self, action):
        self.actions.append(action)
        self.time += 1
        return self.observations[self.time % len(self.observations)], *self.results.values()


class Noise(gymnasium.Env):
    """Observes its random stream, and ends its episodes at random."""

    observation_space = Box(0, 1, (2,), np.float64)
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(2), {}

    def step(self, action):
        observation = self.np_random.random(2)
        return observation, observation[action], observation[0] < 0.2, False, {}


class Lives:
    """A parallel PettingZoo env whose agents follow `lives`: {agent: [(birth, death), ...]}.

    An agent observes (its position in `lives`, the time), and is paid the time on each step that
    it is part of. `dead` is what becomes of it after its death: "removed", "listed" in `agents`
    with its flag still set, or "vanished" from every dict with no flag at all.
    """

    def __init__(self, lives, open_ended=False, dead="removed"):
        self.lives, self.dead, self.actions = lives, dead, []
        if not open_ended:
            self.possible_agents = list(lives)

    def observation_space(self, agent):
        return Box(0, 1000, (2,), np.float32)

    def action_space(self, agent):
        return Discrete(3)

    def reset(self, seed=None, options=None):
        self.time = 0
        self.agents = self.alive()
        return self.observe(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        self.actions.append(actions)
        before = self.alive()
        self.time += 1
        alive = self.alive()
        involved = alive if self.dead == "vanished" else [*dict.fromkeys(self.agents + alive)]
        self.agents = involved if self.dead == "listed" else alive
        return (
            self.observe(involved),
            {agent: self.time * (agent in before + alive) for agent in involved},
            {agent: agent not in alive for agent in involved},
            dict.fromkeys(involved, False),
            {agent: {"time": self.time} for agent in involved},
        )

    def alive(self):
        return [
            agent
            for agent, lives in self.lives.items()
            if any(birth <= self.time < death for birth, death in lives)
        ]

    def observe(self, agents):
        return {agent: [list(self.lives).index(agent), self.time] for agent in agents}


class Orders(gymnasium.Space):
    """A custom space of strings, as MiniGrid's mission is."""

    def sample(self):
        return str(self.np_random.choice(["go left", "fetch the red key"]))

    def contains(self, value):
        return value in ("go left", "fetch the red key")


class Flawed(Noise):
    """Noise with the fault that `flaw` names."""

    def __init__(self, flaw):
        self.flaw, self.games = flaw, 0
        if flaw == "unbounded":
            self.observation_space = gymnasium.spaces.Sequence(Discrete(2))

    def reset(self, *, seed=None, options=None):
        if self.flaw == "global" and seed is not None:
            np.random.seed(seed)
        self.games += 1
        return super().reset(seed=None if self.flaw == "unseeded" else seed)

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        match self.flaw:
            case "global":
                reward = np.random.random()
            case "sloppy":
                print("stepping")
                return observation + 1, 1e6 * self.games, False, False, {"callback": lambda: 0}
            case "nan":
                observation[1] = reward = np.nan
            case "shape":
                observation = observation[:1]
            case "exit":
                os._exit(3)
        return observation, reward, terminated, truncated, info


class OnlyIn(Noise):
    """Noise that only the process `pid` can build."""

    def __init__(self, pid):
        assert pid == os.getpid()


def too_fast():
    """An env whose one field is beyond its bounds."""
    return Scripted(gymnasium.spaces.Dict(speed=Box(0, 1, (1,))), [{"speed": [2.0]}])
