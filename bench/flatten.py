"""What emulation costs: Serial beside a plain loop, and the flattening of a nested Dict."""

import statistics
import sys
import time

import gymnasium
import numpy as np
from gymnasium import spaces

import puffer

ROUNDS = 41
STEPS = 6400  # env steps in each timing
SERIAL_TARGET = 0.95  # of a plain loop's speed
FLATTEN_TARGET = 2.0  # microseconds

NESTED = spaces.Dict(
    body=spaces.Dict(
        position=spaces.Box(-1, 1, (3,)),
        velocity=spaces.Box(-1, 1, (3,)),
        joints=spaces.Box(-1, 1, (12,), np.float64),
        stance=spaces.Discrete(4),
    ),
    senses=spaces.Dict(
        view=spaces.Box(0, 255, (7, 7, 3), np.uint8),
        rays=spaces.Box(0, 1, (16,)),
        touch=spaces.MultiBinary(8),
    ),
    inventory=spaces.MultiDiscrete([5] * 6),
    health=spaces.Box(0, 1, (1,)),
    level=spaces.Discrete(10),
)


class Idle(gymnasium.Env):
    """Does no work, so that all the time beyond a plain loop's is emulation's."""

    observation_space = NESTED
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.observation = NESTED.sample()
        return self.observation, {}

    def step(self, action):
        return self.observation, 0.0, False, False, {}


def plain_loop(env, actions):
    start = time.perf_counter()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return time.perf_counter() - start


def batch_loop(envs, actions):
    start = time.perf_counter()
    for batch in actions:
        envs.step(batch)
    return time.perf_counter() - start


def interleaved(creator, num_envs):
    """Microseconds an env step, (plain loop, Serial), for each round."""
    env, rng = creator(), np.random.default_rng(0)
    env.reset(seed=0)
    with puffer.make(creator, num_envs, backend="serial", seed=0, copy=False) as envs:
        envs.reset()
        for _ in range(ROUNDS):
            actions = rng.integers(2, size=(STEPS // num_envs, num_envs))
            # Whether NumPy's or Python's integers are faster depends on Gymnasium's version.
            forms = list(actions.ravel()), actions.ravel().tolist()
            seconds = min(plain_loop(env, form) for form in forms), batch_loop(envs, list(actions))
            yield [1e6 * total / STEPS for total in seconds]


def main():
    met = []
    for num_envs in (8, 64):
        rounds = interleaved(lambda: gymnasium.make("CartPole-v1"), num_envs)
        ratio = statistics.median(plain / serial for plain, serial in rounds)
        print(f"CartPole-v1, {num_envs} envs: {ratio:.3f} of a plain loop (target {SERIAL_TARGET})")
        met.append(ratio >= SERIAL_TARGET)
    cost = statistics.median(serial - plain for plain, serial in interleaved(Idle, 8))
    print(f"Nested Dict of 10 fields: {cost:.2f} us an env step (target under {FLATTEN_TARGET})")
    return 0 if all(met) and cost < FLATTEN_TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
