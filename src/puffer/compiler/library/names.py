"""Importing this fills the registry."""

import importlib
import sys

from puffer.compiler.library import (  # noqa: F401
    clocks,
    copies,
    dicts,
    functions,
    iterators,
    lists,
    maths,
    numpy_random,
    orderings,
    python_random,
    scalars,
    sets,
    tables,
    texts,
    tuples,
)
from puffer.compiler.library.arrays import (  # noqa: F401
    einsum,
    flat,
    indexing,
    linalg,
    making,
    reductions,
    searching,
    shaping,
    ufuncs,
)


def add_imported_packages() -> None:
    """Add the entries for those that are slow to import, if the env has imported them."""
    if "mujoco" in sys.modules:
        importlib.import_module("puffer.compiler.library.mujoco")
