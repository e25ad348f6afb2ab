"""How much work a run of the benchmarks is to do."""

import time
from dataclasses import dataclass
from typing import Any, TypeVar

import puffer

FIRST_SEED = 1001  # the shipped settings were chosen on other seeds
Value = TypeVar("Value")


@dataclass(frozen=True)
class Effort:
    quick: bool = False
    seed_count: int | None = None

    def pick(self, full: Value, quick: Value) -> Value:
        return quick if self.quick else full

    def seconds(self, full: float) -> float:
        return self.pick(full, full / 50)

    def seeds(self, usual: int) -> range:
        return range(FIRST_SEED, FIRST_SEED + (self.seed_count or self.pick(usual, 1)))

    def warm_up(self, env: str, **settings: Any) -> None:
        """One update, so that no timed run pays for imports."""
        if not self.quick:
            Effort(quick=True).train(env, 0, **settings)

    def train(self, env: str, seed: int, **settings: Any) -> tuple[Any, float]:
        """A run with the env's tuned settings, and its time to learn: all but an evaluation."""
        train, settings = puffer.train, settings | self.pick({}, {"total_timesteps": 1})
        began = time.perf_counter()
        run = train(env, seed=seed, eval_episodes=0, **settings)
        return run, time.perf_counter() - began
