"""The backend that steps every env in the caller's own process."""

import contextlib
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from puffer.core import global_random
from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.core.recipe import EnvRecipe, VecOptions
from puffer.core.vec_env import VecEnv, engine_of
from puffer.emulation.group import Creator, EnvGroup
from puffer.vector.scheduler import BatchScheduler


class Serial(VecEnv):
    """Steps Python envs one after another in this process. Pass it to `make` as `backend`."""

    @property
    def envs(self) -> list[Any]:
        """The envs themselves. Stepping or resetting one leaves the batch behind."""
        return cast(SerialEngine, engine_of(self)).envs


class SerialEngine(BatchScheduler):
    """`vec` is as `open_envs` has settled it, with a seed for each env and a `batch_size`."""

    def __init__(self, recipe: EnvRecipe, creators: Sequence[Creator], vec: VecOptions) -> None:
        self._group = group = EnvGroup(creators, options=recipe.options, seeds=vec.seed)
        try:
            batch = Batch(group.spec, len(creators))
            group.attach(batch)
        except BaseException:
            group.close()
            raise
        self._step_group: Callable[[np.ndarray | None], Infos] = group.step
        self._set_by_envs: list[str] = []  # global generators
        super().__init__(recipe, batch, group.structure, vec.batch_size)

    @property
    def envs(self) -> list[Any]:
        self.require_open()
        return self._group.envs

    def step(self, actions: Any, hold: np.ndarray | None = None) -> Infos:
        # The base's checks and the step, in one call: eight cheap envs feel every further one.
        if (
            self._unread is not None
            or self._interrupted
            or self.closed
            or not self.started
            or self.batch_size < self.num_envs
        ):
            self.require_ready("step")
        if hold is not None:
            hold = self._env_mask(hold)
        self._writer.write(actions, hold)
        self._interrupted = True
        infos = self._step_group(hold)
        self._interrupted = False
        if infos and self.optional_masks:
            self.optional_masks.notice(infos, is_late=True)
        return infos

    def call(self, name: str, args: tuple, kwargs: dict, indices: Sequence[int]) -> list[Any]:
        return self._group.call(name, *args, indices=indices, **kwargs)

    def get_attr(self, name: str, indices: Sequence[int]) -> list[Any]:
        return self._group.get_attr(name, indices)

    def set_attr(self, name: str, value: Any, indices: Sequence[int]) -> None:
        self._group.set_attr(name, value, indices)

    def render(self, index: int) -> np.ndarray:
        return self._group.render(index)

    def _reset_envs(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        if seeds is None or self.started or global_random.are_seeded():
            return self._group.reset(seeds, options, mask)
        first_step, seed = weakref.WeakMethod(self._first_step), int(seeds[-1])  # makes no cycle
        self._step_group = lambda hold: cast(Any, first_step())(seed, hold)
        with self._noticing_global_draws(seed):
            return self._group.reset(seeds, options, mask)

    def _first_step(self, seed: int, hold: np.ndarray | None) -> Infos:
        self._step_group = self._group.step
        with self._noticing_global_draws(seed):
            return self._group.step(hold)

    @contextlib.contextmanager
    def _noticing_global_draws(self, seed: int) -> Iterator[None]:
        """`seed` is the last env's, which a generator has if each env's reset seeds it."""
        before = global_random.states()
        yield
        self._set_by_envs += global_random.seeded_since(before)
        if moved := [
            name
            for name in global_random.moved_since(before)
            if name not in self._set_by_envs and not global_random.follows_seed(name, seed)
        ]:
            self._step_group = self._group.step
            warnings.warn(
                f"{self.name} uses the global generator of {moved[0]}, which it shares with your "
                "script and the other envs, and which the envs' seed does not set. To repeat a "
                "run, seed that generator too, or have the env draw from self.np_random",
                stacklevel=1,
            )

    def _spare_gives_masks(self) -> bool:
        return any(self._group.gives_masks(self._group.indices))

    def _submit(self, chunk: int) -> None:
        if len(self._chunks) == 1:
            self._finished[chunk] = self._step_group(None)
            return
        # Holding an env clears its results, which `recv` may not have returned yet.
        batch, hold = self.batch, np.arange(self.num_envs) // self._chunk != chunk
        rows = np.repeat(hold, batch.spec.agents)
        fields = [batch.rewards, batch.terminals, batch.truncations]
        kept = [(field, rows, field[rows]) for field in fields]
        kept.append((batch.env_resets, hold, batch.env_resets[hold]))
        self._finished[chunk] = self._step_group(hold)
        for field, held, values in kept:
            field[held] = values

    def _close(self) -> None:
        self._group.close()
