"""In a worker: its envs as an engine, and the player that records whole rollouts of them."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from puffer.core._actions import ActionWriter
from puffer.core.batch import Batch
from puffer.core.engine import Engine, Infos, NativeEnv, sampling_stride
from puffer.core.optional_masks import LateMasks, OptionalMasks
from puffer.core.recipe import EnvRecipe, EnvSource
from puffer.core.rollout_workers import Player
from puffer.core.tape import Tape
from puffer.emulation.group import EnvGroup
from puffer.vector.workers import wire
from puffer.vector.workers.engine_group import EngineGroup


class _Stopped(Exception):
    """The parent no longer wants the rollout."""


class HostedEngine(Engine):
    """Envs that have been reset. A step raises `_Stopped` once `should_stop` says so."""

    def __init__(self, name: str, batch: Batch, should_stop: Callable[[], bool]) -> None:
        super().__init__(EnvRecipe(EnvSource(name)), batch)
        self.started, self._should_stop = True, should_stop

    def offer(self) -> None:
        """Have `recv` return the envs as they stand, as it would after `async_reset`."""
        self._unread = []

    def _advance(self, actions: Any, hold: np.ndarray | None) -> Infos:
        if self._should_stop():
            raise _Stopped
        return self._step(actions)

    def _step(self, actions: Any) -> Infos:
        raise NotImplementedError


class _PythonEnvs(HostedEngine):
    def __init__(
        self, name: str, group: EnvGroup, batch: Batch, should_stop: Callable[[], bool]
    ) -> None:
        super().__init__(name, batch, should_stop)
        self._group, self._writer = group, ActionWriter(batch)
        self._infos = 0  # in the last rollout

    @property
    def native(self) -> NativeEnv:
        """C leaves every step to `_play`. With cold caches, `send` and `recv` cost much more."""
        return NativeEnv(self._play)

    def _play(self, steps: int, play: Callable[[int, int], bool]) -> Infos:
        kept: Infos = []
        batch = self.batch
        seen, stride = 0, sampling_stride(self._infos, batch.num_rows)
        while not play(0, 0):
            if infos := self._advance(batch.actions, None):
                for place, info in enumerate(infos, seen):
                    if not place % stride or "final_info" in info:
                        kept.append(info)
                seen += len(infos)
        self._infos = seen
        return kept

    def _step(self, actions: Any) -> Infos:
        self._writer.write(actions)
        infos = self._group.step(None)
        if infos and self.optional_masks:
            self.optional_masks.notice(infos, is_late=True)
        return infos


class _NativeEnvs(HostedEngine):
    def __init__(self, name: str, group: EngineGroup, should_stop: Callable[[], bool]) -> None:
        self._engine = engine = group.engine
        super().__init__(name, engine.batch, should_stop)
        self.batch, self.block_envs = engine.batch, engine.block_envs

    @property
    def native(self) -> NativeEnv | None:
        native = self._engine.native
        return native and NativeEnv(self._play, native.metric_sums)

    def _play(self, steps: int, play: Callable[[int, int], bool]) -> Infos:
        def unless_stopped(step: int, envs: int) -> bool:
            if self._should_stop():
                raise _Stopped
            return play(step, envs)

        assert self._engine.native
        return self._engine.native.play(steps, unless_stopped)

    def _step(self, actions: Any) -> Infos:
        return self._engine.step(actions)

    def _optional_masks(self, batch: Batch) -> OptionalMasks | None:
        return self._engine.optional_masks


class RolloutHost:
    """Obeys PLAY for one group of envs. `batch` has that group's rows of the shared one."""

    def __init__(
        self, group: EnvGroup | EngineGroup, batch: Batch, should_stop: Callable[[], bool]
    ) -> None:
        self._group, self._batch, self._should_stop = group, batch, should_stop
        self._engine: HostedEngine
        self._player: Player

    def prepare(self, request: wire.Play) -> None:
        if request.player is None:
            return
        name, all_envs, has_masks, make_player = pickle.loads(request.player)
        group = self._group
        if isinstance(group, EngineGroup):
            self._engine = _NativeEnvs(name, group, self._should_stop)
        else:
            self._engine = _PythonEnvs(name, group, self._batch, self._should_stop)
        self._engine.first_env, self._engine.all_envs = group.indices.start, all_envs
        if has_masks and self._engine.optional_masks:
            self._engine.optional_masks.use()
        self._engine.offer()
        self._player = make_player(self._engine)

    def play(self, request: wire.Play, tapes: list[Tape]) -> tuple[Any, int | None]:
        """The player's report, or else the env whose first action mask has ended the rollout."""
        group, masks = self._group, self._engine.optional_masks
        shared, own = pickle.loads(request.shared), pickle.loads(request.own)
        if masks:
            masks.interrupts, masks.waits = True, False
        try:
            return self._player.play(shared, own, tapes, request.done), None
        except _Stopped:
            return None, None
        except LateMasks as late:
            assert late.env is not None
            return None, group.indices[late.env] if isinstance(group, EngineGroup) else late.env
        finally:
            if masks:
                masks.interrupts, masks.waits = False, True
            if isinstance(group, EngineGroup):
                group.show()
