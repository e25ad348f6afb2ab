"""Times envs under random actions, for `backend="auto"`, `autotune` and `puffer bench`."""

import itertools
import time
import zlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from statistics import median
from typing import TypeVar

import numpy as np

from puffer.base import VecEnv
from puffer.batch import Batch, Spec
from puffer.emulation.group import EnvGroup

Stepper = Callable[[], int]  # takes a step, and returns how many agent steps that was
Key = TypeVar("Key", bound=Hashable)


class RandomActions:
    """Legal actions for `rows` rows. They are drawn beforehand, so that they cost little."""

    def __init__(self, spec: Spec, rows: int) -> None:
        rng = np.random.default_rng(0)
        count = max(16, 4096 // rows) + 1
        low, high = spec.continuous_bounds
        low = np.where(np.isfinite(low), low, np.minimum(high, 1) - 2)
        high = np.where(np.isfinite(high), high, low + 2)
        share = rng.random((count, rows, len(low)))
        indices = rng.integers(0, np.array(spec.choices, int), (count, rows, len(spec.choices)))
        draws = np.concatenate([indices, low * (1 - share) + high * share], axis=2)
        self.table = draws.astype(spec.action_dtype).reshape(count, rows, *spec.action_shape)
        self._next = itertools.cycle(list(self.table)).__next__
        self._bounds = list(itertools.pairwise([0, *itertools.accumulate(spec.choices)]))
        self._rng = rng

    def __call__(self, action_masks: np.ndarray | None) -> np.ndarray:
        actions = self._next()
        if action_masks is not None:
            scores = self._rng.random(action_masks.shape, np.float32) + action_masks
            columns = actions.reshape(len(actions), -1)
            for column, (start, stop) in enumerate(self._bounds):
                columns[:, column] = scores[:, start:stop].argmax(axis=1)
        return actions


def opening(group: EnvGroup, batch: Batch) -> Iterator[int]:
    """Play one env from a fixed seed. Yields a checksum of the batch after each reset or step."""
    draw = RandomActions(group.spec, group.spec.agents)
    group.attach(batch)
    group.reset([0], None, None)
    while True:
        yield zlib.crc32(batch.slab.data)
        batch.actions[...] = draw(batch.action_masks)
        group.step(None)


def stepper(envs: VecEnv) -> Stepper:
    """Reset `envs`, and return what steps them. Only the rows whose action counts are counted."""
    spec, legal, masks = envs._batch.spec, envs.action_masks, envs.masks
    rows = envs.batch_size * envs.agents_per_env
    draw, step = RandomActions(spec, rows), envs.step

    def step_all() -> int:
        acting = rows if spec.agents == 1 else int(np.count_nonzero(masks))
        step(draw(legal))
        return acting

    def step_batch() -> int:
        *_, agent_ids, acting = envs.recv()
        count = int(np.count_nonzero(acting))
        envs.send(draw(None if legal is None else legal[agent_ids]))
        return count

    if envs.batch_size < envs.num_envs:
        envs.async_reset(seed=0)
        return step_batch
    envs.reset(seed=0)
    return step_all


def rate(step: Stepper, seconds: float) -> float:
    """Agent steps a second, over about `seconds` and at least one step."""
    steps, burst, start = 0, 1, time.perf_counter()
    while True:
        for _ in range(burst):
            steps += step()
        elapsed = time.perf_counter() - start
        if elapsed >= seconds:
            return steps / elapsed
        if elapsed < seconds / 32:
            burst *= 2


def compare(steppers: Mapping[Key, Stepper], seconds: float, rounds: int = 5) -> dict[Key, float]:
    """The median rate of each in about `seconds`. They take turns, so that noise falls on all."""
    rates: dict[Key, list[float]] = {key: [] for key in steppers}
    for step in steppers.values():
        rate(step, seconds / rounds / 4)  # warms caches and lazy imports
    for _ in range(rounds):
        for key, step in steppers.items():
            rates[key].append(rate(step, seconds / rounds))
    return {key: median(samples) for key, samples in rates.items()}
