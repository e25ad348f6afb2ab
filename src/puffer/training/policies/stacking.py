"""Frame stacking: a policy sees the last few observations that its agent acted on, oldest first.

The first observation of an episode fills the whole stack.
"""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from puffer.base import Received, VecEnv
from puffer.errors import checked_int
from puffer.machine import require_memory
from puffer.training.policies.policy import Policy
from puffer.training.policies.spaces import PolicySpaces


@dataclass(frozen=True)
class StackedSpaces(PolicySpaces):
    frame: PolicySpaces  # the env's own


def stacked_spaces(frame: PolicySpaces, frames: int) -> PolicySpaces:
    """A lone field gains a leading axis, so images gain channels. Several fields are repeated."""
    if frames == 1:
        return frame
    row_bytes = math.prod(frame.observation_shape) * np.dtype(frame.observation_dtype).itemsize
    first, *others = frame.fields
    if not others and first.size * np.dtype(first.dtype).itemsize == row_bytes:
        categories = {"starts": first.starts * frames, "counts": first.counts * frames}
        fields = [replace(first, shape=(frames, *first.shape), **categories)]  # type: ignore[arg-type]
    else:
        fields = [
            replace(field, name=f"{field.name}[{index}]", offset=field.offset + index * row_bytes)
            for index in range(frames)
            for field in frame.fields
        ]
    stack = replace(
        frame, observation_shape=(frames, *frame.observation_shape), fields=tuple(fields)
    )
    return StackedSpaces(**vars(stack), frame=frame)


def stacked_envs(envs: VecEnv, frames: int) -> VecEnv:
    if frames == 1:
        return envs
    if not isinstance(envs.observations, np.ndarray):
        raise ValueError("policy.frame_stack needs envs on the CPU; make them without device=cuda")
    return (_RestorableStack if envs._has_snapshots else _Stack)(envs, frames)


def on_single_frames(policy: Policy) -> Policy:
    """A learner's policy as users get it: one that does any stacking itself."""
    return StackingPolicy(policy) if isinstance(policy._spaces, StackedSpaces) else policy


def on_stacks(policy: Policy) -> Policy:
    """The inverse of `on_single_frames`."""
    return policy._of_stacks if isinstance(policy, StackingPolicy) else policy


def _push(stacks: np.ndarray, begun: np.ndarray, rows: Any, frames: np.ndarray) -> None:
    """Add a frame to each of the stacks in `rows`, which are indices or a slice."""
    for age in range(1, stacks.shape[1]):
        stacks[rows, age - 1] = stacks[rows, age]
    stacks[rows, -1] = frames
    fresh = ~begun[rows]
    if fresh.any():
        stacks[np.arange(len(stacks))[rows][fresh]] = frames[fresh, None]
        begun[rows] = True


class _Stack(VecEnv):
    """Envs as a learner sees them, through `async_reset`, `recv` and `send` alone."""

    def __init__(self, envs: VecEnv, frames: int) -> None:
        box, batch = envs.single_observation_space, copy.copy(envs._batch)
        require_memory(2 * frames * envs.observations.nbytes, f"{frames} frames of these envs")
        low, high = (np.stack([bound] * frames) for bound in (box.low, box.high))
        stack = Box(low, high, dtype=low.dtype.type)
        batch.spec = replace(batch.spec, observation_space=stack)
        batch.observations, batch.final_observations = np.zeros(
            (2, envs.num_agents, *stack.shape), stack.dtype
        )
        super().__init__(envs.name, batch, seed=0, copy=False, batch_size=envs.batch_size)
        self._envs: Any = envs
        self._seed_bits = envs._seed_bits
        self._policy_spaces = stacked_spaces(PolicySpaces.of(envs), frames)
        self._begun = np.zeros(envs.num_agents, bool)  # the stack holds this episode's frames

    def async_reset(self, seed: Any = None) -> None:
        self._envs.async_reset(seed)
        self._begun[:] = False

    def send(self, actions: Any) -> None:
        self._envs.send(actions)

    def recv(self) -> Received:
        frames, rewards, terminals, truncations, infos, ids, masks = self._envs.recv()
        stacks, finals = self.observations, self.final_observations
        if len(ended := ids[terminals | truncations]):
            finals[ended, :-1] = stacks[ended, 1:]
            finals[ended, -1] = self._envs.final_observations[ended]
            self._begun[ended] = False
        rows = slice(ids[0], ids[-1] + 1) if (np.diff(ids) == 1).all() else ids
        if masks.all():
            _push(stacks, self._begun, rows, frames)
        else:
            _push(stacks, self._begun, ids[masks], frames[masks])
        return stacks[rows], rewards, terminals, truncations, infos, ids, masks


class _RestorableStack(_Stack):
    _has_snapshots = True

    def snapshot(self) -> bytes:
        return self._envs.snapshot() + self.observations.tobytes() + self._begun.tobytes()

    def restore(self, data: bytes) -> None:
        stacks, begun = self.observations, self._begun
        start = max(len(data) - stacks.nbytes - begun.nbytes, 0)
        try:
            self._envs.restore(data[:start])
        except ValueError:  # under other sizes the split is wrong, and so is the reason given
            raise ValueError("the snapshot is of other envs") from None
        stacks.reshape(-1)[:] = np.frombuffer(data, stacks.dtype, stacks.size, start)
        begun[:] = np.frombuffer(data[-len(begun) :], bool)


class StackingPolicy(Policy):
    """Keeps each agent's frames in its state, beside the memory of the policy that reads them."""

    def __init__(self, reader: Policy) -> None:
        assert isinstance(reader._spaces, StackedSpaces)
        super().__init__(reader._spaces.frame, reader._config, reader._weights, reader._normalizer)
        self._of_stacks = reader

    def initial_state(self, n: int) -> np.ndarray:
        spaces, memory = self._of_stacks._spaces, self._of_stacks.initial_state(0)
        parts = [
            ("frames", spaces.observation_dtype, spaces.observation_shape),
            ("begun", bool, ()),
            ("memory", memory.dtype, memory.shape[1:]),
        ]
        return np.zeros(checked_int("n", n, 0), np.dtype(parts, align=True))

    def _with_module(self, module: Any) -> Policy:
        return StackingPolicy(self._of_stacks._with_module(module))

    def _outputs(self, rows: np.ndarray, state: np.ndarray | None, starts: Any) -> np.ndarray:
        shape, dtype = (len(rows),), self._spaces.observation_dtype
        if not isinstance(state, np.ndarray) or state.dtype != self.initial_state(0).dtype:
            raise ValueError("this policy stacks frames; pass state=policy.initial_state(n)")
        clear = np.zeros(shape, bool) if starts is None else np.asarray(starts, bool)
        for name, array in (("state", state), ("starts", clear)):
            if array.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
        if np.dtype(dtype).kind != "f" and not np.array_equal(rows, rows.astype(dtype)):
            raise ValueError(f"these observations must fit {dtype} exactly")
        after = state.copy()  # a refused observation must not stay in the caller's stack
        after["begun"] &= ~clear
        _push(after["frames"], after["begun"], slice(None), rows)
        outputs = self._of_stacks._outputs(after["frames"], after["memory"], clear)
        state[...] = after
        return outputs
