"""An array's `flat`."""

from typing import Any, NamedTuple

import numpy as np

from puffer.compiler.front.registry import add_methods
from puffer.compiler.library.arrays.converting import as_array
from puffer.compiler.library.intrinsics import unsupported


class _Holder(NamedTuple):
    array: Any


class Flat(_Holder):
    """What `flat` gives, for reading it whole or an element of it."""

    __slots__ = ()

    def __array__(self: Any, dtype: Any) -> Any:
        return as_array(self.array.ravel(), dtype)

    def __len__(self: Any) -> Any:
        return self.array.size

    def __getitem__(self: Any, index: Any) -> Any:
        return self.array.ravel()[index].copy()

    def __iter__(self: Any) -> Any:
        return unsupported("iterating over flat; use ravel()")

    def copy(self: Any) -> Any:
        return self.array.flatten()

    def __eq__(self: Any, other: Any) -> Any:
        return unsupported("an operator on flat; use ravel()")

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __mul__ = __contains__ = __eq__


add_methods(np.ndarray, {"flat": property(lambda self: Flat(self))})
