"""Calls. Every one is inlined, so each is compiled for the types and constants that it is given."""

import ast
import dataclasses
import enum
import sys
import types
from collections.abc import Mapping, Sequence
from functools import partial, singledispatch
from typing import Any, cast

from puffer.compiler.front import classes, recursion
from puffer.compiler.front.attributes import Attributes, is_built_in
from puffer.compiler.front.flow import Variable
from puffer.compiler.front.frames import INLINED_MODULES, Closure, Consumer, Frame, Generator
from puffer.compiler.front.registry import FUNCTIONS, Macro, is_library
from puffer.compiler.front.source import Definition, NoSource, definition_of
from puffer.compiler.front.values import (
    NOTHING,
    UNBOUND,
    Single,
    Value,
    constant,
    fixed,
    virtuals_in,
)
from puffer.compiler.model.kinds import MISSING, Kind, is_global_generator, qualified_name
from puffer.compiler.model.readers import Attribute, Derived, dispatched
from puffer.compiler.model.types import Fixed, Known, atoms_in

Keywords = Mapping[str, Value]

MOST_CALL_DEPTH = 100
MOST_UNROLLED = 16  # copies of a loop's body, counting those of the loops around it
# Their Python is only the surface of compiled code, or it acts on the world.
OPAQUE_PACKAGES = frozenset(
    "numpy scipy pandas polars torch jax tensorflow sklearn cv2 PIL pygame matplotlib numba".split()  # noqa: SIM905
)
_NEVER_RETURNED = ("upto", "indices", "elements", "__iter__")  # the library consumes these itself
_SINGLE_DISPATCH = singledispatch(len).__code__  # type: ignore[attr-defined]
_IMMUTABLE = (str, bytes, int, float, tuple, range, slice)


