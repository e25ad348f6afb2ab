"""Small envs whose every output is known."""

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
