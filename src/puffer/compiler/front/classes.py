"""Making an instance, and the methods that `dataclass` writes, which have no source."""

import ast
import dataclasses
import enum
import inspect
import types
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from puffer.compiler.front.attributes import Attributes
from puffer.compiler.front.values import NOTHING, Single, Value, constant, fixed
from puffer.compiler.model.kinds import Kind, is_named_tuple
from puffer.compiler.model.readers import Attribute, FieldDefault

Keywords = Mapping[str, Value]
_ORDERINGS = {
    "__eq__": ast.Eq,
    "__lt__": ast.Lt,
    "__le__": ast.LtE,
    "__gt__": ast.Gt,
    "__ge__": ast.GtE,
}


def instantiate(cx: Attributes, cls: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    if issubclass(cls, enum.Enum) and len(args) == 1 and not keywords:
        return _member_with(cx, cls, args[0])
    if is_named_tuple(cls) and "_fields" in vars(_owner(cls, "__new__")):
        given = _bound(cx, inspect.signature(cls), args, keywords)
        rest = [name for name in cls._fields if name not in given]
        if rest:
            defaults = cx.read_outside(cls, Attribute("_field_defaults"))
            given |= {
                name: cx.call_method(defaults, "__getitem__", constant(name)) for name in rest
            }
        return fixed(cls, [given[name] for name in cls._fields])
    is_plain = _owner(cls, "__new__") is object and _owner(type(cls), "__call__") is type
    if not is_plain or hasattr(cls, "__del__") or inspect.isabstract(cls):
        cx.unsupported(f"making a {cls.__name__}")
    with cx.initializing(instance := cx.new_object(cls)):
        if initializer := cx.special(instance, "__init__"):
            cx.call(initializer, [instance, *args], keywords)
        else:
            cx.need(not args and not keywords, "the arguments do not fit the class")
    return instance


def generated(
    cx: Attributes, code: types.CodeType, args: Sequence[Value], keywords: Keywords
) -> Value | None:
    """The result of a call, if the function is one that `dataclass` wrote."""
    if not args or not isinstance(args[0], Single) or args[0].atom.kind is not Kind.OBJECT:
        return None
    for cls in args[0].atom.cls.__mro__:
        function = vars(cls).get(code.co_name)
        is_it = getattr(function, "__code__", None) is code and "__create_fn__" in code.co_qualname
        if is_it and dataclasses.is_dataclass(cls):
            if code.co_name == "__init__":
                return _initialize(
                    cx, cls, args[0], _bound(cx, inspect.signature(function), args, keywords)
                )
            if code.co_name in _ORDERINGS:
                return cx.split(args, partial(_compare, cx, cls, code.co_name))
    return None


def _owner(cls: type, name: str) -> type:
    return next(base for base in cls.__mro__ if name in vars(base))


def _bound(
    cx: Attributes, signature: inspect.Signature, args: Sequence[Value], keywords: Keywords
) -> dict[str, Value]:
    try:
        return dict(signature.bind(*args, **keywords).arguments)
    except TypeError:
        cx.fail("the arguments do not fit the class")


def _initialize(cx: Attributes, cls: Any, instance: Single, given: dict[str, Value]) -> Value:
    fields = dataclasses.fields(cls)
    if len(set(given) - {field.name for field in fields}) > 1 or "InitVar" in str(
        cls.__annotations__
    ):
        cx.unsupported("a dataclass with an InitVar")
    assign = cx.set_plainly if cls.__dataclass_params__.frozen else cx.set_attribute
    for field in fields:
        if field.name in given:
            assign(instance, field.name, given[field.name])
        elif field.default_factory is not dataclasses.MISSING:
            assign(
                instance,
                field.name,
                cx.call(cx.read_outside(cls, FieldDefault(field.name, "default_factory")), []),
            )
        elif field.default is not dataclasses.MISSING and (field.init or hasattr(cls, "__slots__")):
            assign(instance, field.name, cx.read_outside(cls, FieldDefault(field.name, "default")))
    if hasattr(cls, "__post_init__"):
        cx.call(cx.get_attribute(instance, "__post_init__"), [])
    return NOTHING


def _compare(cx: Attributes, cls: Any, name: str, first: Single, second: Single) -> Value:
    if first.atom.cls is not second.atom.cls:
        return constant(NotImplemented)
    names = [field.name for field in dataclasses.fields(cls) if field.compare]
    ours, theirs = (
        fixed(tuple, [cx.get_attribute(one, key) for key in names]) for one in (first, second)
    )
    return cx.compare(_ORDERINGS[name](), ours, theirs)


def _member_with(cx: Attributes, cls: Any, value: Value) -> Value:
    if issubclass(cls, enum.Flag):
        return cx.fold(cls, [value], {}) or cx.unsupported(
            "making a Flag from a number that varies"
        )
    if isinstance(value, Single) and value.atom.cls is cls:
        return value
    join = cx.new_join()

    def search() -> Value:
        for member in map(constant, cls):
            is_it = cx.truth(cx.compare(ast.Eq(), cx.get_attribute(member, "_value_"), value))
            cx.when(is_it, lambda member=member: member, join)  # type: ignore[misc]
        cx.fail(f"no {cls.__name__} has this value")

    cx.run(search, join)
    return cx.arrive(join)
