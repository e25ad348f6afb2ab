"""What a policy knows of its env: how to read a row of observations, and what an action is."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from puffer.base import VecEnv

_MOST_CATEGORIES = 4096  # a Discrete field with more is read as a number


@dataclass(frozen=True)
class Field:
    """One array in a row of observations."""

    name: str
    kind: str  # "box", "discrete" or "text"
    dtype: str
    shape: tuple[int, ...]
    offset: int = 0  # bytes
    starts: tuple[int, ...] = ()  # for each value of a one-hot field: its lowest category,
    counts: tuple[int, ...] = ()  # and how many it has

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def features(self) -> int:
        return sum(self.counts) or self.size


@dataclass(frozen=True)
class PolicySpaces:
    observation_shape: tuple[int, ...]
    observation_dtype: str
    fields: tuple[Field, ...]
    action_shape: tuple[int, ...]
    choices: tuple[int, ...]
    low: tuple[float, ...]  # the bounds of the continuous actions
    high: tuple[float, ...]
    has_action_masks: bool

    @classmethod
    def of(cls, envs: VecEnv) -> "PolicySpaces":
        if stacked := getattr(envs, "_policy_spaces", None):
            return stacked
        spec = envs._batch.spec
        box = spec.observation_space
        dtype = np.dtype(box.dtype).name
        fields: tuple[Field, ...] = (Field("", "box", dtype, box.shape),)
        if structure := getattr(envs, "_structure", None):
            fields = tuple(map(_field, structure.observations.fields.values()))
        low, high = (tuple(bound.tolist()) for bound in spec.continuous_bounds)
        choices = tuple(map(int, spec.choices))
        return cls(
            box.shape, dtype, fields, spec.action_shape, choices, low, high, spec.has_action_masks
        )

    def to_json(self) -> dict[str, Any]:
        # JSON has no infinity.
        return asdict(self) | {"low": list(map(repr, self.low)), "high": list(map(repr, self.high))}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "PolicySpaces":
        def frozen(entries: dict[str, Any]) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in entries.items()}

        bounds = {side: tuple(map(float, stored[side])) for side in ("low", "high")}
        fields = tuple(Field(**frozen(one)) for one in stored["fields"])
        entries: dict[str, Any] = frozen(stored) | bounds | {"fields": fields}
        return cls(**entries)

    @property
    def features(self) -> int:
        """How many inputs an MLP has."""
        return sum(field.features for field in self.fields)

    @property
    def action_outputs(self) -> int:
        """Logits, then means."""
        return sum(self.choices) + len(self.low)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether a row's values are the features as they stand."""
        return all(f.dtype == self.observation_dtype and not f.counts for f in self.fields)

    @property
    def exported_dtype(self) -> str:
        """Of the rows that an exported policy takes. The network reads any float as float32."""
        is_float = self.is_numeric and self.observation_dtype.startswith("float")
        return "float32" if is_float else self.observation_dtype

    @cached_property
    def action_scaling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """(center, radius, low, high): output x acts as center + radius * x, clipped.

        An action with a missing or absurdly wide range is left unscaled.
        """
        largest = float(np.finfo(np.float32).max)
        exact_low, exact_high = np.clip([self.low, self.high], -largest, largest)
        low, high = exact_low.astype(np.float32), exact_high.astype(np.float32)
        low = np.where(
            low < exact_low, np.nextafter(low, high), low
        )  # float64 bounds round inwards
        high = np.where(high > exact_high, np.nextafter(high, low), high)
        bounded = exact_high - exact_low < 1e9
        center = np.where(bounded, (exact_low + exact_high) / 2, np.clip(0, low, high))
        radius = np.where(bounded, (exact_high - exact_low) / 2, 1)
        return center.astype(np.float32), radius.astype(np.float32), low, high

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """float32 features for some rows: each field's values, with categories one-hot."""
        count = len(rows)
        flat = rows.reshape(count, math.prod(self.observation_shape))
        if self.is_numeric:
            return flat.astype(np.float32, copy=False)
        raw = np.ascontiguousarray(flat, self.observation_dtype).view(np.uint8)
        features = np.zeros((count, self.features), np.float32)
        column = 0
        for field in self.fields:
            end = field.offset + field.size * np.dtype(field.dtype).itemsize
            values = raw[:, field.offset : end].view(field.dtype)
            if field.counts:
                categories = values.astype(np.int64) - field.starts
                row, part = np.nonzero((categories >= 0) & (categories < field.counts))
                firsts = column + np.cumsum(field.counts) - field.counts
                features[row, firsts[part] + categories[row, part]] = 1
            else:
                features[:, column : column + field.size] = values
            column += field.features
        return features

    def require_match(self, envs: VecEnv) -> None:
        """Refuse envs that a policy with these spaces cannot act in."""
        theirs = PolicySpaces.of(envs)
        ours, given = (spaces._summary() for spaces in (self, theirs))
        if ours != given:
            raise ValueError(f"the policy is for {ours}, but {envs.name} has {given}")

    def _summary(self) -> str:
        observations = ", ".join(
            f"{field.name} {field.shape}".strip()
            + (f" with {list(field.counts)} categories" if field.counts else "")
            + ("" if self.is_numeric else f" {field.dtype}")
            for field in self.fields
        )
        actions = [f"choices {list(self.choices)}"] if self.choices else []
        if self.low:
            actions.append(f"continuous actions of shape ({len(self.low)},)")
        if self.has_action_masks:
            actions.append("action masks")
        return f"observations {observations} and {', '.join(actions)}"


def _field(field: Any) -> Field:
    """Our description of a field of an emulated env's row."""
    starts, counts = (), ()
    if field.kind == "discrete":
        lows, highs = field.box.low.ravel().tolist(), field.box.high.ravel().tolist()
        sizes = [high - low + 1 for low, high in zip(lows, highs, strict=True)]
        if max(sizes, default=0) <= _MOST_CATEGORIES:
            starts, counts = tuple(lows), tuple(sizes)
    name = ".".join(map(str, field.path))
    return Field(name, field.kind, field.dtype.name, field.box.shape, field.offset, starts, counts)
