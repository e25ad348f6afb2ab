"""Keeps each agent's actions within its own bounds, where a learner's own clipping cannot."""

from typing import Any

import numpy as np

from puffer.core.batch import Spec
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.wrappers.portable import PortableWrapper


class ClipActions(PortableWrapper):
    @staticmethod
    def is_needed(spec: Spec, spaces: PolicySpaces) -> bool:
        """A learner clips in float32, and to the same bounds for every agent."""
        (*_, low, high), (least, most) = spaces.action_scaling, spec.continuous_bounds
        return bool(spec.slot_bounds or (low < least).any() or (high > most).any())

    def before_step(self, rows: np.ndarray, actions: Any) -> np.ndarray:
        return self.batch.spec.within_bounds(actions, rows)
