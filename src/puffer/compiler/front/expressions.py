"""Expressions."""

import ast
import typing
from collections.abc import Sequence
from functools import partial
from typing import Any

from puffer.compiler.front import containers
from puffer.compiler.front.flow import Condition
from puffer.compiler.front.frames import Closure, Frame
from puffer.compiler.front.operators import NAMES, Operators
from puffer.compiler.front.source import Comprehension, Definition, FunctionNode, assigned_names
from puffer.compiler.front.values import NOTHING, Single, Value, constant, fixed, is_short
from puffer.compiler.model.graph import MOST_NAMED_ITEMS
from puffer.compiler.model.readers import FrozenConstant
from puffer.compiler.model.types import Scalar, Text

MOST_WRITTEN_ITEMS = 4096  # in one list, tuple, set or dict in the code


class Expressions(Operators):
    def evaluate(self, node: ast.expr) -> Value:
        self.spend()
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler is None:
            self.unsupported(f"an expression of the kind {type(node).__name__}")
        value: Value = handler(node)
        return value

    def spend(self) -> None:
        raise NotImplementedError

    def test(self, node: ast.expr) -> Condition:
        """The truth of an expression, without the value that `and` or `or` would give."""
        if isinstance(node, ast.BoolOp):
            return self.truth(self._chain(node, lambda part: self.boolean(self.test(part))))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.negation(self.test(node.operand))
        return self.truth(self.evaluate(node))

    def sequence(self, node: ast.expr, depth: int = 1) -> Value:
        """An expression's value, with tuples for the lists that are written out in it."""
        if depth and isinstance(node, ast.List | ast.Tuple) and not _has_star(node.elts):
            self._require_short(node.elts)
            return fixed(tuple, [self.sequence(part, depth - 1) for part in node.elts])
        return self.evaluate(node)

    def closure(self, node: FunctionNode) -> Value:
        own = node.args
        named = zip(own.kwonlyargs, own.kw_defaults, strict=True)
        return constant(
            Closure(
                self.memory.definitions.setdefault(
                    node, Definition(node, self.frame.definition.source)
                ),
                self.frame,
                tuple(map(self.evaluate, own.defaults)),
                {name.arg: self.evaluate(default) for name, default in named if default},
            )
        )

    def new_dict(self, pairs: Sequence[tuple[Value, Value]]) -> Value:
        names = [key.constant for key, _ in pairs if key.is_constant and key.type[0].cls is str]
        if len(set(names)) == len(pairs) <= MOST_NAMED_ITEMS:
            return containers.new_record(self, dict(zip(names, pairs, strict=True)))
        made = containers.new_container(self, dict)
        for pair in pairs:
            self.call_method(made, "__setitem__", *pair)
        return made

    def _at(self, node: ast.expr) -> None:
        self.frame.line = node.lineno

    def _require_short(self, parts: Sequence[Any]) -> None:
        if len(parts) > MOST_WRITTEN_ITEMS:
            self.unsupported(f"more than {MOST_WRITTEN_ITEMS} items; build this in __init__")

    def _Constant(self, node: ast.Constant) -> Value:
        if isinstance(node.value, complex) or not is_short(node.value):
            self.unsupported("a complex number, or a string of over 65,536 characters")
        return constant(node.value)

    def _Name(self, node: ast.Name) -> Value:
        return self.load(node.id)

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        self.store(node.target.id, value := self.evaluate(node.value))
        return value

    def _Attribute(self, node: ast.Attribute) -> Value:
        return self.get_attribute(self.evaluate(node.value), node.attr)

    def _Subscript(self, node: ast.Subscript) -> Value:
        holder, index = self.evaluate(node.value), self.evaluate(node.slice)
        self._at(node)
        return self.call_method(holder, "__getitem__", index)

    def _Slice(self, node: ast.Slice) -> Value:
        parts = node.lower, node.upper, node.step
        return fixed(slice, [self.evaluate(part) if part else NOTHING for part in parts])

    def _BinOp(self, node: ast.BinOp) -> Value:
        left, right = self.evaluate(node.left), self.evaluate(node.right)
        self._at(node)
        return self.binary(NAMES[type(node.op)], left, right)

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return self.boolean(self.test(node))
        return self.unary(NAMES[type(node.op)], self.evaluate(node.operand))

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        return self._chain(node, self.evaluate)

    def _chain(self, node: ast.BoolOp, evaluate: Any) -> Value:
        join, is_or = self.new_join(), isinstance(node.op, ast.Or)

        def path() -> Any:
            for part in node.values[:-1]:
                holds = self.truth(value := evaluate(part))
                if value.type[0].cls is bool and isinstance(value, Single):
                    value = constant(is_or)
                self.when(holds if is_or else self.negation(holds), partial(_same, value), join)
            return evaluate(node.values[-1])

        self.run(path, join)
        return self.arrive(join)

    def _IfExp(self, node: ast.IfExp) -> Value:
        then, otherwise = partial(self.evaluate, node.body), partial(self.evaluate, node.orelse)
        return self.choose(self.test(node.test), then, otherwise)

    def _Compare(self, node: ast.Compare) -> Value:
        def from_place(left: Value, place: int) -> Value:
            operator, part = node.ops[place], node.comparators[place]
            is_last = place == len(node.ops) - 1
            is_search = is_last and isinstance(operator, ast.In | ast.NotIn)
            if is_search and isinstance(part, ast.Set) and _is_plain_search(left, part):
                part = ast.Tuple(part.elts)
            if is_search and isinstance(part, ast.Attribute) and part.attr == "__dict__":
                holder = self.evaluate(part.value)
                self._at(node)
                has = self.truth(self.split([holder, left], self.is_in_dict_of))
                return self.boolean(has if isinstance(operator, ast.In) else self.negation(has))
            right = self.sequence(part) if is_search else self.evaluate(part)
            self._at(node)
            result = self.compare(operator, left, right)
            if is_last:
                return result
            return self.choose(
                self.truth(result), lambda: from_place(right, place + 1), lambda: result
            )

        return from_place(self.evaluate(node.left), 0)

    def _Call(self, node: ast.Call) -> Value:
        if not isinstance(node.func, ast.Attribute):
            return self._call_with(self.evaluate(node.func), node)
        holder, name = self.evaluate(node.func.value), node.func.attr
        self._at(node)
        # Each class has its own method, so a union is split before the two can be merged.
        return self.split(
            [holder], lambda one: self._call_with(self.get_attribute(one, name), node)
        )

    def _call_with(self, callee: Value, node: ast.Call) -> Value:
        self._at(node)
        depth = self.list_depth(callee)
        if depth == 1 and len(node.args) > 1:  # `max` would return one of them
            depth = 0
        if callee.is_(typing.cast) and len(node.args) == 2 and not _has_star(node.args):
            return self.evaluate(node.args[1])
        args: list[Value] = []
        for part in node.args:
            if isinstance(part, ast.Starred):
                args += self.spread(self.sequence(part.value))
            else:
                args.append(self.sequence(part, depth))
        keywords: dict[str, Value] = {}
        for keyword in node.keywords:
            if keyword.arg:
                given = {keyword.arg: self.sequence(keyword.value, depth if depth > 1 else 0)}
            else:
                given = self.spread_keywords(self.evaluate(keyword.value))
            self.need(not given.keys() & keywords.keys(), "an argument is given twice")
            keywords |= given
        self._at(node)
        return self.call(callee, args, keywords)

    def _Lambda(self, node: ast.Lambda) -> Value:
        return self.closure(node)

    def _Tuple(self, node: ast.Tuple) -> Value:
        self._require_short(node.elts)
        items: list[Value] = []
        for part in node.elts:
            is_starred = isinstance(part, ast.Starred)
            items += self.spread(self.evaluate(part.value)) if is_starred else [self.evaluate(part)]  # type: ignore[attr-defined]
        return fixed(tuple, items)

    def _List(self, node: ast.List | ast.Set) -> Value:
        self._require_short(node.elts)
        if not _has_star(node.elts):
            return containers.new_list(self, [self.evaluate(part) for part in node.elts])
        made = containers.new_container(self, list)
        for part in node.elts:
            if isinstance(part, ast.Starred):
                self.call_method(made, "extend", self.evaluate(part.value))
            else:
                self.call_method(made, "append", self.evaluate(part))
        return made

    def _Set(self, node: ast.Set) -> Value:
        if _has_star(node.elts):
            self.unsupported("* in a set")
        self._require_short(node.elts)
        items = fixed(tuple, map(self.evaluate, node.elts))
        if len(node.elts) > 2 and all(map(_is_literal, node.elts)):
            # CPython builds it from a frozenset among the code's constants, and the order shows.
            function: Any = self.frame.function.atom
            code = function.value.__code__ if self.frame.function.is_constant else function.key[2]
            frozen = self.read_outside(code, FrozenConstant(frozenset(items.constant)))
            return self.apply(set, items if frozen.is_(None) else frozen)
        return self.apply(set, items)

    def _Dict(self, node: ast.Dict) -> Value:
        self._require_short(node.keys)
        parts = list(zip(node.keys, node.values, strict=True))
        if all(node.keys):
            return self.new_dict(
                [(self.evaluate(key), self.evaluate(one)) for key, one in parts if key]
            )
        made = containers.new_container(self, dict)
        for key, value in parts:
            if key:
                self.call_method(made, "__setitem__", self.evaluate(key), self.evaluate(value))
            else:
                self.call_method(made, "update", self.evaluate(value))
        return made

    def _GeneratorExp(self, node: Comprehension) -> Value:
        outer = self.frame
        names = {
            name.id
            for part in node.generators
            for name in ast.walk(part.target)
            if isinstance(name, ast.Name)
        }
        scope = outer.module, outer.is_library, outer.function, outer.free_names
        frame = Frame(0, outer.definition, frozenset(names), *scope, parent=outer, line=node.lineno)
        first = self.sequence(node.generators[0].iter)
        return self.new_generator(frame, {}, partial(self._produce, node, 0, first))

    def _produce(self, node: Comprehension, level: int, iterable: Value) -> None:
        part = node.generators[level]

        def onward(tests: Sequence[ast.expr]) -> None:
            if tests:
                self.choose(self.test(tests[0]), lambda: onward(tests[1:]), lambda: None)
            elif level + 1 < len(node.generators):
                self._produce(node, level + 1, self.sequence(node.generators[level + 1].iter))
            elif isinstance(node, ast.DictComp):
                self._yield(fixed(tuple, [self.evaluate(node.key), self.evaluate(node.value)]))
            else:
                self._yield(self.evaluate(node.elt))

        def body(item: Value) -> None:
            self.bind(part.target, item)
            onward(part.ifs)

        self.each(iterable, body, self.variables_of(self.frame.locals | assigned_names(node)))

    def _ListComp(self, node: ast.ListComp) -> Value:
        return self.apply(list, self._GeneratorExp(node))

    def _SetComp(self, node: ast.SetComp) -> Value:
        return self.apply(set, self._GeneratorExp(node))

    def _DictComp(self, node: ast.DictComp) -> Value:
        return self.apply(dict, self._GeneratorExp(node))

    def _Yield(self, node: ast.Yield) -> Value:
        self._yield(self.evaluate(node.value) if node.value else NOTHING)
        return NOTHING

    def _YieldFrom(self, node: ast.YieldFrom) -> Value:
        self.each(self.evaluate(node.value), self._yield)
        return NOTHING

    def _yield(self, item: Value) -> None:
        assert self.frame.consumer
        self.frame.consumer(item)

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        text: Value = constant("")
        for part in node.values:
            text = self.binary("add", text, self.evaluate(part))
        return text

    def _FormattedValue(self, node: ast.FormattedValue) -> Value:
        value = self.evaluate(node.value)
        if node.conversion >= 0:
            value = self.apply({"s": str, "r": repr, "a": ascii}[chr(node.conversion)], value)
        return self.apply(format, value, self.evaluate(node.format_spec or ast.Constant("")))


def _same(value: Value) -> Value:
    return value


def _has_star(parts: Sequence[ast.expr]) -> bool:
    return any(isinstance(part, ast.Starred) for part in parts)


def _is_plain_search(item: Value, members: ast.Set) -> bool:
    """Whether a tuple would give the same answer, with no set to build."""
    is_hashable = all(isinstance(atom, Scalar | Text) for atom in item.type)
    return is_hashable and len(members.elts) <= 16 and all(map(_is_literal, members.elts))


def _is_literal(node: ast.expr) -> bool:
    kinds = (
        ast.Constant | ast.Tuple | ast.UnaryOp | ast.BinOp | ast.operator | ast.unaryop | ast.Load
    )
    return all(isinstance(part, kinds) for part in ast.walk(node))
