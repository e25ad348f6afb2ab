"""Importing this fills the registry."""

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
    indexing,
    linalg,
    making,
    reductions,
    searching,
    shaping,
    ufuncs,
)