class Calls(Attributes):
    _copies = 1

    def call(self, callee: Value, args: Sequence[Value], keywords: Keywords | None = None) -> Value:
        return self.split([callee], lambda one: self._call(one, args, keywords or {}))

    def call_method(self, holder: Value, name: str, *args: Value) -> Value:
        """Call a special method, which is looked up in the class."""

        def on(one: Single) -> Value:
            is_item = name == "__getitem__" and one.atom.key[:2] == (Kind.TUPLE, tuple)
            if is_item and (part := self._constant_part(one, args[0])):
                return part
            method = self.special(one, name)
            if method is None:
                self.unsupported(f"{name} of a {one.atom!r}")
            return self.call(method, [one, *args])

        return self.split([holder], on)

    def _constant_part(self, items: Single, index: Value) -> Value | None:
        """A short way for what the library does most."""
        if index.type[0].cls not in (int, slice) or not index.is_constant:
            return None
        try:
            part = self.items(items)[index.constant]
        except (IndexError, TypeError, ValueError):
            return None
        return fixed(tuple, part) if isinstance(part, tuple) else cast(Value, part)

    def list_depth(self, callee: Value) -> int:
        """How deeply a callee takes tuples for lists. It traps if the callee cannot be compiled."""
        if isinstance(callee, Single) and callee.atom.cls is types.MethodType and callee.items:
            callee = callee.items[0]
        if not (isinstance(callee, Single) and isinstance(callee.atom, Known)):
            return 0
        function = callee.atom.value
        if is_global_generator(owner := getattr(function, "__self__", None)):
            return self.list_depth(self.class_attribute(type(owner), function.__name__))
        if entry := FUNCTIONS.get(id(function)):
            function = entry.implementation
        elif isinstance(function, types.BuiltinFunctionType):
            self.unsupported(f"a call of {qualified_name(function)}")
        return getattr(function, "list_depth", 0) if is_library(function) else 0

    def each(self, iterable: Value, body: Consumer, assigned: Sequence[Variable] = ()) -> None:
        """Compile `body` for each item. It gets to the next one by returning."""
        self.split([iterable], lambda one: self._each(one, body, assigned))

    def new_generator(self, frame: Frame, arguments: dict[str, Value], body: Any) -> Value:
        is_internal = (
            frame.is_library and getattr(frame.definition.node, "name", "") in _NEVER_RETURNED
        )
        return constant(
            Generator(frame, arguments, body, "" if is_internal else self.pure("int64_t", "0"))
        )

    def _each(self, iterable: Single, body: Consumer, assigned: Sequence[Variable]) -> None:
        if iterable.atom.cls is enum.EnumType:
            iterable = constant(tuple(iterable.constant))
        atom, consumer = iterable.atom, self.frame
        feeds_user = consumer.feeds_user or not consumer.is_library
        if (
            isinstance(atom, Fixed)
            and atom.kind is Kind.TUPLE
            and not self.has_own(iterable, "__iter__")
        ):
            copies = self._copies * len(atom.items) if feeds_user else 1
            is_small = len(atom.items) <= 4 and copies <= MOST_UNROLLED
            if not is_library(atom.cls) and (
                is_small or not feeds_user or virtuals_in(iterable.type)
            ):
                return self._unroll(
                    self.items(iterable), body, copies if feeds_user else self._copies
                )
        if not (isinstance(atom, Known) and isinstance(generator := atom.value, Generator)):
            items = self.call_method(iterable, "__iter__")
            if not (virtuals_in(items.type) or all(isinstance(one, Fixed) for one in items.type)):
                self.unsupported(f"iterating over a {atom!r}")
            return self.each(items, body, assigned)

        def resume(item: Value) -> None:
            with self.back_in(consumer):
                body(item)

        def start() -> Value:
            self._enter(generator.arguments)
            generator.body()
            return NOTHING

        if generator.is_used:
            is_fresh = self.pure("int64_t", "!{0}", generator.is_used)
            self.need(is_fresh, "using a generator or an iterator twice", is_unsupported=True)
            self.effect("1", target=generator.is_used)
        frame = dataclasses.replace(generator.frame, id=self.fresh_context("yield"), loops=[])
        frame.consumer, frame.feeds_user = resume, feeds_user
        frame.assigned = (*consumer.assigned, *assigned)
        self.inside(frame, start)
        return None

    def _unroll(self, items: Sequence[Value], body: Consumer, copies: int) -> None:
        outer, self._copies = self._copies, copies
        try:
            for item in items:
                with self.within(self.fresh_context("item")):
                    body(item)
        finally:
            self._copies = outer

    def _call(self, callee: Single, args: Sequence[Value], keywords: Keywords) -> Value:
        atom = callee.atom
        if isinstance(atom, Known):
            return self._call_known(callee, args, keywords)
        if atom.cls is types.MethodType:
            function, holder = self.items(callee)
            return self.call(function, [holder, *args], keywords)
        if atom.cls is types.FunctionType:
            samples = self.graph.samples(atom.node)
            if not samples:
                self.unsupported("a function that no env holds now")
            return self._call_live(callee, samples[0], args, keywords)
        method = self.special(callee, "__call__")
        return self.call(method or self.fail("this is not callable"), [callee, *args], keywords)

    def _call_known(self, callee: Single, args: Sequence[Value], keywords: Keywords) -> Value:
        function = callee.atom.value
        lone = args[0] if function is len and len(args) == 1 and not keywords else None
        if isinstance(lone, Single) and lone.atom.key[:2] == (Kind.TUPLE, tuple):
            return constant(len(lone.atom.items))
        if isinstance(function, Closure):
            frame = dataclasses.replace(function.parent, parent=function.parent)
            defaults = function.defaults, function.keyword_defaults
            return self._inline(frame, function.definition, args, keywords, lambda: defaults)
        if entry := FUNCTIONS.get(id(function)):
            if entry.folds and not any(map(self._runs_own_code, args)):
                if folded := self.fold(function, args, keywords):
                    return folded
                if entry.implementation is None and not all(
                    isinstance(one, Single) for one in args
                ):
                    return self.split(args, lambda *ones: self._call_known(callee, ones, keywords))
            if entry.implementation is None:
                self.unsupported(f"{qualified_name(function)} of values that vary")
            return self._call_library(
                entry.implementation, args, keywords, qualified_name(function)
            )
        if isinstance(function, Macro | types.FunctionType) and is_library(function):
            return self._call_library(function, args, keywords, function.__name__)
        if isinstance(function, types.FunctionType):
            return self._call_live(callee, function, args, keywords)
        if isinstance(function, type):
            return classes.instantiate(self, function, args, keywords)
        if is_global_generator(owner := getattr(function, "__self__", None)):
            method = self.get_attribute(self.own_generator(owner), function.__name__)
            return self.call(method, args, keywords)
        if getattr(function, "__objclass__", None) in _IMMUTABLE and (
            folded := self.fold(function, args, keywords)
        ):
            return folded
        if not callable(function):
            self.fail("this is not callable")
        self.unsupported(f"a call of {qualified_name(function)}")

    def own_generator(self, global_one: Any) -> Value:
        """The env's stand-in for a global generator."""
        is_numpy = type(global_one).__name__ == "RandomState"
        self.notes.add("np.random" if is_numpy else "random")
        return self.read(self.root, "np_random" if is_numpy else "py_random")

    def _runs_own_code(self, value: Value) -> bool:
        """Whether it is of a class of the env's, whose methods may depend on more than itself."""
        return any(
            isinstance(member, types.FunctionType)
            and member.__module__ not in sys.stdlib_module_names
            and name.startswith("__")
            and name not in ("__new__", "__init__", "__repr__", "__getnewargs__")
            for atom in atoms_in(value.type)
            if not is_built_in(atom.cls)
            for base in atom.cls.__mro__
            for name, member in vars(base).items()
        )

    def _call_library(
        self, function: Any, args: Sequence[Value], keywords: Keywords, name: str
    ) -> Value:
        def expand(*values: Value) -> Value:
            given, named = (
                values[: len(args)],
                dict(zip(keywords, values[len(args) :], strict=True)),
            )
            if not isinstance(function, Macro):
                return self._call_live(constant(function), function, given, named)
            if not function.takes(len(given), tuple(named)):
                self.unsupported(f"these arguments of {name}")
            result = function.expand(self, *given, **named)
            return result if isinstance(result, Value) else constant(result)

        values = [*args, *keywords.values()]
        is_generator = not isinstance(function, Macro) and function.__code__.co_flags & 0x20
        if is_generator or getattr(function, "is_unsplit", False):
            return expand(*values)
        return self.split(values, expand)

    def _call_live(
        self, callee: Single, function: Any, args: Sequence[Value], keywords: Keywords
    ) -> Value:
        code, module, is_ours = function.__code__, function.__globals__, is_library(function)
        if code.co_filename == "<string>" and (
            made := classes.generated(self, code, args, keywords)
        ):
            return made
        if code is _SINGLE_DISPATCH and args:
            return self.split(args[:1], partial(self._dispatch_on, callee, args[1:], keywords))
        package = str(module.get("__name__")).partition(".")[0]
        is_standard = package in sys.stdlib_module_names and code.co_filename.startswith(
            (sys.base_prefix, "<frozen")
        )
        if package in OPAQUE_PACKAGES or (is_standard and package not in INLINED_MODULES):
            self.unsupported(f"a call of {qualified_name(function)}")
        if not is_ours and callee.is_constant:
            self.read(callee, Attribute("__code__"))  # a notebook's reload replaces it
        definitions, key = self.memory.definitions, (code, code.co_filename)
        if key not in definitions:
            try:
                definitions[key] = definition_of(code, module, is_ours)
            except NoSource as error:
                self.unsupported(str(error))
        definition = definitions[key]
        frame = Frame(0, definition, frozenset(), module, is_ours, callee, code.co_freevars)
        return self._inline(frame, definition, args, keywords, partial(self._defaults, frame))

    def _dispatch_on(
        self, callee: Single, rest: Sequence[Value], keywords: Keywords, first: Single
    ) -> Value:
        chosen = self.read(callee, Derived(dispatched, (self.apply(type, first).constant,)))
        return self.call(chosen, [first, *rest], keywords)

    def _defaults(self, frame: Frame) -> tuple[Sequence[Value], Keywords]:
        if frame.is_library:
            function = frame.function.constant
            named = {key: constant(one) for key, one in (function.__kwdefaults__ or {}).items()}
            return [constant(one) for one in function.__defaults__ or ()], named
        arguments, function = frame.definition.node.args, frame.function
        listed = (
            self.spread(self.read(function, Attribute("__defaults__")))
            if arguments.defaults
            else []
        )
        if not any(arguments.kw_defaults):
            return listed, {}
        return listed, self.spread_keywords(self.read(function, Attribute("__kwdefaults__")))

    def _inline(
        self,
        scope: Frame,
        definition: Definition,
        args: Sequence[Value],
        keywords: Keywords,
        defaults: Any,
    ) -> Value:
        """`scope` says where the function's other names are."""
        frame = Frame(
            self.fresh_context(definition),
            definition,
            definition.locals,
            scope.module,
            scope.is_library,
            scope.function,
            scope.free_names,
            scope.parent,
        )
        arguments = self.bind_arguments(definition.node, args, keywords, defaults, frame.is_library)
        node = definition.node
        if sum(not one.is_library for one in self.frame.callers()) > MOST_CALL_DEPTH:
            self.unsupported(f"calls nested more than {MOST_CALL_DEPTH} deep")

        def body() -> Value:
            if isinstance(node, ast.Lambda):
                return self.evaluate(node.body)
            self.execute(node.body)
            return NOTHING

        def start(values: dict[str, Value]) -> Value:
            self._enter(values)
            return body()

        if definition.is_generator:
            if sum(one.definition is definition for one in self.frame.callers()) > 8:
                self.unsupported("a generator that calls itself")
            return self.new_generator(frame, arguments, body)
        return recursion.inline(self, frame, arguments, start)

    def _enter(self, arguments: dict[str, Value]) -> None:
        self.state.update({(self.frame.id, name): value for name, value in arguments.items()})

    def bind_arguments(
        self, node: Any, args: Sequence[Value], keywords: Keywords, defaults: Any, is_ours: bool
    ) -> dict[str, Value]:
        own: ast.arguments = node.args
        names = [one.arg for one in [*own.posonlyargs, *own.args]]
        by_keyword = [one.arg for one in [*own.args, *own.kwonlyargs]]
        bound = dict(zip(names, args, strict=False))
        extra = {name: value for name, value in keywords.items() if name not in by_keyword}
        is_wrong = any(name in bound for name in keywords if name in by_keyword)
        is_wrong |= (len(args) > len(names) and not own.vararg) or bool(extra and not own.kwarg)
        bound |= {name: value for name, value in keywords.items() if name in by_keyword}
        if missing := [name for name in dict.fromkeys(names + by_keyword) if name not in bound]:
            listed, named = defaults()
            known = dict(zip(reversed(names), reversed(listed), strict=False)) | named
            bound |= {name: known.get(name, UNBOUND) for name in missing}
            is_wrong |= any(name not in known for name in missing)
        if is_wrong and is_ours:
            self.unsupported(f"these arguments of {getattr(node, 'name', '').rstrip('_')}")
        self.need(not is_wrong, "the arguments do not fit the function")
        if own.vararg:
            bound[own.vararg.arg] = fixed(tuple, args[len(names) :])
        if own.kwarg:
            bound[own.kwarg.arg] = self.new_dict(
                [(constant(key), one) for key, one in extra.items()]
            )
        return bound

    def spread(self, sequence: Value) -> list[Value]:
        """The items of a sequence whose length is known, as for `*args`."""
        if (
            isinstance(sequence, Single)
            and sequence.atom.kind is Kind.TUPLE
            and isinstance(sequence.atom, Fixed)
        ):
            return list(self.items(sequence))
        is_indexed = all(atom.kind in (Kind.TUPLE, Kind.LIST, Kind.ARRAY) for atom in sequence.type)
        if not is_indexed or not (length := self.apply(len, sequence)).is_constant:
            self.unsupported("* before something whose length varies")
        return [
            self.call_method(sequence, "__getitem__", constant(i)) for i in range(length.constant)
        ]

    def spread_keywords(self, mapping: Value) -> dict[str, Value]:
        is_dict = isinstance(mapping, Single) and mapping.atom.kind is Kind.DICT
        if not is_dict or (names := mapping.type[0].node.layout) in (None, MISSING):  # type: ignore[attr-defined]
            self.unsupported("** before something whose keys vary")
        return {name: self.call_method(mapping, "__getitem__", constant(name)) for name in names}
