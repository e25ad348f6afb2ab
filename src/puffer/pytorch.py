"""Helpers for torch policies, under PufferLib's names. Importing this module imports torch."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Normal

from puffer.errors import InvalidType

__all__ = ["layer_init", "nativize_dtype", "nativize_tensor", "sample_logits"]

_Layer = TypeVar("_Layer", bound=nn.Module)


def layer_init(layer: _Layer, std: float = math.sqrt(2), bias_const: float = 0.0) -> _Layer:
    """Give a layer orthogonal weights with the gain `std` and a constant bias, and return it."""
    nn.init.orthogonal_(layer.get_parameter("weight"), std)
    if isinstance(layer.bias, Tensor):
        nn.init.constant_(layer.bias, bias_const)
    return layer


def sample_logits(
    logits: Tensor | Sequence[Tensor] | Normal, action: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Return (actions, log probabilities, entropies), sampling the actions unless they are given.

    `logits` is a tensor of shape (rows, choices) for a Discrete action, one such tensor for each
    index of a MultiDiscrete, or a `Normal` for a Box. The last two results have one number a row.
    """
    if isinstance(logits, Normal):
        normal: Any = logits  # torch's distributions have no types
        rows = len(normal.loc)
        action = normal.sample().reshape(rows, -1) if action is None else action
        densities = normal.log_prob(action.reshape(normal.loc.shape))
        return action, densities.reshape(rows, -1).sum(1), normal.entropy().reshape(rows, -1).sum(1)
    parts = [logits] if isinstance(logits, Tensor) else logits
    heads: list[Any] = [Categorical(logits=part, validate_args=False) for part in parts]
    if action is None:
        action = torch.stack([head.sample() for head in heads], 1)
    columns = action.reshape(-1, len(heads))
    log_probs = [head.log_prob(columns[:, i]) for i, head in enumerate(heads)]
    return (
        columns[:, 0] if isinstance(logits, Tensor) else columns,
        torch.stack(log_probs).sum(0),
        torch.stack([head.entropy() for head in heads]).sum(0),
    )


def nativize_dtype(emulated: Mapping[str, Any]) -> Any:
    """The layout of a row, for `nativize_tensor`, from an env's `emulated`.

    It is nested like the observation. A leaf is (dtype, shape, first column, columns).
    """
    if not isinstance(emulated, Mapping):
        raise InvalidType(f"nativize_dtype needs the `emulated` of a wrapped env, not {emulated!r}")
    unit = emulated["observation_dtype"].itemsize

    def layout(dtype: np.dtype, offset: int) -> Any:
        if dtype.fields is not None:
            return {name: layout(one[0], offset + one[1]) for name, one in dtype.fields.items()}
        own = getattr(torch, dtype.base.name)
        return own, dtype.shape or (1,), offset // unit, dtype.itemsize // unit

    return layout(emulated["emulated_observation_dtype"], 0)


def nativize_tensor(observation: Tensor, native_dtype: Any) -> Any:
    """A batch of flat rows as views, in dicts that are nested like the observation."""
    if isinstance(native_dtype, Mapping):
        return {name: nativize_tensor(observation, part) for name, part in native_dtype.items()}
    dtype, shape, first, columns = native_dtype
    part = observation.reshape(len(observation), -1)[:, first : first + columns]
    is_record = part.dtype == torch.uint8 and columns == math.prod(shape) * dtype.itemsize
    if not is_record and (part.dtype != dtype or columns != math.prod(shape)):
        raise InvalidType(
            f"nativize_tensor needs rows of the observations' own dtype, not {part.dtype}; "
            "convert the fields afterwards"
        )
    return part.view(dtype).reshape(len(part), *shape)
