"""`copy.copy`, `copy.deepcopy` and `dataclasses.replace`."""

import collections
import copy
import dataclasses
from typing import Any

from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro
from puffer.compiler.front.values import Single, Value, constant
from puffer.compiler.library.dicts import mapped
from puffer.compiler.library.intrinsics import (
    assume,
    is_array,
    is_fixed,
    is_mutable,
    pure,
    unsupported,
)


@implements(copy.copy)
def copy_(value: Any) -> Any:
    if is_array(value):
        return value.copy("K")
    if type(value) in (
        list,
        collections.deque,
        dict,
        collections.defaultdict,
        collections.OrderedDict,
    ):
        return value.copy()
    assume(not is_mutable(value), "a copy of an object; make one by calling its class")
    return value


@implements(copy.deepcopy)
def deepcopy(value: Any) -> Any:
    return _deep(value, set())


def _deep(value: Any, seen: Any) -> Any:
    if type(value) is tuple and is_fixed(value):
        items: Any = ()
        for item in value:
            items = (*items, _deep(item, seen))
        return items
    if not is_mutable(value) and not isinstance(value, tuple):
        return value
    address = pure(int, "(int64_t){0}", value)
    assume(value is value and address not in seen, "a deep copy that meets one object twice")
    seen.add(address)
    if is_array(value):
        return value.copy("K")
    if type(value) is list:
        return [_deep(item, seen) for item in value]
    if type(value) in (dict, collections.OrderedDict):
        return mapped(value, lambda item: _deep(item, seen))
    return unsupported("a deep copy of a", value)


@implements(dataclasses.replace)
@macro
def replace(cx: Interpreter, instance: Single, /, **changes: Value) -> Value:
    if not dataclasses.is_dataclass(cls := instance.atom.cls):
        cx.fail("it is not a dataclass")
    kept = [
        field.name for field in dataclasses.fields(cls) if field.init and field.name not in changes
    ]
    return cx.call(
        constant(cls), [], changes | {name: cx.get_attribute(instance, name) for name in kept}
    )
