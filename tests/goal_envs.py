"""An env with goals, for hindsight replay. The benchmarks use it too."""

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary


class BitFlipping(gymnasium.Env):
    """Flip one bit a step to reach a random goal, in as many steps as there are bits."""

    def __init__(self, bits=15):
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = Dict({key: MultiBinary(bits) for key in keys})
        self.action_space, self.bits = Discrete(bits), bits

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = (self.np_random.random(self.bits) < 0.5).astype(np.int8)
        self.goal = (self.np_random.random(self.bits) < 0.5).astype(np.int8)
        self.age = 0
        return self.observe(), {}

    def step(self, action):
        self.state[action] = 1 - self.state[action]
        self.age += 1
        is_there = bool((self.state == self.goal).all())
        reward, info = 0.0 if is_there else -1.0, {"is_success": is_there}
        return self.observe(), reward, is_there, self.age >= self.bits, info

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -(achieved_goal != desired_goal).any(axis=-1).astype(np.float32)

    def observe(self):
        state = self.state.copy()
        return {"observation": state, "achieved_goal": state, "desired_goal": self.goal.copy()}
