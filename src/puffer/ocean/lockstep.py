"""Plays Ocean envs with random actions, alone or two side by side, to see what they write."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from puffer.core.batch import Batch
from puffer.core.random_actions import random_actions
from puffer.core.vec_env import VecEnv, engine_of

_ILLEGAL_SHARE = 0.02


class Fault(Exception):
    """An env broke the contract; the message says how."""


def unruly_actions(batch: Batch, rng: np.random.Generator) -> np.ndarray:
    """A random action for each row. A few ignore the action masks or pass the continuous bounds."""
    spec, rows, legal = batch.spec, batch.num_rows, batch.action_masks
    if legal is not None:
        legal = legal | (rng.random((rows, 1)) < _ILLEGAL_SHARE)
    actions = random_actions(spec, rows, rng, legal)
    if len(spec.continuous_bounds[0]):
        values = actions.reshape(rows, -1)[:, len(spec.choices) :]
        other = random_actions(spec, rows, rng).reshape(rows, -1)[:, len(spec.choices) :]
        limit = np.finfo(values.dtype).max
        values[:] = (values + (values.astype(float) - other) / 2).clip(-limit, limit)
    return actions


def play(envs: VecEnv, steps: int, seed: int = 0) -> Iterator[str]:
    """Reset the envs and step them. After each call, yield words that say when it was."""
    rng = np.random.default_rng(seed)
    envs.reset(seed=seed)
    yield "after reset"
    for step in range(1, steps + 1):
        envs.step(unruly_actions(engine_of(envs).batch, rng))
        yield f"on step {step}"


def require(good: Any, problem: str, batch: Batch) -> None:
    """Raise a Fault for the first row, or value of a row, that is not `good`."""
    if not good.all():
        row, *index = (int(i) for i in np.argwhere(~good)[0])
        env, agent = divmod(row, len(good) // len(batch.envs))
        who = f"env {env}" if len(good) == len(batch.envs) else f"env {env}, agent {agent}"
        raise Fault(f"{problem} ({who}{f', at {index}' if index else ''})")


def same_bits(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Elementwise equality that tells 0.0 from -0.0, and finds a NaN equal to itself."""
    bits = f"u{first.itemsize}"
    return first.view(bits) == second.view(bits)


def require_same(first: Batch, other: Any, context: str) -> None:
    """Raise a Fault unless two batches hold the same bytes, in as many envs as `other` has."""
    second = other if isinstance(other, Batch) else other.on_host()
    if first.slab.size == second.slab.size and np.array_equal(first.slab, second.slab):
        return
    for name in first.spec.fields():
        theirs = getattr(second, name)
        ours = getattr(first, name)[: len(theirs)]
        require(same_bits(ours, theirs), f"{name} differ {context}", second)


def compare(first: VecEnv, second: VecEnv, steps: int, context: str, meddle: bool = True) -> None:
    """Give started envs the same actions, and require the same bytes throughout.

    With `meddle`, some envs are held still on some steps and some are reset by hand. `second`
    may have fewer envs, or be on a GPU.
    """
    rng, ours, theirs = np.random.default_rng(1), engine_of(first).batch, engine_of(second).batch
    require_same(ours, theirs, f"{context}, at the start")
    for step in range(1, steps + 1):
        actions = unruly_actions(ours, rng)
        hold = rng.random(first.num_envs) < 0.3 if meddle and step % 7 == 0 else None
        for envs in (first, second):
            held = None if hold is None else hold[: envs.num_envs]
            engine_of(envs).step(actions[: envs.num_agents], held)
        require_same(ours, theirs, f"{context}, on step {step}")
        if meddle and step % 50 == 10:
            mask = rng.random(first.num_envs) < 0.1
            for envs in (first, second):
                envs.reset(mask=mask[: envs.num_envs])
            require_same(ours, theirs, f"{context}, reset after step {step}")
