"""Statements, and with them the whole interpreter: it runs Python on types, and leaves the IR."""

import ast
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from puffer.compiler.front.expressions import Expressions
from puffer.compiler.front.flow import Condition, Join
from puffer.compiler.front.operators import NAMES
from puffer.compiler.front.source import assigned_names, own_nodes
from puffer.compiler.front.values import NOTHING, UNBOUND, Boxed, Single, Value, constant, fixed
from puffer.compiler.model.kinds import Kind
from puffer.compiler.model.types import Fixed

MOST_WORK = 600_000  # expressions in one pass, counting each time that one is inlined


class TooLarge(Exception):
    pass


class Interpreter(Expressions):
    _work = 0

    def spend(self) -> None:
        self._work += 1
        if self._work > MOST_WORK:
            reason = f"with its calls inlined, the code has over {MOST_WORK:,} expressions"
            raise TooLarge(self.site(reason, True))

    def execute(self, body: Sequence[ast.stmt]) -> None:
        for place, node in enumerate(body):
            self.frame.line = node.lineno
            handler = getattr(self, f"_{type(node).__name__}", None)
            if handler is None:
                self.unsupported(f"a statement of the kind {type(node).__name__}")
            with self.within(self.fresh_context(node)):
                handler(node)
            if self.frame.is_library and (names := self._mixed_arrays(node)):
                values = [self.load(name) for name in names]
                self.split(values, partial(self._execute_with, body[place + 1 :], names))
                return

    def _mixed_arrays(self, node: ast.stmt) -> list[str]:
        """The library needs to know an array's dtype and axes, so it goes on once for each."""
        if not isinstance(node, ast.Assign):
            return []
        return [
            name
            for name in sorted(assigned_names(node))
            if isinstance(value := self.load(name), Boxed)
            and sum(atom.kind is Kind.ARRAY for atom in value.type) > 1
        ]

    def _execute_with(self, body: Sequence[ast.stmt], names: list[str], *values: Value) -> None:
        for name, value in zip(names, values, strict=True):
            self.store(name, value)
        self.execute(body)

    def bind(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.store(target.id, value)
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.evaluate(target.value), target.attr, value)
        elif isinstance(target, ast.Subscript):
            holder = self.evaluate(target.value)
            self.call_method(holder, "__setitem__", self.evaluate(target.slice), value)
        else:
            assert isinstance(target, ast.Tuple | ast.List)
            parts: Any = self.split([value], partial(self._unpacked, target.elts))
            for part, item in zip(target.elts, self.items(parts), strict=True):
                self.bind(part.value if isinstance(part, ast.Starred) else part, item)

    def _unpacked(self, targets: Sequence[ast.expr], value: Single) -> Value:
        count = len(targets)
        star = next((i for i, one in enumerate(targets) if isinstance(one, ast.Starred)), None)
        is_indexed = value.atom.kind in (Kind.TUPLE, Kind.LIST, Kind.ARRAY)
        if star is None and isinstance(value.atom, Fixed) and value.atom.cls is tuple:
            self.need(len(value.atom.items) == count, "the number of values is wrong")
            return value
        has_fields = isinstance(value.atom, Fixed) and "__iter__" in vars(value.atom.cls)
        items = value if is_indexed and star is None and not has_fields else self.apply(list, value)
        length = self.apply(len, items)
        fits = self.binary(
            "eq" if star is None else "ge", length, constant(count - (star is not None))
        )
        self.need(self.truth(fits), "the number of values is wrong")
        places: list[Any] = list(range(count))
        if star is not None:
            after = count - star - 1
            places[star:] = [slice(star, -after or None), *range(-after, 0)]
        return fixed(tuple, [self.call_method(items, "__getitem__", constant(i)) for i in places])

    def _Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.evaluate(node.value)

    def _Pass(self, node: ast.stmt) -> None:
        pass

    _Global = _Nonlocal = _Pass

    def _Assign(self, node: ast.Assign) -> None:
        is_unpacked = all(isinstance(target, ast.Tuple | ast.List) for target in node.targets)
        value = self.sequence(node.value, int(is_unpacked))
        self.frame.line = node.lineno
        for target in node.targets:
            self.bind(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.bind(node.target, self.evaluate(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Value) -> Value:
            return self.binary(NAMES[type(node.op)], old, self.evaluate(node.value), in_place=True)

        target = node.target
        if isinstance(target, ast.Name):
            self.store(target.id, updated(self.load(target.id)))
        elif isinstance(target, ast.Attribute):
            holder = self.evaluate(target.value)
            self.set_attribute(
                holder, target.attr, updated(self.get_attribute(holder, target.attr))
            )
        else:
            holder, index = self.evaluate(target.value), self.evaluate(target.slice)
            value = updated(self.call_method(holder, "__getitem__", index))
            self.call_method(holder, "__setitem__", index, value)

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                self.call_method(
                    self.evaluate(target.value), "__delitem__", self.evaluate(target.slice)
                )
            elif isinstance(target, ast.Name):
                self.load(target.id)
                self.store(target.id, UNBOUND)
            else:
                self.unsupported("this kind of del")

    def _Return(self, node: ast.Return) -> None:
        assert self.frame.returns
        value = self.evaluate(node.value) if node.value else NOTHING
        self.jump(self.frame.returns, value)

    def _Raise(self, node: ast.Raise) -> None:
        self.fail("it raises an error")

    def _Assert(self, node: ast.Assert) -> None:
        if not sys.flags.optimize:
            self.need(self.test(node.test), "an assertion fails")

    def _If(self, node: ast.If) -> None:
        then, otherwise = partial(self.execute, node.body), partial(self.execute, node.orelse)
        self.choose(self.test(node.test), then, otherwise)

    def _While(self, node: ast.While) -> None:
        done, ended = self.new_join(), self.new_join()

        def turn() -> None:
            self.frame.line = node.lineno
            if not self.frame.is_library:
                self.effect("pc_burn(t)")
            self.when(self.negation(self.test(node.test)), lambda: None, ended)
            self._turn(node.body, done)

        def rest() -> None:
            self.arrive(ended)
            self.execute(node.orelse)

        assigned = [*self.frame.assigned, *self.variables_of(assigned_names(node))]
        self.run(partial(self.loop, node, turn, assigned), done)
        self.run(rest, done)
        self.arrive(done)

    def _For(self, node: ast.For) -> None:
        done, iterable = self.new_join(), self.sequence(node.iter)

        def turn(item: Value) -> None:
            self.frame.line = node.lineno
            self.bind(node.target, item)
            self._turn(node.body, done)
            self.frame.line = node.lineno

        def path() -> None:
            self.each(iterable, turn, self.variables_of(assigned_names(node)))
            self.execute(node.orelse)

        self.run(path, done)
        self.arrive(done)

    def _turn(self, body: Sequence[ast.stmt], done: Join) -> None:
        onward, loops = self.new_join(), self.frame.loops
        loops.append((done, onward))
        self.run(partial(self.execute, body), onward)
        loops.pop()
        self.arrive(onward)

    def _Break(self, node: ast.Break) -> None:
        self.jump(self.frame.loops[-1][0])

    def _Continue(self, node: ast.Continue) -> None:
        self.jump(self.frame.loops[-1][1])

    def _Try(self, node: ast.Try) -> None:
        """An error is a trap, so only Python ever runs a handler."""
        leaving = ast.Return | ast.Break | ast.Continue | ast.Yield | ast.YieldFrom
        if node.finalbody and any(isinstance(part, leaving) for part in own_nodes(node)):
            self.unsupported("leaving a try that has a finally")
        self.execute([*node.body, *node.orelse, *node.finalbody])

    def _With(self, node: ast.With) -> None:
        for item in node.items:
            call = item.context_expr
            if not isinstance(call, ast.Call) or not self.evaluate(call.func).is_(np.errstate):
                self.unsupported("a with statement")
            modes = [self.evaluate(keyword.value) for keyword in call.keywords]
            if item.optional_vars or not all(
                mode.is_constant and mode.constant in ("ignore", "warn") for mode in modes
            ):
                self.unsupported("an errstate that acts on errors")
        self.execute(node.body)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            self.unsupported("a decorator on an inner function")
        self.store(node.name, self.closure(node))

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            self._module(alias.name)
            self.store(alias.asname or name, self._module(name))

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.level:
            self.unsupported("a relative import inside a function")
        for alias in node.names:
            found = self.get_attribute(self._module(node.module or ""), alias.name)
            self.store(alias.asname or alias.name, found)

    def _module(self, name: str) -> Value:
        if name not in sys.modules:
            self.unsupported(f"importing {name}")
        return constant(sys.modules[name])

    def _Match(self, node: ast.Match) -> None:
        subject, done = self.evaluate(node.subject), self.new_join()

        def path() -> None:
            for case in node.cases:
                self.frame.line = case.pattern.lineno
                tests = [partial(self._matches, case.pattern, subject)]
                tests += [partial(self.test, case.guard)] if case.guard else []
                self.when(self._all(tests), partial(self.execute, case.body), done)

        self.run(path, done)
        self.arrive(done)

    def _all(self, tests: Sequence[Any]) -> Condition:
        if not tests:
            return True
        rest = partial(self._all, tests[1:])
        return self.truth(
            self.choose(tests[0](), lambda: self.boolean(rest()), lambda: constant(False))
        )

    def _matches(self, pattern: ast.pattern, subject: Value) -> Condition:
        match pattern:
            case ast.MatchValue(value):
                return self.truth(self.binary("eq", subject, self.evaluate(value)))
            case ast.MatchSingleton(value):
                return self.is_same(subject, constant(value))
            case ast.MatchAs(None, name):
                if name:
                    self.store(name, subject)
                return True
            case ast.MatchOr(options):
                misses = [
                    lambda one=one: self.negation(self._matches(one, subject)) for one in options
                ]
                return self.negation(self._all(misses))
            case ast.MatchSequence(parts) if isinstance(subject, Single) and (
                subject.atom.key == (Kind.TUPLE, tuple, len(parts))
            ):
                pairs = zip(parts, self.items(subject), strict=True)
                return self._all([partial(self._matches, *pair) for pair in pairs])
        self.unsupported("this kind of pattern")
