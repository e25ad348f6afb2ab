"""What a policy knows of its env: how to read a row of observations, and what an action is."""

import math
import weakref
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from puffer.core.batch import Field, Spec
from puffer.core.bounds import float32_bounds
from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.policy.origins import Origins, as_operand, choose_origins
from puffer.util.text import note

HUGE_RANGE = 1e9  # bounds this far apart are often written to mean none
_FAR_FROM_ZERO = 2.0**24  # from here on, float32 loses an unscaled action's steps of 1
_WIDEST_FAR_RANGE = 1e18  # a bound such as sys.maxsize means none, wherever the other is
_LARGEST = float(np.finfo(np.float32).max)

_noted: "weakref.WeakSet[Engine]" = weakref.WeakSet()  # a run may evaluate on one many times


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
    center: tuple[float, ...]  # the network's output x acts as center + radius * x
    radius: tuple[float, ...]
    origins: tuple[Origins, ...]  # by field
    _: KW_ONLY
    masks_from_method: bool = False  # the env's own caller may know nothing of them
    action_form: str = ""  # as in `Spec`

    @classmethod
    def of(cls, spec: Spec) -> "PolicySpaces":
        box = spec.observation_space
        dtype = np.dtype(box.dtype).name
        fields = spec.observation_fields or (Field("", "box", dtype, box.shape),)
        low, high = (tuple(bound.tolist()) for bound in spec.continuous_bounds)
        choices = tuple(map(int, spec.choices))
        scaling = _scale(low, high, _WIDEST_FAR_RANGE)
        return cls(
            box.shape,
            dtype,
            fields,
            spec.action_shape,
            choices,
            low,
            high,
            spec.has_action_masks,
            origins=((),) * len(fields),
            center=scaling["center"],
            radius=scaling["radius"],
            action_form=spec.action_form,
        )

    def to_json(self) -> dict[str, Any]:
        # JSON has no infinity.
        bounds = {"low": list(map(repr, self.low)), "high": list(map(repr, self.high))}
        return {k: v for k, v in asdict(self).items() if k != "action_form" or v} | bounds

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "PolicySpaces":
        def frozen(entries: dict[str, Any]) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in entries.items()}

        bounds = {side: tuple(map(float, stored[side])) for side in ("low", "high")}
        fields = tuple(Field(**frozen(one)) for one in stored["fields"])
        origins = tuple(map(tuple, stored.get("origins", [()] * len(fields))))
        entries: dict[str, Any] = frozen(stored) | bounds | {"fields": fields, "origins": origins}
        if "center" not in entries:
            entries |= _scale(bounds["low"], bounds["high"], HUGE_RANGE)
        return cls(**entries)

    def with_origins_for(self, rows: np.ndarray) -> "PolicySpaces":
        """With origins for just the fields that need them in these rows. Old ones are reused."""
        origins = [
            (own or new) if not field.counts and (new := choose_origins(values)) else ()
            for field, own, values in zip(
                self.fields, self.origins, self._values(rows), strict=True
            )
        ]
        return replace(self, origins=tuple(origins))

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
        is_plain = all(f.dtype == self.observation_dtype and not f.counts for f in self.fields)
        return is_plain and not any(self.origins)

    @property
    def exported_dtype(self) -> str:
        """Of the rows that an exported policy takes. Floats that have no origins are float32."""
        is_float = self.is_numeric and self.observation_dtype.startswith("float")
        return "float32" if is_float else self.observation_dtype

    @cached_property
    def action_scaling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """float32 (center, radius, low, high): output x acts as center + radius * x, clipped."""
        low, high = float32_bounds(*np.clip([self.low, self.high], -_LARGEST, _LARGEST))
        return np.array(self.center, np.float32), np.array(self.radius, np.float32), low, high

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """float32 features for some rows: values less their origins, and categories one-hot."""
        count = len(rows)
        if self.is_numeric:
            flat = rows.reshape(count, math.prod(self.observation_shape))
            return flat.astype(np.float32, copy=False)
        features = np.zeros((count, self.features), np.float32)
        column = 0
        for field, values in zip(self.fields, self._values(rows), strict=True):
            if field.counts:
                categories = values.astype(np.int64) - field.starts
                row, part = np.nonzero((categories >= 0) & (categories < field.counts))
                firsts = column + np.cumsum(field.counts) - field.counts
                features[row, firsts[part] + categories[row, part]] = 1
            else:
                if self.shifts and (shift := self.shifts.get(field)) is not None:
                    values = values.astype(shift.dtype, copy=False) - shift
                features[:, column : column + field.size] = values
            column += field.features
        return features

    @cached_property
    def shifts(self) -> dict[Field, np.ndarray]:
        """The fields that have origins. Their values are cast to the array's dtype, less it."""
        pairs = zip(self.fields, self.origins, strict=True)
        return {field: as_operand(origins, field.dtype) for field, origins in pairs if origins}

    def _values(self, rows: np.ndarray) -> list[np.ndarray]:
        """Each field's, as [rows][size]."""
        flat = rows.reshape(len(rows), math.prod(self.observation_shape))
        raw = np.ascontiguousarray(flat, self.observation_dtype).view(np.uint8)
        return [
            raw[:, f.offset : f.offset + f.size * np.dtype(f.dtype).itemsize].view(f.dtype)
            for f in self.fields
        ]

    def __str__(self) -> str:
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


def has_new_mask_method(spaces: PolicySpaces, engine: Engine) -> bool:
    """Whether the envs' masks come from a method, and the policy was trained without any."""
    masks = engine.optional_masks
    return masks is not None and masks.from_method and not spaces.has_action_masks


def require_fit(spaces: PolicySpaces, engine: Engine) -> None:
    """Refuse envs that a policy cannot act in. Masks that they may yet give are no obstacle.

    Nor are other action bounds, but the user is told of them.
    """
    theirs = replace(PolicySpaces.of(engine.batch.spec), origins=spaces.origins)
    if engine.optional_masks:
        theirs = replace(theirs, has_action_masks=spaces.has_action_masks)
    if str(spaces) != str(theirs):
        raise InvalidValue(f"the policy is for {spaces}, but {engine.name} has {theirs}")
    ours, own = (np.stack(each.action_scaling[2:], axis=1) for each in (spaces, theirs))
    differs = ~np.isclose(ours.astype(np.float64), own, rtol=1e-6, atol=0).all(axis=1)
    if differs.any() and engine not in _noted:
        _noted.add(engine)
        at = int(differs.argmax())
        note(
            f"the policy was trained with continuous action {at} from {spaces.low[at]:g} to "
            f"{spaces.high[at]:g}, but its bounds in {engine.name} are {theirs.low[at]:g} and "
            f"{theirs.high[at]:g}; actions keep their units, and are clipped to these bounds"
        )


def _scale(
    low: tuple[float, ...], high: tuple[float, ...], widest_far: float
) -> dict[str, tuple[float, ...]]:
    """The center and radius of each action.

    A huge range is not scaled, unless it is all far from 0 and narrower than `widest_far`.
    """
    least, most = np.clip([low, high], -_LARGEST, _LARGEST)
    nearest = np.clip(0, *float32_bounds(least, most))
    bounded = most - least < np.where(np.abs(nearest) < _FAR_FROM_ZERO, HUGE_RANGE, widest_far)
    center = np.where(bounded, (least + most) / 2, nearest)
    radius = np.where(bounded, (most - least) / 2, 1)
    return {"center": tuple(center.tolist()), "radius": tuple(radius.tolist())}
