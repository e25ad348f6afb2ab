"""Plays Ocean envs with random actions, alone or two side by side, to see what they write."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from puffer.base import VecEnv
from puffer.batch import Batch


class Fault(Exception):
    """An env broke the contract; the message says how."""


def random_actions(
    batch: Batch, rng: np.random.Generator, illegal_share: float = 0.02
) -> np.ndarray:
    """An action for each row. A few ignore the action masks or pass the continuous bounds."""
    spec, rows = batch.spec, len(batch.actions)
    columns: list[np.ndarray] = []
    first = 0
    for count in spec.choices:
        if batch.action_masks is None:
            columns.append(rng.integers(count, size=rows))
            continue
        favoured = batch.action_masks[:, first : first + count]
        favoured = favoured & (rng.random((rows, 1)) >= illegal_share)
        columns.append((rng.random((rows, count)) + favoured).argmax(1))
        first += count
    for low, high in zip(*spec.continuous_bounds, strict=True):
        if np.isfinite([low, high]).all():
            margin = (float(high) - float(low)) / 8
            columns.append(rng.uniform(float(low) - margin, float(high) + margin, rows))
        else:
            columns.append(rng.normal(size=rows))
    return np.stack(columns, 1).astype(spec.action_dtype).reshape(batch.actions.shape)


def play(envs: VecEnv, steps: int, seed: int = 0) -> Iterator[str]:
    """Reset the envs and step them. After each call, yield words that say when it was."""
    rng = np.random.default_rng(seed)
    envs.reset(seed=seed)
    yield "after reset"
    for step in range(1, steps + 1):
        envs.step(random_actions(envs._batch, rng))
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
    rng = np.random.default_rng(1)
    require_same(first._batch, second._batch, f"{context}, at the start")
    for step in range(1, steps + 1):
        actions = random_actions(first._batch, rng)
        hold = rng.random(first.num_envs) < 0.3 if meddle and step % 7 == 0 else None
        for envs in (first, second):
            held = None if hold is None else hold[: envs.num_envs]
            envs._step(actions[: envs.num_agents], held)
        require_same(first._batch, second._batch, f"{context}, on step {step}")
        if meddle and step % 50 == 10:
            mask = rng.random(first.num_envs) < 0.1
            for envs in (first, second):
                envs.reset(mask=mask[: envs.num_envs])
            require_same(first._batch, second._batch, f"{context}, reset after step {step}")
