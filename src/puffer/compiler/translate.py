"""From live objects and entry functions to a `Program`."""

import ast
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from puffer.compiler.back.emitter import emit
from puffer.compiler.back.ir import Function, Role, flattened
from puffer.compiler.back.passes import optimized
from puffer.compiler.front.flow import Memory
from puffer.compiler.front.frames import Frame
from puffer.compiler.front.interpreter import Interpreter, TooLarge
from puffer.compiler.front.registry import is_library
from puffer.compiler.front.source import Definition, Source
from puffer.compiler.front.values import NOTHING, Single, constant
from puffer.compiler.library.names import add_imported_packages
from puffer.compiler.model.graph import Graph
from puffer.compiler.model.kinds import is_known
from puffer.compiler.model.program import Program, Site
from puffer.compiler.model.types import Atom, Known, atoms_in, reachable
from puffer.errors import CompileError

MOST_PASSES = 64
MOST_OPERATIONS = 120_000
_PYTHON_FRAMES = 50_000  # the interpreter takes dozens for each call that it inlines


class Translator:
    """Each entry is a function of the library's, with the constants that follow the root in its
    arguments. It remembers every sample, so each program fits all that the earlier ones did.
    """

    def __init__(self, entries: Mapping[str, Sequence[Any]]) -> None:
        self._entries = entries
        self._memory = Memory(Graph())
        self._latest: tuple[int, Program] | None = None

    def observe(self, roots: Iterable[Any], shared: Collection[int] = ()) -> None:
        self._memory.graph.observe(roots, shared)

    @property
    def changes(self) -> int:
        """It grows whenever a sample shows something new."""
        return self._memory.graph.changes

    def translate(self) -> Program:
        graph, limit = self._memory.graph, sys.getrecursionlimit()
        if self._latest and self._latest[0] == graph.changes:
            return self._latest[1]
        add_imported_packages()
        sys.setrecursionlimit(max(limit, _PYTHON_FRAMES))
        try:
            for _ in range(MOST_PASSES):
                before, interpreter = graph.changes, Interpreter(self._memory)
                functions = [self._function(interpreter, name) for name in self._entries]
                if graph.changes == before:
                    self._latest = before, self._program(interpreter, functions)
                    return self._latest[1]
            reason = f"its types still change after {MOST_PASSES} passes"
            raise TooLarge(interpreter.last_site._replace(reason=reason))
        except TooLarge as error:
            raise _refusal(error.args[0]) from None
        except RecursionError:
            reason = "its expressions or its data are nested too deeply"
            raise _refusal(interpreter.last_site._replace(reason=reason)) from None
        finally:
            sys.setrecursionlimit(limit)

    def _function(self, interpreter: Interpreter, name: str) -> Function:
        entry, *arguments = self._entries[name]
        nowhere = Definition(
            ast.Lambda(ast.arguments([], [], None, [], [], None, []), ast.Constant(None)),
            Source("", []),
        )
        interpreter.frame = Frame(0, nowhere, frozenset(), {}, True, NOTHING, ())
        interpreter.code, interpreter.state = [], {}
        interpreter.root = Single(self._memory.graph.root.type[0], "root")
        join = interpreter.new_join()
        with interpreter.within(interpreter.fresh_context(name)):
            values = [interpreter.root, *map(constant, arguments)]
            interpreter.run(lambda: interpreter.apply(entry, *values), join)
        if join.edges:
            interpreter.arrive(join)
        return Function(name, list(flattened(interpreter.code)), interpreter.variables)

    def _program(self, interpreter: Interpreter, functions: list[Function]) -> Program:
        functions = [one._replace(ops=optimized(one.ops)) for one in functions]
        ops = [op for function in functions for op in function.ops]
        if len(ops) > MOST_OPERATIONS:
            reason = f"with its calls inlined, the code has over {MOST_OPERATIONS:,} operations"
            raise TooLarge(interpreter.last_site._replace(reason=reason))
        source, sites = emit(functions, list(interpreter.links), sorted(interpreter.headers))
        root = self._memory.graph.root.type
        outside = [one for _, one in interpreter.outside.values()]
        types = [root, *(one.slot.type for one in outside)]
        for type in types + [slot.type for node in reachable(types) for slot in node.slots()]:
            for atom in atoms_in(type):
                interpreter.tags.of(atom)
        interpreter.tags.keep_only(_is_storable)
        return Program(
            source=source,
            entries=tuple(self._entries),
            root=root,
            outside=outside,
            tags=interpreter.tags,
            links=list(interpreter.links),
            sites=sites,
            refusals=list(
                dict.fromkeys(op.site for op in ops if op.role is Role.REFUSAL and op.site)
            ),
            notes=interpreter.notes,
        )


def _is_storable(atom: Atom) -> bool:
    if isinstance(atom, Known):
        return is_known(atom.value) and not is_library(atom.value)
    return not is_library(atom.cls)


def _refusal(site: Site) -> CompileError:
    return CompileError(str(site), [site])
