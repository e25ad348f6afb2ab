"""The built-in functions that ask about objects, and `operator`."""

import functools
import logging
import operator
import typing
from typing import Any

from puffer.compiler.front.frames import Super
from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro, methods_of, unsplit
from puffer.compiler.front.values import NOTHING, Single, Value, Virtual, constant
from puffer.compiler.library.intrinsics import ABSENT, assume, present, whole
from puffer.compiler.model.kinds import MISSING
from puffer.compiler.model.readers import Attribute, Derived
from puffer.compiler.model.types import Known


def _class_of(cx: Interpreter, value: Single) -> type:
    """The library's own objects stand in for Python's, whose classes they do not have."""
    cls: type = value.atom.cls
    is_stand_in = issubclass(cls, Virtual) or cls.__module__.startswith("puffer.compiler.")
    if is_stand_in and not cx.frame.is_library:
        cx.unsupported("asking for the class of this object")
    return object if is_stand_in else cls


@implements(type)
@macro
def type_(cx: Interpreter, value: Single) -> Any:
    return _class_of(cx, value)


@implements(isinstance)
@macro
def isinstance_(cx: Interpreter, value: Single, classes: Single) -> Any:
    if not classes.is_constant:
        cx.unsupported("isinstance with classes that vary")
    return cx.fold(issubclass, [constant(_class_of(cx, value)), classes], {})


implements(issubclass, folds=True)(None)


@implements(callable)
@macro
def callable_(cx: Interpreter, value: Single) -> bool:
    if isinstance(value.atom, Known) and isinstance(value.atom.value, Virtual):
        return hasattr(value.atom.value, "defaults")
    return any("__call__" in vars(base) for base in value.atom.cls.__mro__)


@implements(getattr)
@macro
def getattr_(cx: Interpreter, holder: Single, name: Single, default: Value | None = None) -> Value:
    def named(text: str) -> Value:
        if default is None:
            return cx.get_attribute(holder, text)
        return cx.unless(cx.find_attribute(holder, text), MISSING, lambda: default)

    return cx.split_text(name, named)


@implements(hasattr)
@macro
def hasattr_(cx: Interpreter, holder: Single, name: Single) -> Value:
    def named(text: str) -> Value:
        if cx.frame.is_library:
            return constant(hasattr(holder.atom.cls, text))
        return cx.boolean(cx.negation(cx.has_atom(cx.find_attribute(holder, text), Known(MISSING))))

    return cx.split_text(name, named)


@implements(setattr)
@macro
def setattr_(cx: Interpreter, holder: Single, name: Single, value: Value) -> Value:
    return cx.split_text(name, lambda text: cx.set_attribute(holder, text, value))


@implements(object.__setattr__)
@macro
def plain_setattr(cx: Interpreter, holder: Single, name: Single, value: Value) -> Value:
    return cx.split_text(name, lambda text: cx.set_plainly(holder, text, value))


@implements(object.__init__)
def plain_init(instance: Any) -> None:
    pass


@implements(super)
@macro
def super_(cx: Interpreter, after: Value | None = None, instance: Value | None = None) -> Value:
    if after is None or instance is None:
        arguments = cx.frame.definition.node.args
        after, instance = (
            cx.load("__class__"),
            cx.load([*arguments.posonlyargs, *arguments.args][0].arg),
        )
    if not (after.is_constant and isinstance(instance, Single)):
        cx.unsupported("this use of super")
    return constant(Super(after.constant, instance))


@implements(len, folds=True)
@macro
def len_(cx: Interpreter, value: Single) -> Value:
    length = cx.call(cx.special(value, "__len__") or cx.fail("it has no length"), [value])
    if cx.has_own(value, "__len__"):
        length = cx.apply(whole, length)
        cx.need(cx.truth(cx.binary("ge", length, constant(0))), "a length is negative")
    return length


@implements(bool, operator.truth)
@unsplit
@macro
def bool_(cx: Interpreter, value: Value = NOTHING) -> Value:
    return cx.boolean(cx.truth(value))


@implements(typing.cast)
@unsplit
def cast(kind: Any, value: Any) -> Any:
    return value


def _binary(name: str) -> Any:
    return macro(lambda cx, left, right: cx.binary(name, left, right))


def _unary(name: str) -> Any:
    return macro(lambda cx, value: cx.unary(name, value))


for (
    _name
) in "add sub mul truediv floordiv mod pow lshift rshift and or xor eq ne lt le gt ge".split():  # noqa: SIM905
    implements(getattr(operator, f"__{_name}__"))(_binary(_name))
for _name in ("neg", "pos", "invert", "abs"):
    implements(getattr(operator, _name))(_unary(_name))
implements(abs)(_unary("abs"))
implements(pow)(_binary("pow"))
implements(operator.index)(whole)


@implements(operator.itemgetter)
def itemgetter(key: Any) -> Any:
    return lambda holder: holder[key]


@implements(operator.attrgetter)
def attrgetter(name: Any) -> Any:
    assume("." not in name, "attrgetter with a dot")
    return lambda holder: getattr(holder, name)


@implements(functools.reduce)
def reduce(function: Any, items: Any, initial: Any = ABSENT, /) -> Any:
    total = initial
    for item in items:
        total = item if total is ABSENT else function(present(total, ""), item)
    return present(total, "the sequence is empty")


@methods_of("functools.partial")
class Partial:
    @macro
    def __call__(cx: Any, partial: Single, *args: Value, **keywords: Value) -> Any:
        function, first, named = (
            cx.read(partial, Attribute(name)) for name in ("func", "args", "keywords")
        )
        return cx.call(function, [*cx.spread(first), *args], cx.spread_keywords(named) | keywords)


def _logging_at(level: int) -> Any:
    @unsplit
    @macro
    def log(cx: Interpreter, logger: Single, *args: Value, **keywords: Value) -> None:
        is_on = cx.truth(cx.read(logger, Derived(logging.Logger.isEnabledFor, (level,))))
        cx.need(cx.negation(is_on), "it writes to a log", is_unsupported=True)

    return log


@methods_of("logging.Logger")
class Logger:
    debug, info, warning = map(_logging_at, (logging.DEBUG, logging.INFO, logging.WARNING))
