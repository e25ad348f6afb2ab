"""The MLP's weights, named and shaped as in a checkpoint, and its forward pass in NumPy."""

import math

import numpy as np

from puffer.training.policies.spaces import PolicySpaces
from puffer.training.settings.config import PolicyConfig

Tensors = dict[str, np.ndarray]


def trunks(config: PolicyConfig) -> tuple[str, ...]:
    """The names of the stacks of hidden layers. The last one feeds the value head."""
    return ("trunk", "value_trunk") if config.separate_value else ("trunk",)


def shapes(spaces: PolicySpaces, config: PolicyConfig) -> dict[str, tuple[int, ...]]:
    """A weight is [outputs][inputs], as in torch."""
    hidden = config.hidden_size
    linear = {
        f"{trunk}.{layer}": (hidden, hidden if layer else spaces.features)
        for trunk in trunks(config)
        for layer in range(config.num_layers)
    } | {"action_head": (spaces.action_outputs, hidden), "value_head": (1, hidden)}
    result: dict[str, tuple[int, ...]] = {}
    for name, shape in linear.items():
        result |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return result | {"log_std": (len(spaces.low),)}


def initial_weights(spaces: PolicySpaces, config: PolicyConfig, seed: int) -> Tensors:
    """Gaussian weights with the variance of an orthogonal matrix's, times a gain; zero biases."""
    rng = np.random.default_rng(seed)
    gains = {"action_head.weight": config.action_gain, "value_head.weight": 1.0}
    weights = {}
    for name, shape in shapes(spaces, config).items():
        if name.endswith(".weight"):
            std = gains.get(name, math.sqrt(2)) / math.sqrt(max(shape))
            weights[name] = rng.standard_normal(shape, np.float32) * np.float32(std)
        else:
            weights[name] = np.full(shape, config.initial_log_std * (name == "log_std"), np.float32)
    return weights


def action_outputs(weights: Tensors, config: PolicyConfig, features: np.ndarray) -> np.ndarray:
    """Logits and means for normalised features."""
    x = features
    for layer in range(config.num_layers):
        x = x @ weights[f"trunk.{layer}.weight"].T + weights[f"trunk.{layer}.bias"]
        x = np.tanh(x) if config.activation == "tanh" else np.maximum(x, 0)
    return x @ weights["action_head.weight"].T + weights["action_head.bias"]
