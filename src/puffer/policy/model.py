"""A network with its weights, as a function of raw observations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from puffer.errors import InvalidValue
from puffer.policy.net_spec import NetSpec, Tensors
from puffer.policy.normalizer import CLIP, Normalizer
from puffer.policy.spaces import PolicySpaces

Outputs = dict[str, np.ndarray]  # by the name of the head, each [rows][outputs]


@dataclass(frozen=True, eq=False)
class Model:
    """It can be pickled, and holds no optimizer and no episode's state."""

    net: NetSpec
    spaces: PolicySpaces
    weights: Tensors
    normalizer: Normalizer | None

    def initial_state(self, rows: int) -> np.ndarray:
        """The hidden state at the start of an episode, which is all zeros."""
        return np.zeros((rows, 0), np.float32)

    def forward(
        self, obs: np.ndarray, state: np.ndarray, heads: Sequence[str] = ("action",)
    ) -> tuple[Outputs, np.ndarray]:
        """The heads' outputs for flat rows, and the next state. `state` is left as it is."""
        raise NotImplementedError

    def with_module(self, module: Any) -> "Model":
        """This model, ready to act, given the user's torch module or None."""
        if module is not None:
            raise InvalidValue("this checkpoint holds a built-in policy, so it takes no module")
        return self


class NumpyModel(Model):
    """An MLP."""

    def forward(
        self, obs: np.ndarray, state: np.ndarray, heads: Sequence[str] = ("action",)
    ) -> tuple[Outputs, np.ndarray]:
        features = self.spaces.encode(obs)
        require_finite(features)
        if self.normalizer:
            mean, scale = self.normalizer.coefficients
            features = ((features - mean) * scale).clip(-CLIP, CLIP)
        return {head: self._head(head, features) for head in heads}, state

    def _head(self, name: str, x: np.ndarray) -> np.ndarray:
        stack, last = self.net.path_to(name)
        for layer in stack.layers:
            weight, bias = layer.tensors(self.weights)
            x = x @ weight.T + bias
            x = np.tanh(x) if self.net.activation == "tanh" else np.maximum(x, 0)
        weight, bias = last.tensors(self.weights)
        return x @ weight.T + bias


def require_finite(features: np.ndarray) -> None:
    if not np.isfinite(features).all():
        row = np.flatnonzero(~np.isfinite(features).all(axis=1))[0]
        raise InvalidValue(f"the observation in row {row} is not finite")
