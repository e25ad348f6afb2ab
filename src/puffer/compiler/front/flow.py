"""Control flow: emits the IR, and merges the variables where paths meet."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

from puffer.compiler.back.ir import Code, Op, Role
from puffer.compiler.front.values import UNBOUND, Value, depth_of, virtuals_in
from puffer.compiler.model.graph import Graph
from puffer.compiler.model.program import Site
from puffer.compiler.model.types import Type, general

MOST_NESTING = 8  # of tuples in tuples

Variable = tuple[int, str]  # a frame's context, and a name
State = dict[Variable, "Value | Phi"]
Condition = bool | str  # known while compiling, or a C variable
RESULT = (-1, "result")


class Dead(Exception):
    """The path that was being compiled ends here: it has jumped away, or trapped."""


class Unmergeable(Exception):
    pass


@dataclass
class Memory:
    """What one pass over the program keeps for the next. A context is a chain of calls."""

    graph: Graph
    contexts: dict[tuple[int, Hashable], int] = field(default_factory=dict)
    loops: dict[int, dict[Variable, Type | None]] = field(default_factory=dict)  # None: unmergeable
    kept: dict[int, Any] = field(default_factory=dict)  # the node of what a context makes
    signatures: dict[int, Any] = field(default_factory=dict)  # of the calls that recurse
    definitions: dict[Any, Any] = field(default_factory=dict)  # by code object or syntax node


@dataclass(eq=False)
class Edge:
    state: State
    moves: Code


@dataclass(eq=False)
class Join:
    """A label, and the jumps to it."""

    label: str
    edges: list[Edge] = field(default_factory=list)


@dataclass(eq=False)
class Phi:
    """A variable that depends on the edge taken. It gets a value only if it is read."""

    variable: Variable
    edges: list[Edge]
    head: Code | None = None  # the start of its loop
    least: Type | None = ()  # what earlier turns of that loop have shown it to hold
    is_open: bool = False  # the edges back to the start are still to come
    value: Value | None = None
    inbox: Value | None = None  # what the edges set


class Flow:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.graph = memory, memory.graph
        self.code: Code = []
        self.variables: dict[str, str] = {}
        self.state: State = {}
        self.context = 0
        self._counts: dict[Hashable, int] = {}
        self._numbers = itertools.count()
        self._jumped: list[Join] = []

    def site(self, reason: str, is_unsupported: bool) -> Site:
        raise NotImplementedError

    def variable(self, type: Type) -> Value:
        raise NotImplementedError

    def assign(self, target: Value, source: Value) -> None:
        raise NotImplementedError

    def declare(self, c_type: str) -> str:
        name = f"v{next(self._numbers)}"
        self.variables[name] = c_type
        return name

    def pure(self, c_type: str, template: str, *args: str) -> str:
        target = self.declare(c_type)
        self.code.append(Op(Role.PURE, template, args, target))
        return target

    def effect(self, template: str, *args: str, target: str | None = None) -> None:
        self.code.append(Op(Role.EFFECT, template, args, target))

    def need(self, condition: Condition, reason: str, is_unsupported: bool = False) -> None:
        """Leave the step to Python unless `condition` holds."""
        if condition is not True:
            args = (condition,) if condition else ()
            self.code.append(Op(Role.TRAP, "", args, None, self.site(reason, is_unsupported)))
            if not condition:
                raise Dead

    def fail(self, reason: str) -> NoReturn:
        """Python raises an error here."""
        self.need(False, reason)
        raise Dead

    def unsupported(self, reason: str) -> NoReturn:
        self.need(False, reason, is_unsupported=True)
        raise Dead

    def refuse(self, reason: str) -> NoReturn:
        self.code.append(Op(Role.REFUSAL, site=self.site(reason, True)))
        raise Dead

    def fresh_context(self, key: Hashable) -> int:
        """A context under the present one, which is the same in every pass."""
        count = self._counts[key] = self._counts.get(key, -1) + 1
        contexts = self.memory.contexts
        return contexts.setdefault((self.context, (key, count)), len(contexts) + 1)

    @contextlib.contextmanager
    def within(self, context: int) -> Iterator[None]:
        outer = self.context, self._counts
        self.context, self._counts = context, {}
        try:
            yield
        finally:
            self.context, self._counts = outer

    def new_join(self) -> Join:
        return Join(f"l{next(self._numbers)}")

    def jump(self, join: Join, result: Value | None = None) -> NoReturn:
        edge = Edge(self.state if result is None else {**self.state, RESULT: result}, [])
        join.edges.append(edge)
        self._jumped.append(join)
        self.code += [edge.moves, Op(Role.JUMP, join.label)]
        raise Dead

    def run(self, path: Callable[[], Value | None], join: Join) -> None:
        """Compile a path that ends at `join`, if it gets that far."""
        try:  # noqa: SIM105
            self.jump(join, path())
        except Dead:
            pass

    def arrive(self, join: Join) -> Value:
        """Go on from a join, with the result that the jumps to it gave."""
        if not join.edges:
            raise Dead
        self.code.append(Op(Role.LABEL, join.label))
        first, *others = (edge.state for edge in join.edges)
        self.state = dict(first)
        for name in {name for other in others for name, _ in first.items() ^ other.items()}:
            self.state[name] = Phi(name, join.edges)
        return self.resolve(self.state.pop(RESULT, UNBOUND))

    def when(self, condition: Condition, path: Callable[[], Value | None], join: Join) -> None:
        """If `condition` holds, take a path to `join`. Otherwise go on."""
        if condition is True:
            self.jump(join, path())
        if condition:
            state, past = dict(self.state), self.new_join().label
            self.code.append(Op(Role.JUMP, past, (condition,)))
            self.run(path, join)
            self.state = state
            self.code.append(Op(Role.LABEL, past))

    def choose(
        self,
        condition: Condition,
        then: Callable[[], Value | None],
        otherwise: Callable[[], Value | None],
    ) -> Value:
        if isinstance(condition, bool):
            return (then if condition else otherwise)() or UNBOUND
        join = self.new_join()
        self.when(condition, then, join)
        self.run(otherwise, join)
        return self.arrive(join)

    def loop(
        self, key: Hashable, body: Callable[[], None], assigned: Iterable[Variable]
    ) -> NoReturn:
        """Repeat `body` until it jumps out. It is compiled again until its types hold still."""
        context = self.fresh_context(key)
        changing = self.memory.loops.setdefault(context, dict.fromkeys(assigned, ()))
        entry, start, jumps = self.state, len(self.code), len(self._jumped)
        while True:
            again, edges, head = self.new_join(), [Edge(entry, [])], Code()
            self.code += [edges[0].moves, Op(Role.LABEL, again.label), head]
            phis = {name: Phi(name, edges, head, least, True) for name, least in changing.items()}
            self.state = {**entry, **phis}
            first = dict(self.state)
            with self.within(context):
                self.run(body, again)
            if self._close_loop(again, first, phis, changing):
                edges += again.edges
                for phi in phis.values():
                    phi.is_open = False
                raise Dead
            del self.code[start:]
            while len(self._jumped) > jumps:
                self._jumped.pop().edges.pop()

    def resolve(self, held: Value | Phi) -> Value:
        try:
            return self._resolve(held)
        except Unmergeable as error:
            self.unsupported(f"{error} that depends on the path taken")

    def _close_loop(
        self,
        again: Join,
        first: State,
        phis: dict[Variable, Phi],
        changing: dict[Variable, Type | None],
    ) -> bool:
        """Set the phis on the edges back to the start. False if they cannot hold what comes."""
        missed = {name for edge in again.edges for name, _ in edge.state.items() ^ first.items()}
        missed -= changing.keys()
        changing.update(dict.fromkeys(missed, ()))
        is_stable, left = not missed, dict(phis)
        while name := min((name for name, phi in left.items() if phi.inbox), default=None):
            inbox = left.pop(name).inbox
            assert inbox
            try:
                values = [self._resolve(edge.state.get(name, UNBOUND)) for edge in again.edges]
                type = self._merged(values, inbox.type)
            except Unmergeable:
                type = None
            if type is inbox.type:
                self._set_on(again.edges, name, inbox)
            else:
                changing[name], is_stable = type and general(type), False
        return is_stable

    def _resolve(self, held: Value | Phi) -> Value:
        if isinstance(held, Value):
            return held
        if held.value is None:
            leaves = self._leaves(held)
            if len(leaves) == 1 and not held.is_open:
                held.value = leaves[0]
                return held.value
            if held.least is None:
                raise Unmergeable("a function, generator or deeply nested tuple")
            type = self._merged(leaves, held.least if held.is_open else ())
            held.inbox = held.value = self.variable(general(type) if held.is_open else type)
            if held.head is not None:  # one phi may be set from another, so each has two places
                held.value = self.variable(held.inbox.type)
                self._assign_in(held.head, held.value, held.inbox)
            self._set_on(held.edges, held.variable, held.inbox)
        return held.value

    def _leaves(self, start: Phi) -> list[Value]:
        leaves: dict[Value, None] = {}
        phis = [start]
        for phi in phis:
            for edge in phi.edges:
                held = edge.state.get(phi.variable, UNBOUND)
                if isinstance(held, Value) or held.value or (held.is_open and held is not start):
                    leaves[self._resolve(held)] = None
                elif held not in phis:
                    phis.append(held)
        return list(leaves)

    def _merged(self, values: list[Value], type: Type) -> Type:
        for value in values:
            for virtual in virtuals_in(value.type):
                raise Unmergeable(virtual.description)
            type = self.graph.join(type, value.type)
        if depth_of(type) > MOST_NESTING:
            raise Unmergeable(f"a tuple nested more than {MOST_NESTING} deep")
        return type

    def _set_on(self, edges: list[Edge], name: Variable, target: Value) -> None:
        for edge in edges:
            self._assign_in(edge.moves, target, self._resolve(edge.state.get(name, UNBOUND)))

    def _assign_in(self, code: Code, target: Value, source: Value) -> None:
        outer, self.code = self.code, code
        self.assign(target, source)
        self.code = outer
