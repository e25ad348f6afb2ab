"""Operators, comparisons and truth, by Python's rules of dispatch."""

import ast
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from puffer.compiler.front import arithmetic
from puffer.compiler.front.calls import Calls
from puffer.compiler.front.flow import Condition
from puffer.compiler.front.values import Single, Value, constant
from puffer.compiler.model.kinds import Kind
from puffer.compiler.model.types import Array, Known, Ref, Scalar

NAMES: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_SAFE_FOR_INTS = {"add", "sub", *_MIRRORED}  # these cannot fail, and so need no `fold`


class Operators(Calls):
    def binary(self, name: str, left: Value, right: Value, in_place: bool = False) -> Value:
        return self.split([left, right], lambda *pair: self._binary(name, *pair, in_place))  # type: ignore[call-arg]

    def unary(self, name: str, value: Value) -> Value:
        def on(one: Single) -> Value:
            if not self.has_own(one, f"__{name}__"):
                if folded := self.fold(getattr(operator, name), [one], {}):
                    return folded
                if isinstance(one.atom, Scalar):
                    return arithmetic.unary(self, name, one)
            return self.call_method(one, f"__{name}__")

        return self.split([value], on)

    def compare(self, operator: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(operator, ast.Is | ast.IsNot):
            holds = self.is_same(left, right)
        elif isinstance(operator, ast.In | ast.NotIn):
            holds = self.truth(self.split([right], lambda one: self._contains(one, left)))
        else:
            return self.binary(NAMES[type(operator)], left, right)
        is_negated = isinstance(operator, ast.IsNot | ast.NotIn)
        return self.boolean(self.negation(holds) if is_negated else holds)

    def negation(self, condition: Condition) -> Condition:
        if isinstance(condition, bool):
            return not condition
        return self.pure("int64_t", "!{0}", condition)

    def truth(self, value: Value) -> Condition:
        if isinstance(value, Single) and value.atom.cls is bool:
            return value.code if value.atom.value is None else value.atom.value
        result: Any = self.split([value], self._truth)
        return bool(result.constant) if result.is_constant else str(result.code)

    def is_same(self, left: Value, right: Value) -> Condition:
        for one, other in ((left, right), (right, left)):
            if isinstance(one, Single) and isinstance(one.atom, Known):
                return self.has_atom(other, one.atom)
        return self.truth(self.split([left, right], self._is_same))

    def _is_same(self, left: Single, right: Single) -> Value:
        if left.atom.key != right.atom.key or isinstance(left.atom, Known):
            return constant(left.atom.key == right.atom.key)
        if isinstance(left.atom, Ref | Array) and left.atom.kind is not Kind.TUPLE:
            self.graph.mark(left.atom.node, "is_compared")
            self.graph.mark(right.atom.node, "is_compared")
        elif left.atom.cls not in (bool, np.bool_):
            self.unsupported(f"`is` between two values of type {left.atom!r}; use ==")
        elif left.is_constant and right.is_constant:
            return constant(bool(left.constant == right.constant))
        return self.number(bool, "{0} == {1}", self.payload(left), self.payload(right))

    def _truth(self, value: Single) -> Value:
        atom = value.atom
        if atom.cls is bool:
            return value
        if value.is_constant and not self._has_any_own([value], ["__bool__", "__len__"]):
            return self.fold(bool, [value], {}) or constant(True)
        if isinstance(atom, Scalar):
            return arithmetic.convert(self, value, bool)
        if method := self.special(value, "__bool__") or self.special(value, "__len__"):
            return self.boolean(self.truth(self.call(method, [value])))
        return constant(True)

    def _contains(self, container: Single, item: Value) -> Value:
        if not self.has_own(container, "__contains__") and (
            folded := self.fold(operator.contains, [container, item], {})
        ):
            return folded
        if self.special(container, "__contains__") and not isinstance(container.atom, Known):
            return self.call_method(container, "__contains__", item)
        return self.call(self.class_attribute(tuple, "__contains__"), [container, item])

    def _has_any_own(self, values: Sequence[Single], methods: Sequence[str]) -> bool:
        return any(
            self.has_own(value, method)
            for value in values
            if not isinstance(value.atom, Scalar)
            for method in methods
        )

    def _binary(self, name: str, left: Single, right: Single, in_place: bool) -> Value:
        is_constant = left.is_constant and right.is_constant
        if is_constant and left.atom.cls is int is right.atom.cls and name in _SAFE_FOR_INTS:
            return constant(getattr(operator, name)(left.constant, right.constant))
        mirrored = f"__{_MIRRORED[name]}__" if name in _MIRRORED else f"__r{name}__"
        methods = [f"__{name}__", mirrored, "__eq__" if name == "ne" else f"__i{name}__"]
        if not self._has_any_own([left, right], methods):
            if is_constant and not arithmetic.is_cheap(name, left.constant, right.constant):
                if isinstance(left.constant, int) and isinstance(right.constant, int):
                    self.unsupported("an int that does not fit 64 bits")
            elif (is_constant or name not in _MIRRORED) and (
                folded := self.fold(getattr(operator, f"__{name}__"), [left, right], {})
            ):
                return folded
            left, right = _as_number(left), _as_number(right)
            if isinstance(left.atom, Scalar) and isinstance(right.atom, Scalar):
                return arithmetic.binary(self, name, left, right)
        tries = [(left, f"__{name}__", right), (right, mirrored, left)]
        if left.atom.cls in right.atom.cls.__mro__[1:] and self.has_own(right, mirrored):
            self.unsupported("an operator between a class and its subclass")
        if in_place:
            tries.insert(0, (left, f"__i{name}__", right))
        return self._dispatch(name, tries, left, right)

    def _dispatch(
        self, name: str, tries: list[tuple[Single, str, Single]], left: Single, right: Single
    ) -> Value:
        if not tries:
            if name in ("eq", "ne") and left.atom.kind is not Kind.RECORD:
                return self.compare(ast.Is() if name == "eq" else ast.IsNot(), left, right)
            self.fail(f"{left.atom!r} and {right.atom!r} have no such operator")
        (holder, method, other), *later = tries
        found = self.special(holder, method)
        if isinstance(holder.atom, Scalar | Known) and not self.has_own(holder, method):
            found = self._stand_in(holder, method, other)
        is_negated = found is None and method == "__ne__" and self.has_own(holder, "__eq__")
        if found is None and not is_negated:
            return self._dispatch(name, later, left, right)
        result = self.call(found or self.member(holder, "__eq__"), [holder, other])
        if is_negated:
            result = self.split([result], self._opposite)
        return self.unless(result, NotImplemented, lambda: self._dispatch(name, later, left, right))

    def _stand_in(self, holder: Single, method: str, other: Single) -> Value | None:
        """The method of a number or a known object, for an operand that is not a number."""
        if holder.atom.kind is Kind.STR_ENUM:
            return self.class_attribute(str, method) if method in vars(str) else None
        is_sequence = Kind.TUPLE <= other.atom.kind <= Kind.DEQUE
        if issubclass(holder.atom.cls, np.generic) and is_sequence and "mul" not in method:
            self.unsupported(f"an operator between a NumPy number and a {other.atom!r}")
        if holder.atom.kind is Kind.KNOWN and holder.atom.cls is int:
            self.unsupported("an int that does not fit 64 bits")
        if holder.atom.kind is Kind.KNOWN and issubclass(holder.atom.cls, np.dtype):
            self.unsupported("this use of a dtype")
        return None

    def _opposite(self, result: Single) -> Value:
        return (
            result
            if result.is_(NotImplemented)
            else self.boolean(self.negation(self.truth(result)))
        )


def _as_number(value: Single) -> Single:
    return constant(int(value.constant)) if value.atom.kind is Kind.INT_ENUM else value
