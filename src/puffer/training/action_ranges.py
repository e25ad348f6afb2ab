"""Tells the user when the range of a continuous action keeps a policy from learning."""

import numpy as np

from puffer.policy.distribution import choose_actions
from puffer.policy.spaces import HUGE_RANGE, PolicySpaces
from puffer.runs.progress import Progress
from puffer.training.trainer import Trainer
from puffer.util.text import note

_FEWEST_VALUES = 64  # of float32, within an action's radius
_WIDE_RADIUS = 10.0  # a narrower range has usually been fitted to its task
_SMALL_SHARE = 0.05  # of the range
_FEWEST_STEPS = 10_000  # an untrained policy keeps to the middle of any range
_LOOKS, _ROWS_A_LOOK = 32, 16


def note_odd_ranges(spaces: PolicySpaces) -> None:
    """Note the first action whose bounds alone show a fault."""
    center, radius, *_ = spaces.action_scaling
    for at, (low, high) in enumerate(zip(spaces.low, spaces.high, strict=True)):
        if radius[at] == 1 and HUGE_RANGE <= high - low < float(np.finfo(np.float32).max):
            fault = (
                "so wide a range is taken for no bound, and the policy explores by about 1. If "
                "that is meant, write np.inf; if not, use bounds of -1 and 1 and scale in the env"
            )
        elif 0 < radius[at] < _FEWEST_VALUES * abs(np.spacing(center[at])):
            fault = "float32 actions are too coarse there; add the offset in the env instead"
        else:
            continue
        return note(f"continuous action {at} is from {low} to {high}: {fault}")


class RangeUse:
    """A callback. At a run's end, it notes if the policy uses only a small part of a wide range.

    Exploration is in proportion to the range, so its noise then swamps the useful actions.
    """

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._is_wide = np.array(trainer.plan.spaces.radius) >= _WIDE_RADIUS
        self._is_on = self._is_wide.any() and trainer.engine.batch.spec.device is None
        self._is_on &= trainer.plan.net.distribution == "gaussian"
        self._seen: dict[int, np.ndarray] = {}  # observations, from the run's second half

    def __call__(self, progress: Progress) -> None:
        if not self._is_on or progress.steps < max(progress.total_steps / 2, _FEWEST_STEPS):
            return
        batch, look = (
            self._trainer.engine.batch,
            2 * _LOOKS * progress.steps // progress.total_steps,
        )
        if look not in self._seen:
            self._seen[look] = batch.observations[np.flatnonzero(batch.masks)[:_ROWS_A_LOOK]]
        if progress.steps >= progress.total_steps:
            self._judge(np.concatenate(list(self._seen.values())))

    def _judge(self, rows: np.ndarray) -> None:
        model = self._trainer.algorithm.model()
        spaces = model.spaces
        rows = rows[np.isfinite(rows).all(axis=tuple(range(1, rows.ndim)))]
        if not len(rows):
            return
        outputs = model.forward(rows, model.initial_state(len(rows)))[0]["action"]
        actions = choose_actions(model, outputs, None, None).reshape(len(rows), -1)
        _, radius, low, high = spaces.action_scaling
        rest = np.clip(0, low, high)
        used = np.abs(actions[:, len(spaces.choices) :] - rest).mean(axis=0)
        noise = radius * np.exp(model.weights["log_std"])
        is_swamped = self._is_wide & (used < _SMALL_SHARE * 2 * radius) & (used < noise)
        # Actions often share their bounds. If one of them uses the range, it suits the task.
        is_alike = (low[:, None] == low) & (high[:, None] == high)
        is_swamped &= ~(is_alike & ~is_swamped).any(axis=1)
        if is_swamped.any():
            at = int(is_swamped.argmax())
            note(
                f"continuous action {at} has the range {low[at]:g} to {high[at]:g}, but on average "
                f"the policy chooses within {used[at]:,.1f} of {rest[at]:g}, and explores by "
                f"{noise[at]:,.1f}. If the useful actions are a small part of the range, narrow "
                "the action space's bounds to them, and train again"
            )
