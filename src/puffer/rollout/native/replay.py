"""The replay buffer of both learners, with what a file keeps of it. See csrc/rl/replay_buffer.h."""

from collections.abc import Callable

import numpy as np

from puffer.config.off_policy import OffPolicyConfig
from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.native._binding import ReplayBuffer, RolloutSpec, Runtime
from puffer.native.memory import Heap
from puffer.policy.net_spec import Tensors
from puffer.policy.spaces import PolicySpaces
from puffer.policy.stacking import StackedSpaces
from puffer.rollout.native.hindsight import Hindsight


class Replay(ReplayBuffer):
    def __init__(
        self,
        spec: RolloutSpec,
        engine: Engine,
        spaces: PolicySpaces,
        train: OffPolicyConfig,
        hindsight: Hindsight | None,
    ) -> None:
        is_stack = isinstance(spaces, StackedSpaces) or engine.recipe.preprocess == "atari"
        frames, rows = spaces.observation_shape[0] if is_stack else 1, engine.batch.num_rows
        if train.buffer_size < (least := 2 * rows * (frames + train.n_steps)):
            raise InvalidValue(f"train.buffer_size must be at least {least:,} for {rows:,} agents")
        runtime = Runtime(1, Heap(f"train.buffer_size={train.buffer_size:,}"))
        goals = hindsight.layout if hindsight else (0, 0, 0, 0)
        super().__init__(runtime, spec, engine.batch, train.buffer_size, frames, goals, train.seed)
        self._capacity, self._learning_starts = train.buffer_size, train.learning_starts
        self._first_step = 0  # the run's steps, less those that this buffer has been given

    @property
    def steps(self) -> int:
        """The run's."""
        return self.counters[1]

    @property
    def kept(self) -> int:
        """Entries."""
        return min(self.counters[2], self._capacity)

    @property
    def learning_from(self) -> int:
        """The run's steps by which it will have had `learning_starts` transitions."""
        return min(self._first_step + self._learning_starts, 2**63 - 1)

    def start_at(self, rollouts: int, steps: int) -> None:
        """Go on with a run, from empty."""
        self.counters, self._first_step = (rollouts, steps, 0), steps

    def contents(self) -> Tensors:
        """Mostly views, for `fill`."""
        entries, is_open = self.open_entries()
        _, steps, added = self.counters
        return {name: array[: self.kept] for name, array in self.entries().items()} | {
            "counts": np.array([steps, steps - self._first_step, added]),
            "open": np.where(is_open >= 0, entries, -1),
        }

    def fill(self, read: Callable[[str], np.ndarray], same_envs: bool) -> None:
        """After `start_at`: take the newest of a buffer's `contents`. On an error, it stays empty.

        They may be from another step of the run, and from a buffer of another size.
        """
        steps, transitions, added = read("counts").tolist()
        count = min(stored := len(read("kinds")), self._capacity)
        for name, array in self.entries().items():
            saved = read(name)
            if saved.dtype != array.dtype or saved.shape != (stored, *array.shape[1:]):
                raise InvalidValue(f"its {name} are for other envs or settings")
            if array.size and count:
                oldest_first = np.arange(added - count, added) % stored
                np.take(saved, oldest_first, axis=0, out=array[:count], mode="wrap")
        entries, is_open = self.open_entries()
        if same_envs and steps == self.steps:
            entries[:] = read("open") - (added - count)
            is_open[:] = np.where(entries >= 0, 0, -1)
        self.counters, self._first_step = (*self.counters[:2], count), self.steps - transitions
