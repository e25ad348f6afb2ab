"""The C collector. It plays whole rollouts of envs that C can step, and others a step at a time."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from puffer.core.batch import Batch
from puffer.core.engine import Engine
from puffer.native import _binding
from puffer.native._binding import Behaviour, Buffer, GivenActions, RolloutSpec, Runtime
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.collector import Collector, RolloutStats, not_finite
from puffer.rollout.env_stats import InfoSums, mean_infos
from puffer.rollout.wrappers.encode import Encode


class NativeCollector(Collector):
    """Its behaviour and its buffer must be built from `spec`."""

    def __init__(
        self, engine: Engine, spaces: PolicySpaces, runtime: Runtime, for_tapes: bool = False
    ) -> None:
        is_plain = spaces.is_numeric and spaces.observation_dtype in _binding.OBSERVATION_DTYPES
        if for_tapes and not is_plain:  # a tape holds features, so they are encoded beforehand
            engine = Encode(engine, spaces)
        self._reads_fields = not (is_plain or for_tapes)
        super().__init__(engine)
        self._spaces, self._native = spaces, engine.native
        self.spec = self.spec_for(runtime, engine.batch)
        self._collector = _binding.Collector(self.spec, engine.batch)

    def spec_for(self, runtime: Runtime, batch: Batch) -> RolloutSpec:
        """The shape of these envs, for a collector that reads `batch`."""
        engine, spaces = self.engine, self._spaces
        return RolloutSpec(
            runtime,
            features=spaces.features,
            obs_dtype=None if self._reads_fields else batch.observations.dtype.name,
            choices=spaces.choices,
            scaling=spaces.action_scaling,
            has_action_masks=spaces.has_action_masks,
            num_envs=engine.num_envs,
            agents=engine.batch.spec.agents,
            block_envs=None if self._reads_fields else engine.block_envs,  # as with `Encode`
            first_env=engine.first_env,
            all_envs=engine.all_envs,
            fields=[
                (np.dtype(f.dtype), f.offset, f.size, f.starts, f.counts, spaces.shifts.get(f))
                for f in spaces.fields
            ],
            row_bytes=batch.observations[0].nbytes,
        )

    def waiting_features(self) -> np.ndarray:
        """The observations of the rows whose next action counts, as [rows][features]."""
        batch, rows = self.engine.batch, self.ready.rows
        live = rows[batch.masks[rows]]
        if self._reads_fields:
            return self._spaces.encode(batch.observations[live])
        features = batch.observations[live].reshape(len(live), self._spaces.features)
        return features.astype(np.float32)

    def collect(self, behaviour: Behaviour, buffer: Buffer, steps: int) -> RolloutStats:
        self.play(behaviour, buffer, steps)
        seconds, infos = self.take_env_stats()
        return RolloutStats(*self._collector.stats()[:4], seconds, mean_infos([infos]))

    def collect_with(
        self, choose: Callable[[], None], given: GivenActions, buffer: Buffer, steps: int
    ) -> tuple[int, int, float, float]:
        """`choose` fills in the actions of `ready` before each step. The result is for `joined`."""
        self._begin(given, buffer)
        self._play_stepwise(steps, choose)
        self._raise_any_fault()
        return self._collector.stats()[:4]

    def joined(self, parts: list[tuple[int, int, float, float]]) -> RolloutStats:
        steps, episodes, returns, lengths = map(sum, zip(*parts, strict=True))
        return RolloutStats(steps, episodes, returns, lengths, *self._env_stats.take())

    def play(
        self, behaviour: Behaviour, buffer: Buffer, steps: int, done: list[int] | None = None
    ) -> None:
        """`done` has the steps of this rollout that each region has had from other envs."""
        self._begin(behaviour, buffer)
        if done:
            self._collector.skip(done)
        if native := self._native:
            self.engine.require_ready("train")
            self._env_stats.count(native.play(steps, partial(self._collector.play, steps)))
            self._env_stats.take_from(native)
        else:
            self._play_stepwise(steps - (done[0] if done else 0))
        self._raise_any_fault()

    def take_env_stats(self) -> tuple[float, InfoSums]:
        """For the latest rollout: the seconds spent in the envs, and their infos."""
        waited, infos = self._env_stats.take_sums()
        return waited + self._collector.stats()[4], infos

    def fault(self) -> tuple[str, int] | None:
        """What was not finite, if anything was, and its row among all of the run's."""
        first_row = self.engine.first_env * self.engine.batch.spec.agents
        return (fault := self._collector.fault()) and (fault[0], first_row + fault[1])

    def _begin(self, behaviour: Behaviour, buffer: Buffer) -> None:
        if isinstance(self.engine, Encode):  # the envs may have been restored or reset beneath it
            self.engine.after_reset(self.ready.rows)
        self._collector.begin(behaviour, buffer)

    def _play_stepwise(self, steps: int, choose: Callable[[], None] | None = None) -> None:
        collector, shape = self._collector, (-1, *self._spaces.action_shape)
        rows_left = steps * self.engine.batch.num_rows
        while rows_left > 0:
            rows_left -= len(self.ready.rows)
            if choose:
                choose()
            actions = collector.act(self.ready.rows)
            self._raise_any_fault()
            self._step(actions.reshape(shape))
            if len(self.ready.lost):
                collector.lose(self.ready.lost)
            collector.record(self.ready.rows)
        collector.cut(self.ready.rows)

    def _raise_any_fault(self) -> None:
        if self._collector.fault():
            raise not_finite(self.engine, *cast(tuple[str, int], self.fault()))
