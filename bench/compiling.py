"""Times compiled envs, and their builds."""

import os
import time
import warnings
from contextlib import ExitStack
from typing import Any

import puffer
from bench.effort import Effort
from bench.peers.remote import Remote
from puffer.vector.measure import Timer, stepper, timer

ENVS, ENVS_TO_BUILD = 1024, 64
WARM_UP_STEPS = 250  # past the first episodes, which all envs begin together
USES = (False, False, True)  # of `compile`, in turn


def use_own_cache() -> None:
    """An empty one, in the section's scratch folder."""
    warnings.simplefilter("ignore")
    os.environ["PUFFER_CACHE"] = os.path.abspath("cache")


def compiled_timer(
    stack: ExitStack, env: Any, effort: Effort, envs: int = ENVS, threads: int = 1
) -> Timer:
    made = puffer.make(env, effort.pick(envs, 8), compile=True, threads=threads, copy=False)
    step = stepper(stack.enter_context(made))
    for _ in range(WARM_UP_STEPS if envs == ENVS else 30):
        step()
    return timer(step)


def seconds_to_make(env: str, compile: bool) -> float:
    warnings.simplefilter("ignore")
    make, began = puffer.make, time.perf_counter()
    with make(env, ENVS_TO_BUILD, backend="serial", compile=compile):
        return time.perf_counter() - began


def build_times(env: str) -> tuple[float, float]:
    """Each is in a new process, after a `make` that has imported the env."""
    seconds = []
    for _ in range(2):
        with Remote() as remote:
            made = [remote.call(f"{__name__}:seconds_to_make", env, own) for own in USES]
        seconds.append(made)
    return seconds[0][2], seconds[1][2] - seconds[1][1]
