"""Shows a learner each agent's latest observations at once, oldest first."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box

from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.policy.spaces import PolicySpaces
from puffer.policy.stacking import push_frames, stacked_spaces
from puffer.rollout.wrappers.portable import PortableWrapper
from puffer.util.machine import require_memory


class FrameStack(PortableWrapper):
    def __init__(self, inner: Engine, frames: int) -> None:
        batch, spec = inner.batch, inner.batch.spec
        if spec.device is not None:
            raise InvalidValue(
                "policy.frame_stack needs envs on the CPU; make them without device=cuda"
            )
        require_memory(2 * frames * batch.observations.nbytes, f"{frames} frames of these envs")
        frame = spec.observation_space
        low, high = (np.stack([bound] * frames) for bound in (frame.low, frame.high))
        stack = Box(low, high, dtype=low.dtype.type)
        fields = stacked_spaces(PolicySpaces.of(spec), frames).fields
        stacks, finals = np.zeros((2, batch.num_rows, *stack.shape), stack.dtype)
        spec = replace(spec, observation_space=stack, observation_fields=fields)
        super().__init__(inner, batch.overlay(spec, observations=stacks, final_observations=finals))
        self._begun = np.zeros(batch.num_rows, bool)  # the stack holds this episode's frames

    def after_reset(self, rows: np.ndarray) -> None:
        self._begun[rows] = False
        self._push(rows)

    def after_step(self, rows: np.ndarray) -> None:
        batch = self.batch
        if len(ended := rows[(batch.terminals | batch.truncations)[rows]]):
            batch.final_observations[ended, :-1] = batch.observations[ended, 1:]
            batch.final_observations[ended, -1] = self.inner.batch.final_observations[ended]
            self._begun[ended] = False
        self._push(rows)

    def arguments(self) -> tuple[int]:
        return (self.batch.observations.shape[1],)

    def state_of(self, envs: range) -> tuple[np.ndarray, np.ndarray]:
        return self.batch.observations[self.rows_of(envs)], self._begun[self.rows_of(envs)]

    def load_state(self, envs: range, state: tuple[np.ndarray, np.ndarray]) -> None:
        self.batch.observations[self.rows_of(envs)], self._begun[self.rows_of(envs)] = state

    def snapshot(self) -> bytes | None:
        if (data := self.inner.snapshot()) is None:
            return None
        return data + self.batch.observations.tobytes() + self._begun.tobytes()

    def restore(self, data: bytes) -> None:
        stacks, begun = self.batch.observations, self._begun
        start = max(len(data) - stacks.nbytes - begun.nbytes, 0)
        try:
            super().restore(data[:start])
        except ValueError:  # under other sizes the split is wrong, and so is the reason given
            raise InvalidValue("the snapshot is of other envs") from None
        stacks.reshape(-1)[:] = np.frombuffer(data, stacks.dtype, stacks.size, start)
        begun[:] = np.frombuffer(data[-len(begun) :], bool)

    def _push(self, rows: np.ndarray) -> None:
        if len(live := rows[self.batch.masks[rows]]):
            is_run = (np.diff(live) == 1).all()
            where = slice(live[0], live[-1] + 1) if is_run else live
            frames = self.inner.batch.observations[where]
            push_frames(self.batch.observations, self._begun, where, frames)
