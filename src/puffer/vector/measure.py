"""Times envs under random actions, for `backend="auto"`, `autotune` and `puffer bench`."""

import itertools
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from puffer.base import VecEnv
from puffer.batch import Batch, Spec
from puffer.emulation.group import EnvGroup

Stepper = Callable[[], int]  # takes a step, and returns how many agent steps that was
Timer = Callable[[float], float]  # works for about that many seconds, and returns its steps/s
Key = TypeVar("Key", bound=Hashable)

TURN = 0.02  # seconds; on a shared machine, a core's speed can halve within one second
FEWEST_ROUNDS = 3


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


def timer(step: Stepper) -> Timer:
    """Times `step`, after a few steps that wake its workers and refill the caches."""

    def timed(seconds: float) -> float:
        rate(step, seconds / 8)
        return rate(step, seconds)

    return timed


class Spread(NamedTuple):
    """A median, between its quartiles."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        return cls(*np.quantile(list(values), [0.25, 0.5, 0.75]).tolist())


@dataclass(frozen=True)
class Comparison(Generic[Key]):
    """Each timer's rate in each round."""

    rounds: list[dict[Key, float]]

    def rate(self, key: Key) -> Spread:
        return Spread.of(rates[key] for rates in self.rounds)

    def ratio(self, key: Key, to: Key) -> Spread:
        """Taken within each round, so that a change in the machine's speed cancels out."""
        ratios = [rates[key] / rates[to] for rates in self.rounds if rates[to]]
        return Spread.of(ratios or [0.0])

    def fastest(self, keys: Iterable[Key]) -> Key:
        keys = list(keys)
        return max(keys, key=lambda key: self.ratio(key, keys[0]).median)


def compare(timers: Mapping[Key, Timer], seconds: float, turn: float = TURN) -> Comparison[Key]:
    """Run each timer for about `seconds` in all, in rounds where each takes one short turn.

    Timers that overrun their turns get fewer rounds, down to FEWEST_ROUNDS.
    """
    turn = min(turn, seconds / FEWEST_ROUNDS)
    order = list(timers)
    for key in order:
        timers[key](turn)  # for lazy imports and compilers
    rounds: list[dict[Key, float]] = []
    end = time.perf_counter() + seconds * len(order)
    while len(rounds) < FEWEST_ROUNDS or time.perf_counter() < end:
        rounds.append({key: timers[key](turn) for key in order})
        order.reverse()  # so that none always runs in another's wake
    return Comparison(rounds)
