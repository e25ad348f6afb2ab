"""Turns rows of observations into what a network reads and a rollout stores."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from puffer.core.batch import Field
from puffer.policy.architecture import is_image
from puffer.policy.normalizer import CLIP, Normalizer
from puffer.policy.spaces import PolicySpaces

# "features" is float32 and normalised. A field that is kept apart is under its encoder's `key`.
Inputs = dict[str, Tensor]


class ObservationEncoder:
    """With the "flat" encoder, the features are those of `PolicySpaces.encode`.

    The others keep images apart, as bytes, and "fields" keeps categories apart too, as indices.
    """

    def __init__(self, spaces: PolicySpaces, encoder: str, device: torch.device) -> None:
        self.spaces, self.device = spaces, device
        self.images = [
            field
            for field in spaces.fields
            if encoder != "flat" and field.dtype == "uint8" and is_image(field)
        ]
        self.embedded = [field for field in spaces.fields if encoder == "fields" and field.counts]
        self.columns: dict[Field, slice] = {}  # of the features
        self.features = 0
        for field in spaces.fields:
            if field not in self.images + self.embedded:
                self.columns[field] = slice(self.features, self.features + field.features)
                self.features += field.features
        self._categories = {
            field: _Categories(field, device) for field in spaces.fields if field.counts
        }
        self._shifts = {
            field: torch.tensor(shift, device=device) for field, shift in spaces.shifts.items()
        }
        self._as_they_stand = spaces.is_numeric and not self.images
        self._mean = torch.zeros(self.features, device=device)
        self._scale = torch.ones(self.features, device=device)
        self._clip = torch.finfo(torch.float32).max

    def key(self, field: Field) -> str:
        return f"field{self.spaces.fields.index(field)}"

    def layout(self) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
        """The shape and dtype of one row of each input."""
        return (
            {"features": ((self.features,), torch.float32)}
            | {self.key(field): (field.shape, torch.uint8) for field in self.images}
            | {self.key(field): ((field.size,), torch.int32) for field in self.embedded}
        )

    def for_module(self, inputs: Inputs) -> Any:
        """The inputs as a user's module gets them: a tensor, or a dict with one for each field."""
        return self.nested([self._for_module(field, inputs) for field in self.spaces.fields])

    def from_module(self, obs: Any) -> Inputs:
        """The inverse of `for_module`."""
        parts = {f: obs[f.name] if isinstance(obs, dict) else obs for f in self.spaces.fields}
        rows = len(next(iter(parts.values())))
        features = [parts[field].reshape(rows, field.features) for field in self.columns]
        return (
            {"features": torch.cat([self._mean.new_zeros((rows, 0)), *features], 1)}
            | {self.key(field): parts[field] * 255 for field in self.images}
            | {self.key(field): parts[field] for field in self.embedded}
        )

    def nested(self, by_field: list[Any]) -> Any:
        names = [field.name for field in self.spaces.fields]
        return by_field[0] if names == [""] else dict(zip(names, by_field, strict=True))

    def _for_module(self, field: Field, inputs: Inputs) -> Tensor:
        if field in self.images:
            return inputs[self.key(field)] / 255
        if field in self.embedded:
            return inputs[self.key(field)]
        values = inputs["features"][:, self.columns[field]]
        return values.reshape(len(values), *module_shape(field)).clone()  # the module may edit it

    def set_normalizer(self, normalizer: Normalizer | None) -> None:
        if normalizer is None:  # a run has one from its start to its end, or never
            return
        for buffer, values in zip((self._mean, self._scale), normalizer.coefficients, strict=True):
            buffer.copy_(torch.from_numpy(values))
        self._clip = CLIP

    def read(self, rows: Tensor, live: Tensor | None = None) -> tuple[Inputs, Tensor]:
        """The inputs, which are finite, and the raw features' differences from their mean.

        Rows that are not `live` may hold anything, and have differences of 0.
        """
        inputs = self.decode(rows)
        differences = inputs["features"] - self._mean
        if live is not None:
            differences = torch.where(live[:, None], differences, 0.0)
        scaled = differences * self._scale
        inputs["features"] = scaled.clamp_(-self._clip, self._clip).nan_to_num_(0.0)
        return inputs, differences

    def decode(self, rows: Tensor) -> Inputs:
        """The inputs before any normalising."""
        flat = rows.reshape(len(rows), math.prod(self.spaces.observation_shape))
        if self._as_they_stand:
            return {"features": flat.float()}
        raw = flat.view(torch.uint8)
        inputs, features = {}, [flat.new_zeros((len(rows), 0), dtype=torch.float32)]
        for field in self.spaces.fields:
            end = field.offset + field.size * np.dtype(field.dtype).itemsize
            values = raw[:, field.offset : end].view(getattr(torch, field.dtype))
            if field in self.images:
                inputs[self.key(field)] = torch.unflatten(values, 1, field.shape)
            elif field in self.embedded:
                inputs[self.key(field)] = self._categories[field].indices(values)
            elif field in self._shifts:
                shift = self._shifts[field]
                values = values.view(shift.dtype) if values.itemsize == 8 else values.long()
                features.append((values - shift).float())
            else:
                one_hot = self._categories.get(field)
                features.append(one_hot.encode(values) if one_hot else values.float())
        return inputs | {"features": torch.cat(features, 1)}


def module_shape(field: Field) -> tuple[int, ...]:
    return (field.features,) if field.counts else field.shape


class _Categories:
    """Numbers the categories of all of a field's values in one run."""

    def __init__(self, field: Field, device: torch.device) -> None:
        self._total = sum(field.counts)
        firsts = np.cumsum(field.counts) - field.counts
        self._starts, self._counts, self._firsts = (
            torch.tensor(list(values), device=device)
            for values in (field.starts, field.counts, firsts)
        )

    def indices(self, values: Tensor) -> Tensor:
        """A value that is out of range, such as padding, gets the index after the last."""
        own = values.long() - self._starts
        return torch.where((own >= 0) & (own < self._counts), own + self._firsts, self._total).int()

    def encode(self, values: Tensor) -> Tensor:
        one_hot = values.new_zeros((len(values), self._total + 1), dtype=torch.float32)
        return one_hot.scatter_(1, self.indices(values).long(), 1.0)[:, :-1]
