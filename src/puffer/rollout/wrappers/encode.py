"""Shows a learner any observation as float32 features, with categories one-hot."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box

from puffer.core.engine import Engine
from puffer.core.wrapper import Wrapper
from puffer.policy.spaces import PolicySpaces


class Encode(Wrapper):
    def __init__(self, inner: Engine, spaces: PolicySpaces) -> None:
        batch = inner.batch
        self._spaces = spaces
        box = Box(-np.inf, np.inf, (self._spaces.features,), np.float32)
        spec = replace(batch.spec, observation_space=box, observation_fields=())
        features, finals = np.zeros((2, batch.num_rows, *box.shape), np.float32)
        batch = batch.overlay(spec, observations=features, final_observations=finals)
        super().__init__(inner, batch)

    def after_reset(self, rows: np.ndarray) -> None:
        self.batch.observations[rows] = self._spaces.encode(self.inner.batch.observations[rows])

    def after_step(self, rows: np.ndarray) -> None:
        raw, batch = self.inner.batch, self.batch
        ended = rows[(raw.terminals | raw.truncations)[rows]]
        if not len(ended):
            return self.after_reset(rows)
        both = np.concatenate([raw.observations[rows], raw.final_observations[ended]])
        features = self._spaces.encode(both)  # a call costs more than a few rows do
        batch.observations[rows] = features[: len(rows)]
        batch.final_observations[ended] = features[len(rows) :]
