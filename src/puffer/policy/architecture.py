"""Which network suits some spaces. It needs no torch, since the answer may be the native MLP."""

import math
from dataclasses import dataclass

from puffer.core.batch import Field
from puffer.errors import InvalidValue
from puffer.policy.spaces import PolicySpaces

_SMALLEST_GRID = 3  # cells on a side
_SMALLEST_IMAGE = 32


@dataclass(frozen=True)
class Grid:
    """A field's shape as a picture: the axes around its rows and columns are channels."""

    before: int
    height: int
    width: int
    after: int

    @classmethod
    def of(cls, field: Field) -> "Grid | None":
        shape = field.shape
        if field.kind != "box" or len(shape) < 2:
            return None
        axis = max(range(len(shape) - 1), key=lambda first: min(shape[first : first + 2]))
        height, width = shape[axis : axis + 2]
        # A small matrix of floats is more often a table of entities than a map.
        is_table = len(shape) == 2 and field.dtype.startswith("float")
        if min(height, width) < (_SMALLEST_IMAGE if is_table else _SMALLEST_GRID):
            return None
        return cls(math.prod(shape[:axis]), height, width, math.prod(shape[axis + 2 :]))

    @property
    def side(self) -> int:
        return min(self.height, self.width)


def is_image(field: Field) -> bool:
    grid = Grid.of(field)
    return grid is not None and grid.side >= _SMALLEST_IMAGE


def encoder_for(spaces: PolicySpaces) -> str:
    return "fields" if any(map(is_image, spaces.fields)) else "flat"


def missing_module() -> ValueError:
    return InvalidValue(
        "this policy is a module of your own, and a checkpoint holds no code; give the module as "
        "policy=MyModule, or as --policy my_package:MyModule"
    )
