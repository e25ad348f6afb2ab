"""Frame stacking: a policy sees the last few observations that its agent acted on, oldest first.

The first observation of an episode fills the whole stack.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from puffer.errors import InvalidValue
from puffer.policy.model import Model, Outputs
from puffer.policy.origins import Origins
from puffer.policy.spaces import PolicySpaces


@dataclass(frozen=True)
class StackedSpaces(PolicySpaces):
    frame: PolicySpaces  # the env's own

    @property
    def frames(self) -> int:
        return self.observation_shape[0]


def stacked_spaces(frame: PolicySpaces, frames: int) -> PolicySpaces:
    """A lone field gains a leading axis, so images gain channels. Several fields are repeated."""
    if frames == 1:
        return frame
    row_bytes = math.prod(frame.observation_shape) * np.dtype(frame.observation_dtype).itemsize
    first, *others = frame.fields
    if not others and first.size * np.dtype(first.dtype).itemsize == row_bytes:
        categories = {"starts": first.starts * frames, "counts": first.counts * frames}
        fields = [replace(first, shape=(frames, *first.shape), **categories)]  # type: ignore[arg-type]
        origins: tuple[Origins, ...] = (frame.origins[0] * frames,)
    else:
        fields = [
            replace(field, name=f"{field.name}[{index}]", offset=field.offset + index * row_bytes)
            for index in range(frames)
            for field in frame.fields
        ]
        origins = frame.origins * frames
    shape = (frames, *frame.observation_shape)
    stack = replace(frame, observation_shape=shape, fields=tuple(fields), origins=origins)
    return StackedSpaces(**vars(stack), frame=frame)


def frame_of(spaces: PolicySpaces) -> PolicySpaces:
    """The env's own spaces, whether or not `spaces` stacks them."""
    return spaces.frame if isinstance(spaces, StackedSpaces) else spaces


def on_single_frames(model: Model) -> Model:
    """A learner's model as users get it: one that does any stacking itself."""
    if not isinstance(model.spaces, StackedSpaces):
        return model
    parts = model.net, model.spaces.frame, model.weights, model.normalizer
    return StackingModel(*parts, model, reward_scale=model.reward_scale)


def as_trained(model: Model) -> Model:
    """The inverse of `on_single_frames`."""
    return model.of_stacks if isinstance(model, StackingModel) else model


def push_frames(stacks: np.ndarray, begun: np.ndarray, rows: Any, frames: np.ndarray) -> None:
    """Add a frame to each of the stacks in `rows`, which are indices or a slice."""
    for age in range(1, stacks.shape[1]):
        stacks[rows, age - 1] = stacks[rows, age]
    stacks[rows, -1] = frames
    fresh = ~begun[rows]
    if fresh.any():
        stacks[np.arange(len(stacks))[rows][fresh]] = frames[fresh, None]
        begun[rows] = True


@dataclass(frozen=True, eq=False)
class StackingModel(Model):
    """Keeps each agent's frames in its state, beside the state of the model that reads them."""

    of_stacks: Model

    def initial_state(self, rows: int) -> np.ndarray:
        spaces, hidden = self.of_stacks.spaces, self.of_stacks.initial_state(0)
        parts = [
            ("frames", spaces.observation_dtype, spaces.observation_shape),
            ("begun", bool, ()),
            ("memory", hidden.dtype, hidden.shape[1:]),
        ]
        return np.zeros(rows, np.dtype(parts, align=True))

    def forward(
        self, obs: np.ndarray, state: np.ndarray, heads: Sequence[str] = ("action",)
    ) -> tuple[Outputs, np.ndarray]:
        dtype = self.spaces.observation_dtype
        if np.dtype(dtype).kind != "f" and not np.array_equal(obs, obs.astype(dtype)):
            raise InvalidValue(f"these observations must fit {dtype} exactly")
        after = state.copy()
        push_frames(after["frames"], after["begun"], slice(None), obs)
        outputs, after["memory"] = self.of_stacks.forward(after["frames"], after["memory"], heads)
        return outputs, after

    def with_module(self, module: Any) -> Model:
        return on_single_frames(self.of_stacks.with_module(module))
