"""Times an Ocean env through Python's `step`, with nothing else in the loop."""

import numpy as np

import puffer
from puffer.core.random_actions import random_actions
from puffer.core.vec_env import engine_of
from puffer.vector.measure import Timer, timer


def ocean_timer(
    name: str, rows: int, threads: int = 1, copy: bool = False, varied: str = ""
) -> Timer:
    """Replays random actions. An env with action masks is rewound to keep them legal.

    Each env has its own value of the parameter `varied`, within a tenth of the default.
    """
    num_envs = max(1, rows // puffer.make(name).agents_per_env)
    envs = puffer.make(name, num_envs, threads=threads, copy=copy, seed=0)
    if varied:
        envs.set_attr_each(varied, envs.get_attr(varied, 0)[0] * np.linspace(0.9, 1.1, num_envs))
    envs.reset()
    rng, step = np.random.default_rng(0), envs.step
    masked = envs.action_masks is not None
    start, actions = envs.snapshot(), []
    for _ in range(512 if masked else 64 if rows <= 4096 else 8):
        drawn = random_actions(engine_of(envs).batch.spec, envs.num_agents, rng, envs.action_masks)
        actions.append(drawn.astype(np.int64) if drawn.dtype.kind == "i" else drawn)
        step(actions[-1])

    def replay() -> int:
        if masked:
            envs.restore(start)
        for action in actions:
            step(action)
        return len(actions) * envs.num_agents

    return timer(replay)
