"""Moves values between C variables, tagged cells and the heap, and splits unions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from puffer.compiler.back.ir import Op, Role
from puffer.compiler.front.flow import MOST_NESTING, Condition, Dead, Flow, Memory
from puffer.compiler.front.registry import is_library
from puffer.compiler.front.values import (
    NOTHING,
    TRUE,
    UNBOUND,
    Boxed,
    Single,
    Value,
    Virtual,
    c_type,
    constant,
    depth_of,
    fixed,
    literal,
)
from puffer.compiler.model.kinds import Key, Kind, is_known
from puffer.compiler.model.program import OUTSIDE, Link, Outside
from puffer.compiler.model.readers import Reader
from puffer.compiler.model.tags import Tags
from puffer.compiler.model.types import (
    Array,
    Atom,
    Fixed,
    Known,
    Node,
    Ref,
    Scalar,
    Text,
    Type,
    atoms_in,
    is_constant,
)


class Cells(Flow):
    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self.tags = Tags()
        self.links: dict[Link, int] = {}
        self.unfinished: list[tuple[int, Single]] = []  # objects in `__init__`, each with a context
        self.headers = {"compiled/library.h"}
        self.outside: dict[tuple[int, Reader], tuple[int, Outside]] = {}

    def link(self, function: Callable[..., int] | None, *arguments: Any) -> str:
        return f"pc_links[{self.links.setdefault(Link(function, arguments), len(self.links))}]"

    def number(self, cls: type, template: str, *args: str) -> Single:
        atom = Scalar(cls)
        return Single(atom, self.pure(c_type(atom), template, *args))

    def boolean(self, condition: Condition) -> Single:
        return (
            constant(condition) if isinstance(condition, bool) else Single(Scalar(bool), condition)
        )

    def payload(self, value: Single) -> str:
        """The value as C, without its tag."""
        atom = value.atom
        if isinstance(atom, Scalar) and atom.value is not None:
            return literal(atom.value)
        if value.code:
            return value.code
        if isinstance(atom, Text) or atom.kind is Kind.STR_ENUM:
            text = value.constant
            plain = str.__str__(text) if isinstance(text, str) else bytes(text)
            return self.link(None, plain)
        if isinstance(atom, Fixed):
            return self.new_cells([self.box(item) for item in self.items(value)])
        return literal(atom.value) if atom.kind is Kind.INT_ENUM else "0"

    def box(self, value: Value) -> str:
        if not isinstance(value, Single):
            return value.code
        atom = value.atom
        if isinstance(atom, Scalar | Known) and atom.kind is not Kind.STR_ENUM:
            form = "float" if atom.kind >= Kind.FLOAT else "int"
        else:
            form = "pointer"
        return self.pure(
            "pc_value", f"pc_of_{form}({self.tags.of(atom)}, {{0}})", self.payload(value)
        )

    def unbox(self, type: Type, template: str, *args: str) -> Value:
        """The value in a cell that is known to have this type."""
        if not type:
            self.fail("Python raises an error here")
        if len(type) > 1:
            return Boxed(type, self.pure("pc_value", template, *args))
        return self._member(type[0], template, *args)

    def new_cells(self, cells: Sequence[str]) -> str:
        listed = ", ".join(f"{{{i}}}" for i in range(len(cells)))
        return self.pure(
            "void *", f"pc_cells_of(t, {len(cells)}, (pc_value[]){{{{{listed}}}}})", *cells
        )

    def items(self, value: Single) -> tuple[Value, ...]:
        """Those of a tuple or record of fixed length."""
        if value.items is not None:
            return value.items
        return tuple(
            self.unbox(type, f"pc_at({{0}})[{i}]", value.code)
            for i, type in enumerate(value.atom.items)
        )

    def variable(self, type: Type) -> Value:
        if len(type) > 1:
            return Boxed(type, self.declare("pc_value"))
        atom = type[0]
        if isinstance(atom, Fixed):
            return Single(atom, items=tuple(map(self.variable, atom.items)))
        return Single(atom, "" if is_constant(type) else self.declare(c_type(atom)))

    def assign(self, target: Value, source: Value) -> None:
        if isinstance(target, Single):
            assert isinstance(source, Single)
            if target.items is not None:
                for pair in zip(target.items, self.items(source), strict=True):
                    self.assign(*pair)
            elif target.code:
                self.code.append(Op(Role.PURE, "{0}", (self.payload(source),), target.code))
        else:
            self.code.append(Op(Role.PURE, "{0}", (self.box(source),), target.code))

    def split(self, values: Sequence[Value], then: Callable[..., Value | None]) -> Value:
        """Compile `then` once for each choice of an atom for each of the values."""
        for union in values:
            if not isinstance(union, Single):
                break
        else:
            return then(*values) or NOTHING
        join = self.new_join()

        def case(atom: Atom) -> Value:
            member = self._member(atom, "{0}", union.code)
            with self.within(self.fresh_context(atom.key)):
                return self.split([member if one is union else one for one in values], then)

        for atom in union.type[:-1]:
            self.when(self.has_atom(union, atom), partial(case, atom), join)
        self.run(partial(case, union.type[-1]), join)
        return self.arrive(join)

    def split_text(self, text: Single, then: Callable[[Any], Value | None]) -> Value:
        """Compile `then` once for each of the strings that `text` may be."""
        if not isinstance(text.atom, Text) or text.atom.options is None:
            self.unsupported("a string that is not one of a few known ones")
        join = self.new_join()

        def case(option: Any) -> Value:
            with self.within(self.fresh_context(option)):
                return then(option) or NOTHING

        for option in text.atom.options[:-1]:
            is_it = self.pure("int64_t", "{0} == {1}", text.code, self.payload(constant(option)))
            self.when(is_it, partial(case, option), join)
        self.run(partial(case, text.atom.options[-1]), join)
        return self.arrive(join)

    def has_atom(self, value: Value, atom: Atom) -> Condition:
        own = next((one for one in value.type if one.key == atom.key), None)
        if own is None or isinstance(value, Single):
            return own is not None
        return self.pure("int64_t", f"{{0}}.tag == {self.tags.of(own)}", value.code)

    def unless(self, value: Value, absent: Any, otherwise: Callable[[], Value]) -> Value:
        """The value, or if it is the known object `absent`, what `otherwise` gives."""
        atom = Known(absent)
        rest = tuple(one for one in value.type if one.key != atom.key)
        if len(rest) == len(value.type):
            return value
        is_absent = self.has_atom(value, atom)
        return self.choose(is_absent, otherwise, lambda: self.unbox(rest, "{0}", value.code))

    def read(self, holder: Single, key: Any) -> Value:
        """A field of an object, or what a reader finds in a known one."""
        if isinstance(holder.atom, Known):
            return self.read_outside(holder.atom.value, key)
        slot = self.graph.field(holder.atom.node, key)
        for context, made in self.unfinished:
            if made.atom.node is holder.atom.node and self.state.get((context, key)) is not TRUE:
                self.graph.widen(slot, UNBOUND.type)
        slot = holder.atom.node.fields[key]
        if is_constant(slot.type):
            return self._member(slot.type[0], "")
        place = holder.atom.node.stored_fields().index(key)
        return self.unbox(slot.type, f"pc_at({{0}})[{place}]", holder.code)

    def read_outside(self, holder: Any, reader: Reader) -> Value:
        slot, key = self.graph.read_outside(holder, reader), (id(holder), reader)
        entry = len(self.outside), Outside(holder, reader, slot)
        return self.unbox(slot.type, f"t->outside[{self.outside.setdefault(key, entry)[0]}]")

    def write(self, holder: Single, name: str, value: Value) -> None:
        slot = self.graph.field(self.writable(holder), name)
        self.graph.write(holder.atom.node, slot, self.storable(value))
        for context, made in self.unfinished:
            if made.code == holder.code:
                self.state[context, name] = TRUE
        node = holder.atom.node
        if not is_constant(node.fields[name].type):
            place = node.stored_fields().index(name)
            self.effect(f"pc_store(t, {{0}}, {place}, {{1}})", holder.code, self.box(value))

    def writable(self, holder: Single) -> Node:
        node: Node = holder.atom.node
        if not node.is_private:
            self.refuse(OUTSIDE)
        self.graph.mark(node, "written")
        if node.key[0] is Kind.LIST and isinstance(node.layout, tuple):
            self.graph.allow_layout(node, len(node.layout))
        return node

    def storable(self, value: Value) -> Type:
        """The value's type, if the heap can hold it and Python can be given it."""
        for atom in atoms_in(value.type):
            if isinstance(atom, Known) and isinstance(atom.value, Virtual):
                self.unsupported(f"storing {atom.value.description}")
            is_foreign = isinstance(atom, Known) and (
                is_library(atom.value) or not is_known(atom.value)
            )
            if is_foreign or is_library(atom.cls):
                self.unsupported(f"storing a {atom.cls.__name__}")
        if depth_of(value.type) > MOST_NESTING:
            self.unsupported(f"a tuple nested more than {MOST_NESTING} deep")
        return value.type

    def new_node(self, key: Key) -> Node:
        """The node of the objects that are made at this point of the program."""
        context = self.fresh_context(key)
        if context not in self.memory.kept:
            self.memory.kept[context] = node = Node(key)
            node.is_made = node.is_private = True
        found: Node = self.memory.kept[context].find()
        return found

    def new_object(self, cls: type) -> Single:
        node = self.new_node((Kind.OBJECT, cls))
        size = len(node.stored_fields())
        return Single(Ref(node), self.pure("void *", f"pc_new_empty_cells(t, {size})"))

    def finish(self, context: int, made: Single) -> None:
        """Any code may see an object from here on, with the fields that it is sure to have."""
        names = [
            name for (own, name), held in self.state.items() if own == context and held is TRUE
        ]
        self.graph.made_with(made.atom.node, frozenset(names))

    def select(self, options: Sequence[Value], index: str) -> Value:
        """One of some values, by an index that is in range."""
        if not options:
            raise Dead
        join = self.new_join()
        for i, option in enumerate(options[:-1]):
            is_it = self.pure("int64_t", f"{{0}} == {i}", index)
            self.when(is_it, partial(lambda one: one, option), join)
        self.run(lambda: options[-1], join)
        return self.arrive(join)

    def _member(self, atom: Atom, template: str, *args: str) -> Single:
        if is_constant((atom,)):
            if isinstance(atom, Fixed):
                return fixed(atom.cls, [self._member(item[0], "") for item in atom.items])
            return Single(atom)
        part = (
            "p"
            if isinstance(atom, Text | Fixed | Ref | Array)
            else "d"
            if atom.kind >= Kind.FLOAT
            else "i"
        )
        return Single(atom, self.pure(c_type(atom), f"{template}.{part}", *args))
