"""The C collector. It plays whole rollouts of envs that C can step, and others a step at a time."""

from functools import partial

import numpy as np

from puffer.core.engine import Engine
from puffer.native import _binding
from puffer.native._binding import Behaviour, Buffer, RolloutSpec, Runtime
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.collector import Collector, RolloutStats, not_finite
from puffer.rollout.wrappers.encode import Encode


class NativeCollector(Collector):
    """Its behaviour and its buffer must be built from `spec`."""

    def __init__(self, engine: Engine, spaces: PolicySpaces, runtime: Runtime) -> None:
        # C reads float32 and byte observations in place; others it reads from encoded copies.
        if not (spaces.is_numeric and spaces.observation_dtype in ("float32", "uint8")):
            engine = Encode(engine, spaces)
        super().__init__(engine)
        self._spaces, self._native = spaces, engine.native
        self.spec = RolloutSpec(
            runtime,
            features=spaces.features,
            obs_is_bytes=engine.batch.observations.dtype == np.uint8,
            choices=spaces.choices,
            scaling=spaces.action_scaling,
            has_action_masks=spaces.has_action_masks,
            num_envs=engine.num_envs,
            agents=engine.batch.spec.agents,
            block_envs=self._native.block_envs if self._native else None,
        )
        self._collector = _binding.Collector(self.spec, engine.batch)

    def waiting_features(self) -> np.ndarray:
        """The observations of the rows whose next action counts, as [rows][features]."""
        batch, rows = self.engine.batch, self.ready.rows
        live = rows[batch.masks[rows]]
        return batch.observations[live].reshape(len(live), self._spaces.features)

    def collect(self, behaviour: Behaviour, buffer: Buffer, steps: int) -> RolloutStats:
        self._collector.begin(behaviour, buffer)
        if native := self._native:
            self.engine.require_ready("train")
            self._env_stats.count(native.play(steps, partial(self._collector.play, steps)))
        else:
            self._play_stepwise(steps)
        self._raise_any_fault()
        waited, infos = self._env_stats.take()
        counted, episodes, returns, lengths, seconds = self._collector.stats()
        return RolloutStats(counted, episodes, returns, lengths, waited + seconds, infos)

    def _play_stepwise(self, steps: int) -> None:
        collector, shape = self._collector, (-1, *self._spaces.action_shape)
        rows_left = steps * self.engine.batch.num_rows
        while rows_left > 0:
            rows_left -= len(self.ready.rows)
            actions = collector.act(self.ready.rows)
            self._raise_any_fault()
            self._step(actions.reshape(shape))
            if len(self.ready.lost):
                collector.lose(self.ready.lost)
            collector.record(self.ready.rows)
        collector.cut(self.ready.rows)

    def _raise_any_fault(self) -> None:
        if fault := self._collector.fault():
            raise not_finite(self.engine, *fault)
