"""A network with its weights, as a function of raw observations."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from puffer.errors import InvalidValue
from puffer.policy.net_spec import Linear, NetSpec, Stack, Tensors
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
    reward_scale: float = field(default=1.0, kw_only=True)  # the values are of rewards times this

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
    """An MLP, with any MinGRU. The state is the memory of each stack in turn."""

    def initial_state(self, rows: int) -> np.ndarray:
        return np.zeros((rows, sum(one.width for one in self.net.stacks if one.core)), np.float32)

    def forward(
        self, obs: np.ndarray, state: np.ndarray, heads: Sequence[str] = ("action",)
    ) -> tuple[Outputs, np.ndarray]:
        features = self.spaces.encode(obs)
        require_finite(features)
        if self.normalizer:
            mean, scale = self.normalizer.coefficients
            features = ((features - mean) * scale).clip(-CLIP, CLIP)
        paths, tops = {head: self.net.path_to(head) for head in heads}, {}
        after = state.copy() if self.net.has_core else state
        for index, stack in enumerate(self.net.stacks):
            if stack.core or any(stack is used for used, _ in paths.values()):
                memory = after[:, index * stack.width :][:, : stack.width] if stack.core else after
                tops[stack.name] = self._through(stack, features, memory)
        outputs = {head: self._linear(last, tops[on.name]) for head, (on, last) in paths.items()}
        return outputs, after

    def _through(self, stack: Stack, x: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """It advances `memory` in place."""
        for layer in stack.layers:
            x = self._linear(layer, x)
            x = np.tanh(x) if self.net.activation == "tanh" else np.maximum(x, 0)
        if not stack.gates:
            return x
        update, candidate, blend = np.split(self._linear(stack.gates, x), 3, axis=1)
        memory += _sigmoid(update) * (candidate - memory)
        return x + _sigmoid(blend) * (memory - x)

    def _linear(self, layer: Linear, x: np.ndarray) -> np.ndarray:
        weight, bias = layer.tensors(self.weights)
        return x @ weight.T + bias


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x.clip(min=-80)))


def require_finite(features: np.ndarray) -> None:
    if not np.isfinite(features).all():
        row = np.flatnonzero(~np.isfinite(features).all(axis=1))[0]
        raise InvalidValue(f"the observation in row {row} is not finite")
