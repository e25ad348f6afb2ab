"""EnvPool's C++ envs. `stepper` runs in the peers' venv."""

import itertools
import warnings

import numpy as np

from bench.peers.remote import Remote
from puffer.util.machine import usable_cores
from puffer.vector.measure import Stepper, Timer

# What Gymnasium's Atari envs give. By default it would also shrink, grey and stack them.
RAW_FRAMES = {"img_height": 210, "img_width": 160, "gray_scale": False, "stack_num": 1}


def at_its_best(remote: Remote, env: str, num_envs: int, seconds: float) -> Timer:
    """With one thread or one for each core, whichever is the faster in a trial of `seconds`."""
    counts = {1, min(num_envs, usable_cores())}
    return remote.fastest(f"{__name__}:stepper", [(env, num_envs, n) for n in counts], seconds)


def stepper(env: str, num_envs: int, threads: int) -> Stepper:
    """A step that only resets an env counts, which is in its favour."""
    import envpool

    warnings.filterwarnings("ignore", ".*precision lowered")  # of its own spaces' bounds
    name, options = env.removeprefix("ALE/"), RAW_FRAMES if env.startswith("ALE/") else {}
    envs = envpool.make_gymnasium(name, num_envs=num_envs, num_threads=threads, **options)
    envs.reset()
    space = envs.action_space
    space.seed(0)
    dtype = space.dtype if space.shape else np.int32  # its own, so that it need not convert
    draws = [np.array([space.sample() for _ in range(num_envs)], dtype) for _ in range(31)]
    actions = itertools.cycle(draws)

    def step() -> int:
        envs.step(next(actions))
        return num_envs

    return step
