"""The engine: whatever steps envs and fills a batch. Users reach one through a `VecEnv`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from puffer.core.batch import Batch
from puffer.core.optional_masks import OptionalMasks
from puffer.core.recipe import EnvRecipe
from puffer.core.rollout_workers import RolloutWorkers
from puffer.core.seeding import env_seeds
from puffer.errors import InvalidType, InvalidValue, UsageError

Infos = list[dict[str, Any]]

NO_ROWS = np.zeros(0, np.int64)
SAMPLED_INFOS = 128  # of a rollout's, for the log; reading all would slow a fast env


class Ready(NamedTuple):
    """Rows whose results are in the batch, and which await actions. Do not write to its arrays."""

    rows: np.ndarray
    where: Any  # the same rows as an index: a slice, if they are one run
    infos: Infos
    lost: np.ndarray = NO_ROWS  # rows whose step was lost with a worker; they show a truncation


@dataclass(frozen=True)
class NativeEnv:
    """Envs that C can step by itself. It is valid for as long as the engine lives."""

    # Given a rollout's steps and a function that plays it, it has it played and returns some infos.
    # The function takes the addresses of a pf_step_envs and of its first argument. It returns False
    # if it has paused in a step, and is then called again.
    play: Callable[[int, Callable[[int, int], bool]], Infos]
    # If the envs have metrics, `play` adds to this. For each env: their sums, and its episodes.
    metric_sums: np.ndarray | None = None


def sampling_stride(infos: int, rows: int) -> int:
    """The log has each episode's last info, and one in this many of a rollout's other `infos`."""
    stride = infos // SAMPLED_INFOS + 1
    while math.gcd(stride, rows) > 1:  # or some rows are never read
        stride += 1
    return stride


class Engine:
    """The interface, with the checks that keep its calls in order.

    A backend provides `_reset` and `_advance`, and overrides the rest where it can do more. Seeds,
    masks and `hold` have an entry for each env.
    """

    seed_bits = 31  # many Python envs hand their seed on as a C int
    is_compiled = False
    structure: Any = None  # a Python env's own spaces, as emulation's `Structure`
    block_envs: int | None = None  # if a learner's threads may share the envs: in such blocks

    def __init__(self, recipe: EnvRecipe, batch: Batch, batch_size: int | None = None) -> None:
        self.optional_masks = self._optional_masks(batch)
        self._recipe = recipe
        self.batch = self.optional_masks.follow(batch) if self.optional_masks else batch
        self.name, self.num_envs = recipe.source.name, len(batch.envs)
        self.batch_size = batch_size or self.num_envs  # the envs in each `recv`
        # If other engines have the rest of a run's envs: the index of our env 0, and their count.
        self.first_env, self.all_envs = 0, self.num_envs
        self.started = False
        self.closed = False
        self._why_closed = "are closed"
        self._unread: Infos | None = None  # the infos of a `send` that `recv` has not returned

    @property
    def recipe(self) -> EnvRecipe:
        """What would make these envs again, with their parameters as they are now."""
        return self._recipe

    @property
    def native(self) -> NativeEnv | None:
        """None unless C can step the envs with no help from Python."""
        return None

    @property
    def rollout_workers(self) -> RolloutWorkers | None:
        """None unless workers have the envs, and can play whole rollouts of them."""
        return None

    @property
    def own_rewards(self) -> np.ndarray:
        """The latest step's, as the envs gave them and before any wrapper."""
        return self.batch.rewards

    def seeds(self, seed: Any) -> np.ndarray:
        """A seed for each env, from an integer or a list."""
        return env_seeds(seed, self.num_envs, self.seed_bits)

    def reset(
        self,
        seeds: np.ndarray | None,
        options: dict[str, Any] | None = None,
        mask: np.ndarray | None = None,
    ) -> Infos:
        """Reset the envs in `mask`: clear their rewards and flags, and set their `env_resets`."""
        self.require_open()
        if mask is not None:
            mask = self._env_mask(mask)
            if not self.started and not mask.all():
                raise UsageError("the first reset must include every env; leave out `mask`")
        infos = self._reset(seeds, options, mask)
        is_late, self.started, self._unread = self.started, True, None
        if self.optional_masks:
            self.optional_masks.notice(infos, is_late)
        return infos

    def step(self, actions: Any, hold: np.ndarray | None = None) -> Infos:
        """Check the actions, then step every env that is not set in `hold`.

        A held env keeps its observations and masks, and gets no reward, flag or `env_resets`.
        """
        self.require_ready("step")
        infos = self._advance(actions, None if hold is None else self._env_mask(hold))
        if infos and self.optional_masks:
            self.optional_masks.notice(infos, is_late=True)
        return infos

    def async_reset(self, seeds: np.ndarray | None) -> None:
        """Reset every env now, and leave the results for `recv`."""
        self._unread = self.reset(seeds)

    def send(self, actions: Any) -> None:
        """Answer the last `recv` with an action for each of its rows."""
        self.require_ready("send")
        self._unread = self._advance(actions, None)

    def recv(self) -> Ready:
        self.require_open()
        if self._unread is None:
            raise UsageError("recv has nothing to wait for; call async_reset or send first")
        infos, self._unread = self._unread, None
        return Ready(self.every_row, slice(None), infos)

    def find_masks(self) -> None:
        """Settle whether there are action masks without a reset, which may take a spare env."""

    def synchronize(self) -> None:
        """Wait for any steps that are queued on a device, and report a bad action among them."""

    def snapshot(self) -> bytes | None:
        """The envs' whole state, or None if they cannot save it."""
        return None

    def restore(self, data: bytes) -> None:
        raise UsageError(self.why_no_snapshot)

    @property
    def why_no_snapshot(self) -> str:
        return f"{self.name} is a Python env; only Ocean envs have snapshots, and compiled ones"

    def call(self, name: str, args: tuple, kwargs: dict, indices: Sequence[int]) -> list[Any]:
        raise NotImplementedError

    def get_attr(self, name: str, indices: Sequence[int]) -> list[Any]:
        raise NotImplementedError

    def set_attr(self, name: str, value: Any, indices: Sequence[int]) -> None:
        raise NotImplementedError

    def set_attr_each(self, name: str, values: Sequence[Any]) -> None:
        """`values` has an entry for each env."""
        for index, value in enumerate(values):
            self.set_attr(name, value, [index])

    def render(self, index: int) -> np.ndarray:
        raise NotImplementedError

    def close(self) -> None:
        if not self.closed:
            self._close()
            self.closed = True

    @cached_property
    def every_row(self) -> np.ndarray:
        return np.arange(self.batch.num_rows)

    def require_open(self) -> None:
        if self.closed:
            raise UsageError(f"the {self.name} envs {self._why_closed}")

    def require_ready(self, call: str) -> None:
        """Refuse `call` unless every env can take a step now."""
        self.require_open()
        if not self.started:
            raise UsageError(f"{call} was called before reset")
        if self._unread is not None:
            raise UsageError(f"{call} was called while a result is waiting; call recv first")

    def _reset(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        raise NotImplementedError

    def _advance(self, actions: Any, hold: np.ndarray | None) -> Infos:
        raise NotImplementedError

    def _close(self) -> None:
        """Release the envs. The batch must stay readable."""

    def _optional_masks(self, batch: Batch) -> OptionalMasks | None:
        return OptionalMasks(batch) if batch.spec.optional_masks else None

    def _env_mask(self, mask: Any) -> np.ndarray:
        array = np.asarray(mask)
        if array.dtype != bool:
            raise InvalidType(f"mask must hold one bool an env, not {array.dtype} values")
        if array.shape != (self.num_envs,):
            raise InvalidValue(f"mask must have shape ({self.num_envs},), not {array.shape}")
        return np.ascontiguousarray(array)
