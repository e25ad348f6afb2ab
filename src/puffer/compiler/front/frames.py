"""Frames and their variables, and what the parts of the interpreter ask of each other."""

import ast
import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from puffer.compiler.front.cells import Cells
from puffer.compiler.front.flow import Condition, Join, Memory, Variable
from puffer.compiler.front.source import Definition
from puffer.compiler.front.values import (
    UNBOUND,
    Single,
    Value,
    Virtual,
    constant,
    is_short,
    virtuals_in,
)
from puffer.compiler.model.kinds import MISSING, Kind, is_known
from puffer.compiler.model.program import Site
from puffer.compiler.model.readers import Cell, Global
from puffer.compiler.model.types import Known, Text, atoms_in

Consumer = Callable[[Value], None]
MOST_FOLDED_CASES = 64
_LIBRARY_NAMES: dict[tuple[int, str], Value] = {}
INLINED_MODULES = ("random",)  # of the standard library: their own Python is compiled


@dataclass(eq=False)
class Frame:
    """A call that is being inlined, or a comprehension."""

    id: int  # its context
    definition: Definition
    locals: frozenset[str]
    module: dict[str, Any]
    is_library: bool
    function: Single  # the live function that it is, or is inside of
    free_names: tuple[str, ...]  # of that function
    parent: "Frame | None" = None  # the enclosing scope
    caller: "Frame | None" = None
    line: int = 0
    returns: Join | None = None
    loops: list[tuple[Join, Join]] = field(default_factory=list)  # for `break` and `continue`
    consumer: Consumer | None = None  # of a generator's items
    feeds_user: bool = False  # the env's code runs for each item that it yields
    assigned: tuple[Variable, ...] = ()  # by the code that runs for each item
    kept: list[int] = field(default_factory=list)  # ended frames that a closure still sees
    entry: Any = None  # what tells a recursive call from one on another object
    recursion: Any = None  # its `Routine`, if it calls itself

    def callers(self) -> Iterator["Frame"]:
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.caller


@dataclass(eq=False)
class Closure(Virtual):
    description = "a function that is defined inside another"
    definition: Definition
    parent: Frame
    defaults: tuple[Value, ...]
    keyword_defaults: dict[str, Value]


@dataclass(eq=False)
class Generator(Virtual):
    """Its code is inlined where it is consumed, so that can happen only once."""

    description = "a generator or an iterator"
    frame: Frame
    arguments: dict[str, Value]
    body: Callable[[], None]
    is_used: str  # a C variable; none if the env's code never gets hold of it


@dataclass(eq=False)
class Super(Virtual):
    description = "super()"
    after: type
    instance: Single


