"""The engine that steps compiled envs."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from puffer.core.engine import SAMPLED_INFOS, Infos, NativeEnv
from puffer.core.recipe import EnvRecipe, VecOptions
from puffer.core.vec_env import VecEnv
from puffer.errors import UsageError
from puffer.vector.compiled.building import Build
from puffer.vector.compiled.infos import infos_of
from puffer.vector.compiled.supervisor import Supervisor
from puffer.vector.compiled.twins import Twins
from puffer.vector.scheduler import BatchScheduler

# Left to choose, it times a few steps and then gives each thread at least this much work.
TRIAL_STEPS = 12
SECONDS_A_THREAD = 20e-6


class Compiled(VecEnv):
    """Python envs that run as C."""


class CompiledEngine(BatchScheduler):
    """`twins` has the program installed. `vec` is as `open_envs` has settled it."""

    is_compiled = True

    def __init__(self, recipe: EnvRecipe, twins: Twins, build: Build, vec: VecOptions) -> None:
        super().__init__(recipe, twins.batch, twins.group.structure, vec.batch_size)
        self.twins, self.build = twins, build
        self.supervisor = Supervisor(self.name, twins, build)
        self._threads = vec.threads
        self._is_busy = False
        self._why_unsaved = "it has not been reset"
        self._settings: tuple[Any, ...] = ()  # those that the driver has been given

    @property
    def native(self) -> NativeEnv | None:
        """The learner sees one group of envs, as its weights must not depend on our threads."""
        return NativeEnv(self._play) if self.batch_size == self.num_envs else None

    def call(self, name: str, args: tuple, kwargs: dict, indices: Sequence[int]) -> list[Any]:
        group = self.twins.group
        return self._each(indices, lambda one: group.call(name, *args, indices=one, **kwargs)[0])

    def get_attr(self, name: str, indices: Sequence[int]) -> list[Any]:
        return self._each(indices, lambda one: self.twins.group.get_attr(name, one)[0])

    def set_attr(self, name: str, value: Any, indices: Sequence[int]) -> None:
        self._each(indices, lambda one: self.twins.group.set_attr(name, value, one))

    def render(self, index: int) -> np.ndarray:
        frame: np.ndarray = self._each([index], lambda one: self.twins.group.render(*one))[0]
        return frame

    @property
    def why_no_snapshot(self) -> str:
        return f"{self.name} cannot save its state: {self._why_unsaved}"

    def snapshot(self) -> bytes | None:
        from puffer.vector.compiled import snapshots
        from puffer.vector.compiled.plain_data import Unsavable

        self.require_open()
        try:
            if self.batch_size < self.num_envs or not self.started or self._interrupted:
                raise Unsavable("not every env is between two steps")
            with self._exclusive():
                return snapshots.save(self.recipe, self.twins)
        except Unsavable as error:
            self._why_unsaved = str(error)
            return None

    def restore(self, data: bytes) -> None:
        from puffer.vector.compiled import snapshots

        self.require_open()
        if self.batch_size < self.num_envs:
            raise UsageError("envs with a batch_size below num_envs cannot be restored")
        with self._exclusive():
            snapshots.restore(self.recipe, self.twins, data)
        self.started, self._interrupted, self._unread = True, False, None
        self._queue, self._finished, self._out = [], {}, list(self._chunks)

    def _reset_envs(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        infos: Infos = []
        with self._exclusive():
            for i in range(self.num_envs) if mask is None else np.flatnonzero(mask).tolist():
                self.twins.reset(i, None if seeds is None else int(seeds[i]), options, infos)
        return infos

    def _advance(self, actions: Any, hold: np.ndarray | None) -> Infos:
        self._writer.write(actions, hold)
        return self._step(0, self.num_envs, hold)

    def _submit(self, chunk: int) -> None:
        self._finished[chunk] = self._step(chunk * self._chunk, (chunk + 1) * self._chunk, None)
        self._interrupted = True  # until `send` has submitted them all

    def _step(self, first: int, last: int, hold: np.ndarray | None) -> Infos:
        self._claim()
        try:
            driver, infos = self._prepared(), Infos()
            self._interrupted = True
            has_pending = driver.step(first, last, hold)
            reports = driver.take_reports()
            if has_pending:
                self.supervisor.finish_step(infos)
            self._interrupted = False
        finally:
            self._is_busy = False
        return infos_of(reports, infos, self.batch.spec.agents)

    def _play(self, steps: int, play: Callable[[int, int], bool]) -> Infos:
        infos: Infos = []
        stride, agents = steps * self.num_envs // SAMPLED_INFOS | 1, self.batch.spec.agents
        with self._exclusive():
            self._interrupted = True
            while not play(*(driver := self._prepared()).for_rollouts(stride)):
                infos += infos_of(driver.take_reports(), [], agents)
                self.supervisor.finish_step(own := Infos())
                infos += own
                if own and self.optional_masks:
                    self._interrupted = False
                    self.optional_masks.notice(own, is_late=True)
                    self._interrupted = True
            self._interrupted = False
        return infos_of(driver.take_reports(), infos, agents)

    def _prepared(self) -> Any:
        self.supervisor.before_step()
        driver, masks = self.twins.driver, self.optional_masks
        if self._threads is None and (timing := driver.timing())[0] >= TRIAL_STEPS:
            self._threads = max(1, int(timing[1] / SECONDS_A_THREAD))
        settings = driver, self._threads, not masks or masks.in_use or masks.late is not None
        if settings != self._settings:
            self._settings = settings
            if self._threads:
                driver.use_threads(self._threads)
            driver.show_masks(settings[2])
        return driver

    def _each(self, indices: Sequence[int], function: Callable[[list[int]], Any]) -> list[Any]:
        self.require_open()
        results = []
        with self._exclusive():
            for i in indices:
                with self.twins.using(i):
                    results.append(function([self.twins.group.indices[i]]))
        return results

    def _claim(self) -> None:
        if self._is_busy:
            raise UsageError("these envs are in use by another thread")
        self._is_busy = True

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        self._claim()
        try:
            yield
        finally:
            self._is_busy = False

    def _spare_gives_masks(self) -> bool:
        return any(self.twins.group.gives_masks(self.twins.group.indices))

    def _close(self) -> None:
        with self._exclusive():
            self.twins.all_to_python()  # an env's `close` may read its state
            self.twins.driver.use_threads(1)
            self.twins.group.close()
