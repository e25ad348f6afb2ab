"""Small envs for the compiled backend, and a comparison of it with the serial one."""

import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import puffer
from puffer.compiler.back.build import library_of
from puffer.compiler.runtime.comparison import difference
from puffer.core.random_actions import random_actions
from puffer.core.vec_env import engine_of
from puffer.vector.compiled import building, twins

AT_ENDS = ("final_observations", "episode_returns", "episode_lengths")
_library_once = functools.cache(library_of)


@pytest.fixture(autouse=True)
def brief_checks(monkeypatch):
    """These tests compare with Python themselves."""
    monkeypatch.setattr(building, "SAMPLE_STEPS", 12)
    monkeypatch.setattr(building, "CHECK_STEPS", 30)


@pytest.fixture(autouse=True)
def shared_libraries(monkeypatch):
    """Each test translates anew, but need not build C that another has built."""
    monkeypatch.setattr(twins, "library_of", _library_once)


class Walk(gymnasium.Env):
    """Subclasses put their own code in `extra`, whose result is added to the reward."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Discrete(3)

    def __init__(self, length=9):
        self.length, self.speed, self.trail, self.episodes = length, 1.0, [], 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = options["place"] if options else self.np_random.uniform(-1, 1)
        self.trail.clear()
        self.episodes += 1
        return self.observation(), {"episode": self.episodes}

    def step(self, action):
        self.place += (int(action) - 1) * self.speed + self.np_random.normal(0, 0.1)
        self.trail.append(self.place)
        reward = -abs(self.place) + self.extra(action)
        info = {"trail": self.trail, "far": self.place > 1} if action else {}
        return self.observation(), reward, self.place > 3, len(self.trail) >= self.length, info

    def observation(self):
        return np.array([self.place, len(self.trail)], np.float32)

    def extra(self, action):
        return 0

    def shove(self, by):
        self.place += by
        return self.place

    def render(self):
        return np.full((2, 2, 3), len(self.trail), np.uint8)


class Pair:
    """The same envs compiled and serial. Each call goes to both, and must give the same."""

    def __init__(self, env, num_envs=4, compile=True, threads=None, **arguments):
        self.ours = puffer.make(
            env, num_envs, compile=compile, threads=threads, seed=0, **arguments
        )
        self.theirs = puffer.make(env, num_envs, backend="serial", seed=0, **arguments)
        self.engine, self.rng = engine_of(self.ours), np.random.default_rng(0)
        self.ended = 0

    def __getattr__(self, name):
        def on_both(*args, **kwargs):
            results = [getattr(envs, name)(*args, **kwargs) for envs in (self.ours, self.theirs)]
            assert not (found := difference(*map(with_lists, results))), found
            assert not (found := difference(state_of(self.ours), state_of(self.theirs))), found
            return results[0]

        return on_both

    def actions(self):
        return random_actions(
            self.engine.batch.spec, len(self.ours.masks), self.rng, self.ours.action_masks
        )

    def play(self, steps):
        """Returns the share of them that Python took."""
        if not self.engine.started:
            self.reset()
        before = self.engine.supervisor.python_steps
        for _ in range(steps):
            self.step(self.actions())
            self.ended += int(self.ours.env_resets.sum())
        return (self.engine.supervisor.python_steps - before) / (steps * self.ours.num_envs)


def with_lists(result):
    if isinstance(result, tuple) and len(result) in (2, 5, 7):
        return [list(part) if hasattr(part, "with_last_infos") else part for part in result]
    return result


def state_of(envs):
    ended = envs.terminals | envs.truncations
    fields = {name: getattr(envs, name)[ended] for name in AT_ENDS}
    return fields | {name: getattr(envs, name) for name in ("masks", "action_masks", "env_resets")}