class Frames(Cells):
    frame: Frame
    root: Single

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self.notes: set[str] = set()
        self.last_site = Site("", 0, "", "", True)
        self._live: set[int] = set()

    def evaluate(self, node: ast.expr) -> Value:
        raise NotImplementedError

    def execute(self, body: Sequence[ast.stmt]) -> None:
        raise NotImplementedError

    def bind(self, target: ast.expr, value: Value) -> None:
        raise NotImplementedError

    def call(
        self, callee: Value, args: Sequence[Value], keywords: Mapping[str, Value] | None = None
    ) -> Value:
        raise NotImplementedError

    def call_method(self, holder: Value, name: str, *args: Value) -> Value:
        raise NotImplementedError

    def compare(self, operator: ast.cmpop, left: Value, right: Value) -> Value:
        raise NotImplementedError

    def new_dict(self, pairs: Sequence[tuple[Value, Value]]) -> Value:
        raise NotImplementedError

    def truth(self, value: Value) -> Condition:
        raise NotImplementedError

    def each(self, iterable: Value, body: Consumer, assigned: Sequence[Variable] = ()) -> None:
        raise NotImplementedError

    def apply(self, function: Any, *args: Value) -> Value:
        return self.call(constant(function), args)

    def site(self, reason: str, is_unsupported: bool) -> Site:
        own = (one for one in self.frame.callers() if not one.is_library)
        frame = next(
            (one for one in own if one.module.get("__name__") not in INLINED_MODULES), None
        )
        if frame is None:
            return self.last_site._replace(reason=reason, is_unsupported=is_unsupported)
        source = frame.definition.source
        return Site(source.name, frame.line, source.text(frame.line), reason, is_unsupported)

    def inside(self, frame: Frame, path: Callable[[], Value | None]) -> Value:
        """Compile `path` in a new frame, whose variables then go."""
        frame.caller, frame.returns = self.frame, self.new_join()
        frame.line = frame.line or frame.definition.node.lineno
        self._live.add(frame.id)
        ended = frame.kept = [frame.id]
        try:
            with self.back_in(frame), self.within(frame.id):
                self.run(path, frame.returns)
                result = self.arrive(frame.returns)
                if not frame.is_library:
                    self.last_site = self.site("", True)
            if result is UNBOUND and not frame.is_library:
                result = constant(None)
            if virtuals_in(result.type):
                self.frame.kept += ended
                ended = []
        finally:
            self._live.difference_update(ended)
        self.state = {name: held for name, held in self.state.items() if name[0] in self._live}
        return result

    @contextlib.contextmanager
    def initializing(self, made: Single) -> Iterator[None]:
        """Follows which fields get set. One that always is needs no check when it is read."""
        context = self.fresh_context("fields")
        self._live.add(context)
        self.unfinished.append((context, made))
        try:
            yield
            self.finish(context, made)
            self.state = {name: held for name, held in self.state.items() if name[0] != context}
        finally:
            self._live.discard(context)
            self.unfinished.pop()

    @contextlib.contextmanager
    def back_in(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    def scope_of(self, name: str) -> Frame | None:
        frame: Frame | None = self.frame
        while frame and name not in frame.locals:
            frame = frame.parent
        return frame

    def load(self, name: str) -> Value:
        frame = self.frame
        if scope := self.scope_of(name):
            if scope.id not in self._live:
                self.unsupported("a function that outlives the call that defined it")
            value = self.resolve(self.state.get((scope.id, name), UNBOUND))
        elif name in frame.free_names:
            if frame.is_library:
                return constant(Cell(name).read(frame.function.constant))
            value = self.read(frame.function, Cell(name))
        elif frame.is_library:
            key = id(frame.module), name
            if key not in _LIBRARY_NAMES:
                _LIBRARY_NAMES[key] = constant(Global(name).read(frame.module))
            return _LIBRARY_NAMES[key]
        else:
            value = self.read_outside(frame.module, Global(name))
        if isinstance(value, Single) and value.atom.kind is not Kind.MISSING:
            return value
        return self.unless(value, MISSING, lambda: self.fail(f"{name} is not set"))

    def store(self, name: str, value: Value) -> None:
        if not (scope := self.scope_of(name)):
            self.refuse(f"it sets {name}, which is outside the env")
        self.state[scope.id, name] = value

    def variables_of(self, names: frozenset[str]) -> list[Variable]:
        return [(scope.id, name) for name in names if (scope := self.scope_of(name))]

    def fold(
        self, function: Callable[..., Any], args: Sequence[Value], keywords: Mapping[str, Value]
    ) -> Value | None:
        """What Python makes of a call on constants, or None if that is no constant.

        A string that is one of a few counts as each of them in turn.
        """
        values, cases = [*args, *keywords.values()], 1
        varying: list[Any] = [value for value in values if not value.is_constant]
        for value in varying:
            if not (
                isinstance(value, Single) and isinstance(value.atom, Text) and value.atom.options
            ):
                return None
            cases *= len(value.atom.options)
        if cases > MOST_FOLDED_CASES or any(virtuals_in(value.type) for value in values):
            return None
        if varying:
            return self.split_text(
                varying[0], partial(self._fold_case, function, args, keywords, varying[0])
            )
        try:
            with warnings.catch_warnings(action="error"):
                result = function(
                    *(value.constant for value in args),
                    **{name: value.constant for name, value in keywords.items()},
                )
        except Exception as error:
            self.fail(f"Python gives {type(error).__name__}: {error}")
        folded = constant(result)
        known = [atom.value for atom in atoms_in(folded.type) if isinstance(atom, Known)]
        is_mutable = any(
            not is_known(one) and type(one).__name__ not in _IMMUTABLE for one in known
        )
        return folded if is_short(result) and not is_mutable else None

    def _fold_case(
        self,
        function: Callable[..., Any],
        args: Sequence[Value],
        keywords: Mapping[str, Value],
        text: Value,
        option: Any,
    ) -> Value:
        args = [constant(option) if value is text else value for value in args]
        keywords = {key: constant(option) if one is text else one for key, one in keywords.items()}
        return self.fold(function, args, keywords) or self.unsupported("this use of a string")


_IMMUTABLE = ("int", "finfo", "iinfo", "UnionType")  # constants that the heap cannot hold
