"""Collects in two parts: players record a rollout, and then it is replayed into the buffer.

The buffer comes to hold the same bytes as if one collector had played every env. Apart, the first
part can run in the workers, or beside an update.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np
from gymnasium.spaces import Box

from puffer.core.batch import Batch, Spec, aligned_zeros
from puffer.core.engine import Engine
from puffer.core.rollout_workers import Order, Played
from puffer.core.tape import erased, memory_for, tapes_in
from puffer.native import _binding
from puffer.native._binding import Behaviour, Buffer, RolloutSpec, Runtime, TapeReplayer
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.collector import RolloutStats, not_finite
from puffer.rollout.env_stats import mean_infos
from puffer.rollout.native.collector import NativeCollector
from puffer.rollout.native.player import PlayerRecipe, TapePlayer
from puffer.rollout.wrappers.portable import unwrapped
from puffer.util.machine import require_memory

Result = TypeVar("Result")
Shared = tuple[bytes, int]  # the behaviour's `dump`, and the key of the noise


class _InProcess:
    """One player for all the envs."""

    def __init__(self, engine: Engine, recipe: PlayerRecipe) -> None:
        self._player = TapePlayer(engine, recipe)
        self.collector, self.threads = self._player.collector, recipe.threads
        self.shares = [range(engine.num_envs)]
        self._memory: np.ndarray | None = None

    def play(self, shared: Shared, rooms: list[list[int]]) -> list[Played]:
        if self._memory is None:
            self._memory = aligned_zeros(memory_for(*rooms))
        tapes = erased(tapes_in(self._memory, *rooms))
        report = self._player.play(shared, [], tapes, None)
        return [Played([tape.frames for tape in tapes], report)]


class _InWorkers:
    """A player in each of the engine's workers, with its own copies of the wrappers."""

    def __init__(self, engine: Engine, recipe: PlayerRecipe, runtime: Runtime) -> None:
        # This one only reads the reset.
        self.collector = NativeCollector(engine, recipe.spaces, runtime, for_tapes=True)
        inner, self._wrappers = unwrapped(engine)
        assert inner.rollout_workers
        self._workers = inner.rollout_workers
        self.shares, self.threads = self._workers.shares, self._workers.threads
        self._recipe = replace(recipe, threads=self.threads)

    def play(self, shared: Shared, rooms: list[list[int]]) -> list[Played]:
        wrappers = tuple((type(wrapper), wrapper.arguments()) for wrapper in self._wrappers)
        if wrappers != self._recipe.wrappers:
            self._recipe = replace(self._recipe, wrappers=wrappers)
        states = [[wrapper.state_of(envs) for wrapper in self._wrappers] for envs in self.shares]
        parts = self._workers.play(Order(self._recipe, shared, states, rooms))
        for envs, part in zip(self.shares, parts, strict=True):
            for wrapper, state in zip(self._wrappers, part.report.states, strict=True):
                wrapper.load_state(envs, state)
        return parts


class TapedCollector:
    """As `NativeCollector`, for rollouts of `steps` steps.

    `behaviour` makes the players' copies of the policy. With `is_local` they are in the workers.
    """

    def __init__(
        self,
        engine: Engine,
        spaces: PolicySpaces,
        runtime: Runtime,
        behaviour: Callable[[RolloutSpec], Behaviour],
        steps: int,
        is_local: bool,
    ) -> None:
        recipe = PlayerRecipe(spaces, behaviour, steps, runtime.threads, runtime.isa)
        self._players = (
            _InWorkers(engine, recipe, runtime) if is_local else _InProcess(engine, recipe)
        )
        reader = self._players.collector
        self.engine, self.waiting_features = reader.engine, reader.waiting_features
        batch = Batch(_as_on_tape(self.engine.batch.spec), engine.num_envs)
        self.spec, self._steps = reader.spec_for(runtime, batch), steps
        threads, shares = self._players.threads, self._players.shares
        self._rows = [self.spec.region_rows(len(envs), threads) for envs in shares]
        self._collector = _binding.Collector(self.spec, batch)
        self._replayer: TapeReplayer | None = None
        self._rooms: list[list[int]] = []
        self._ahead: list[Played] | None = None

    @property
    def is_ahead(self) -> bool:
        """Whether the envs have played a rollout that no buffer has had."""
        return self._ahead is not None

    def collect(self, behaviour: Behaviour, buffer: Buffer, steps: int) -> RolloutStats:
        assert steps == self._steps
        replayer = self._replayer or self._prepare(behaviour.extras)
        parts, self._ahead = self._ahead, None
        if parts is None:
            try:
                parts = self._play((behaviour.dump(), buffer.next_noise_key()))
            except BaseException:
                self._collector.begin(replayer, buffer)  # a rollout that is cut short counts too
                raise
        tapes = [frames for part in parts for frames in part.tapes]
        replayer.replay(self._collector, buffer, tapes, steps)
        if fault := self._collector.fault():
            raise not_finite(self.engine, *fault)
        seconds = sum(part.report.env_seconds for part in parts) / len(parts)
        infos = mean_infos(part.report.infos for part in parts)
        return RolloutStats(*self._collector.stats()[:4], seconds, infos)

    def play_ahead(
        self, behaviour: Behaviour, buffer: Buffer, meanwhile: Callable[[], Result]
    ) -> Result:
        """Play the next rollout with the policy as it is now, while a thread calls `meanwhile`."""
        shared = behaviour.dump(), buffer.next_noise_key()
        with ThreadPoolExecutor(1, "puffer-update") as thread:  # envs and signals need this one
            result = thread.submit(meanwhile)
            self._ahead = self._play(shared)
            return result.result()

    def _prepare(self, extras: int) -> TapeReplayer:
        self._rooms = [
            [_binding.tape_bytes(self.spec, extras, rows, self._steps) for rows in own]
            for own in self._rows
        ]
        # Half of the room is for final observations, and is seldom touched.
        needed = sum(map(memory_for, self._rooms)) // 2
        require_memory(needed, f"recording a rollout of {self._steps:,} steps")
        self._replayer = TapeReplayer(self.spec, extras, [n for own in self._rows for n in own])
        return self._replayer

    def _play(self, shared: Shared) -> list[Played]:
        parts = self._players.play(shared, self._rooms)
        for part in parts:
            if part.report.fault:
                raise not_finite(self.engine, *part.report.fault)
        return parts


def _as_on_tape(spec: Spec) -> Spec:
    space = spec.observation_space
    if space.dtype != np.float64:
        return spec
    return replace(spec, observation_space=Box(-np.inf, np.inf, space.shape, np.float32))
