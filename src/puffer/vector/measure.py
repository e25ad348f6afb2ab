"""Times envs under random actions, for `backend="auto"`, `autotune` and `puffer bench`."""

import itertools
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from puffer.core.batch import Batch, Spec
from puffer.core.random_actions import random_actions
from puffer.core.vec_env import VecEnv, engine_of
from puffer.emulation.group import EnvGroup

Stepper = Callable[[], int]  # takes a step, and returns how many agent steps that was
Timer = Callable[[float], float]  # works for about that many seconds, and returns its steps/s
Key = TypeVar("Key", bound=Hashable)

TURN = 0.02  # seconds; on a shared machine, a core's speed can halve within one second
FEWEST_ROUNDS = 3


class _Untimed:
    """A context whose time `rate` leaves out, for choosing actions that must be legal."""

    seconds = 0.0

    def __enter__(self) -> None:
        self.seconds -= time.perf_counter()

    def __exit__(self, *exception: object) -> None:
        self.seconds += time.perf_counter()


untimed = _Untimed()


class RandomActions:
    """Legal actions for `rows` rows. Without masks they come from a table, and cost little."""

    def __init__(self, spec: Spec, rows: int) -> None:
        self._spec, self._rng = spec, np.random.default_rng(0)
        count = max(16, 4096 // rows) + 1
        self.table = random_actions(spec, count * rows, self._rng)
        self.table = self.table.reshape(count, rows, *spec.action_shape)
        self._next = itertools.cycle(list(self.table)).__next__

    def __call__(self, action_masks: np.ndarray | None) -> np.ndarray:
        if action_masks is None:
            return self._next()
        return random_actions(self._spec, len(action_masks), self._rng, action_masks)


def trace_steps(group: EnvGroup, batch: Batch) -> Iterator[int]:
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
    batch, masks = engine_of(envs).batch, envs.masks
    spec = batch.spec
    rows = envs.batch_size * envs.agents_per_env
    draw, step = RandomActions(spec, rows), envs.step

    def step_all() -> int:
        if spec.agents == 1 and batch.action_masks is None:
            step(draw(None))
            return rows
        with untimed:
            acting, actions = int(np.count_nonzero(masks)), draw(batch.action_masks)
        step(actions)
        return acting

    def step_batch() -> int:
        *_, agent_ids, acting = envs.recv()
        count = int(np.count_nonzero(acting))
        legal = batch.action_masks
        envs.send(draw(None if legal is None else legal[agent_ids]))
        return count

    if envs.batch_size < envs.num_envs:
        envs.async_reset(seed=0)
        return step_batch
    envs.reset(seed=0)
    return step_all


def rate(step: Stepper, seconds: float) -> float:
    """Agent steps a second, over about `seconds` and at least one step."""
    steps, burst, start, before = 0, 1, time.perf_counter(), untimed.seconds
    while True:
        for _ in range(burst):
            steps += step()
        elapsed = time.perf_counter() - start
        if elapsed >= seconds:
            return steps / (elapsed - (untimed.seconds - before))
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
