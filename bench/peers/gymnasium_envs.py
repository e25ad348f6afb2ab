"""Gymnasium's ways to step an env: plain loops and its vector envs."""

import sys
from contextlib import ExitStack, closing
from typing import Any

import gymnasium
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from bench.peers.remote import two_processes
from puffer.checks.peers import gymnasium_vector, plain_loop
from puffer.vector.creators import locate
from puffer.vector.measure import Stepper, Timer, compare, timer


def loop(env: str) -> Stepper:
    """A plain loop, with NumPy's or Python's integers: which are faster varies by version."""
    made = locate(env).creators[0]()
    loops = [plain_loop(made)]
    if isinstance(made.action_space, gymnasium.spaces.Discrete):
        loops.append(plain_loop(made, int))
    timers = {step: timer(step) for step in loops}
    return compare(timers, seconds=0.1, turn=0.005).fastest(loops)


def two_loops(stack: ExitStack, env: str) -> Timer:
    """Two processes that never wait for each other: the most that two cores have to give."""
    return two_processes(stack, f"{__name__}:loop", env)


def vector_timers(stack: ExitStack, env: str, num_envs: int, processes: bool) -> dict[str, Timer]:
    """Sync, and either Async or, without `processes`, the env's NumPy version if it has one."""
    creators = list(locate(env).creators) * num_envs
    made: dict[str, Any] = {"Gymnasium Sync": SyncVectorEnv(creators, copy=False)}
    if processes:
        # Linux's default, which this process would not inherit, as it was spawned.
        context = "fork" if sys.platform == "linux" else None
        made["Gymnasium Async"] = AsyncVectorEnv(creators, copy=False, context=context)
    elif gymnasium.spec(env).vector_entry_point:
        made["Gymnasium NumPy"] = gymnasium.make_vec(env, num_envs, "vector_entry_point")
    return {
        name: timer(gymnasium_vector(stack.enter_context(closing(envs))))
        for name, envs in made.items()
    }
