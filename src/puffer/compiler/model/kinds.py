"""The kinds of value, as csrc/compiled/value.h numbers them, and the kind of a Python object."""

import collections
import enum
import functools
import random
import types
from typing import Any

import numpy as np


class Kind(enum.IntEnum):
    MISSING = 0
    KNOWN = 1
    INT_ENUM = 2
    BOOL = 3
    INT = 4
    NP_BOOL = 5
    INT8 = 6
    INT16 = 7
    INT32 = 8
    INT64 = 9
    UINT8 = 10
    UINT16 = 11
    UINT32 = 12
    UINT64 = 13
    FLOAT = 14
    FLOAT32 = 15
    FLOAT64 = 16
    STR = 17
    NP_STR = 18
    STR_ENUM = 19
    BYTES = 20
    NP_BYTES = 21
    TUPLE = 32
    RECORD = 33
    LIST = 34
    DEQUE = 35
    DICT = 36
    SET = 37
    OBJECT = 38
    STORAGE = 39
    ARRAY = 40
    RAW = 41


class Missing(enum.Enum):
    MISSING = 0


MISSING = Missing.MISSING  # what an attribute or a variable that is not set holds

# What tells the members of a union apart at run time: a kind, and then whatever its variant means.
#   (KNOWN | INT_ENUM | STR_ENUM, Identity)       (TUPLE | RECORD, class, length)
#   (ARRAY, dtype, dimensions)                    (TUPLE,) for a tuple of any length
#   (OBJECT, FunctionType, code)                  (any other object's kind, class)
Key = tuple[Any, ...]

SCALARS: dict[type, Kind] = {
    bool: Kind.BOOL,
    int: Kind.INT,
    float: Kind.FLOAT,
    np.bool_: Kind.NP_BOOL,
    **{
        np.dtype(name).type: Kind[name.upper()]
        for name in (
            *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
            "float32",
            "float64",
        )
    },
}
TEXTS: dict[type, Kind] = {
    str: Kind.STR,
    np.str_: Kind.NP_STR,
    bytes: Kind.BYTES,
    np.bytes_: Kind.NP_BYTES,
}
CONTAINERS: dict[type, Kind] = {
    list: Kind.LIST,
    collections.deque: Kind.DEQUE,
    dict: Kind.DICT,
    collections.OrderedDict: Kind.DICT,
    collections.defaultdict: Kind.DICT,
    collections.Counter: Kind.DICT,
    set: Kind.SET,
    frozenset: Kind.SET,
}
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
# Immutable objects that are just their parts. Calling the class on the parts makes one.
RECORDS: dict[type, tuple[str, ...]] = {
    range: ("start", "stop", "step"),
    slice: ("start", "stop", "step"),
    types.MethodType: ("__func__", "__self__"),
}
MOST_FIXED_ITEMS = 32  # a longer tuple of the env's has one type for all its items

MOST_FIXED_LENGTH = 512  # a longer list is data, whose length is not compiled in

_PYBIND11_RECORDS = ("PyCapsule", "pybind11_detail_function_record")  # a function's `__self__`
_KNOWN_CLASSES = (
    type,
    types.NoneType,
    types.EllipsisType,
    types.NotImplementedType,
    types.ModuleType,
    types.CodeType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
    property,
    staticmethod,
    classmethod,
    functools.cached_property,
    enum.Enum,
    np.dtype,
    np.ufunc,
    type(np.sum),
)


class Identity:
    """An object as a key. Dtypes are compared by value, and the others by identity."""

    __slots__ = ("object",)

    def __init__(self, object: Any) -> None:
        self.object = object

    def __hash__(self) -> int:
        return hash(self.object) if isinstance(self.object, np.dtype) else id(self.object)

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, Identity):
            return False
        ours, theirs = self.object, other.object
        return ours is theirs or (
            isinstance(ours, np.dtype) and isinstance(theirs, np.dtype) and ours == theirs
        )

    def __repr__(self) -> str:
        return f"Identity({self.object!r})"


def is_known(value: Any) -> bool:
    """Whether every env that holds such a thing holds the very same one."""
    if isinstance(value, _KNOWN_CLASSES):
        return True
    if isinstance(value, types.FunctionType):
        return "<locals>" not in value.__code__.co_qualname
    owner = getattr(value, "__self__", None) if _is_compiled_callable(value) else MISSING
    is_plain = owner is None or isinstance(owner, types.ModuleType) or is_global_generator(owner)
    return is_plain or type(owner).__name__.startswith(_PYBIND11_RECORDS)


def is_global_generator(value: Any) -> bool:
    return value is random.random.__self__ or value is np.random.rand.__self__  # type: ignore[attr-defined]


def _is_compiled_callable(value: Any) -> bool:
    if isinstance(value, types.MethodType):
        return is_global_generator(value.__self__)
    name = type(value).__name__
    return isinstance(value, types.BuiltinFunctionType) or name == "cython_function_or_method"


def known_key(value: Any) -> Key:
    if value is MISSING:
        return (Kind.MISSING,)
    kind = Kind.KNOWN
    if isinstance(value, enum.Enum) and isinstance(value, int | str):
        kind = Kind.INT_ENUM if isinstance(value, int) else Kind.STR_ENUM
    return kind, Identity(value)


def is_plain_array(value: Any) -> bool:
    if type(value) is not np.ndarray or not (value.dtype.isnative and value.flags.aligned):
        return False
    return value.dtype.type in SCALARS or value.dtype.kind in "US"


def owner_of(array: np.ndarray) -> np.ndarray:
    """The array of which this one is a view, or itself."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def is_borrowed(array: np.ndarray) -> bool:
    """Whether its elements lie in another library's memory, where that may change them."""
    return not isinstance(owner_of(array).base, bytes | None)


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields") and not cls.__dictoffset__


def key_of(value: Any) -> Key:
    """Whatever the compiler cannot look into, such as a huge int, is an OBJECT without fields."""
    cls = type(value)
    if cls in SCALARS and (cls is not int or -(2**63) <= value < 2**63):
        return (SCALARS[cls],)
    if cls in TEXTS:
        return (TEXTS[cls],)
    if cls in CONTAINERS:
        return CONTAINERS[cls], cls
    if cls is tuple:
        return (Kind.TUPLE, cls, len(value)) if len(value) <= MOST_FIXED_ITEMS else (Kind.TUPLE,)
    if is_plain_array(value):
        return Kind.ARRAY, value.dtype, value.ndim
    if is_known(value):
        return known_key(value)
    if cls in RECORDS:
        return Kind.RECORD, cls, len(RECORDS[cls])
    if is_named_tuple(cls):
        return Kind.TUPLE, cls, len(value)
    if cls is types.FunctionType:
        return Kind.OBJECT, cls, value.__code__
    return (Kind.RAW if _is_plain_generator(value) else Kind.OBJECT), cls


def _is_plain_generator(value: Any) -> bool:
    if type(value) is np.random.Generator:
        return type(value.bit_generator) is np.random.PCG64
    if type(value) is np.random.RandomState:
        return str(value).endswith("(MT19937)")
    return type(value) is random.Random


def parts_of(value: Any) -> tuple[Any, ...]:
    """The items of a tuple, or the parts of one of RECORDS."""
    names = RECORDS.get(type(value))
    return tuple(value) if names is None else tuple(getattr(value, name) for name in names)


def module_of(thing: Any) -> str:
    """It is empty for what names none, as SWIG's types do not."""
    return str(getattr(thing, "__module__", None) or "")


def qualified_name(thing: Any) -> str:
    """A function or a class in a message, with the package that it is from."""
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", repr(thing))
    package = (module_of(thing) or "builtins").partition(".")[0]
    return str(name) if package == "builtins" else f"{package}'s {name}"
