"""Finds the syntax tree of a live function, and makes sure that it is that function's."""

import ast
import dis
import functools
import linecache
import sys
import types
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

FunctionNode = ast.FunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class NoSource(Exception):
    pass


@dataclass(eq=False)
class Source:
    name: str
    lines: list[str]

    def text(self, line: int) -> str:
        return self.lines[line - 1].strip() if 0 < line <= len(self.lines) else ""


@dataclass(eq=False)
class Definition:
    node: FunctionNode
    source: Source

    @functools.cached_property
    def locals(self) -> frozenset[str]:
        arguments = self.node.args
        named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        names = {one.arg for one in [*named, arguments.vararg, arguments.kwarg] if one}
        declared = {
            name
            for node in own_nodes(self.node)
            if isinstance(node, ast.Global | ast.Nonlocal)
            for name in node.names
        }
        return frozenset((names | assigned_names(self.node)) - declared)

    @functools.cached_property
    def is_generator(self) -> bool:
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(self.node))


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """What is under a node, leaving out inner functions' bodies and comprehensions' targets."""
    for node in ast.iter_child_nodes(scope):
        if not (isinstance(scope, ast.comprehension) and node is scope.target):
            yield node
            if not isinstance(node, FunctionNode | ast.ClassDef):
                yield from own_nodes(node)


@functools.lru_cache(4096)
def assigned_names(scope: ast.AST) -> frozenset[str]:
    names: set[str | None] = set()
    for node in own_nodes(scope):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.MatchAs | ast.MatchStar):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return frozenset(name for name in names if name)


def definition_of(code: types.CodeType, module: dict[str, Any], is_trusted: bool) -> Definition:
    if not is_trusted:
        linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, module))
    if not text and code.co_filename == "<string>" and "-c" in sys.orig_argv:
        text = sys.orig_argv[sys.orig_argv.index("-c") + 1]
    if not text:
        raise NoSource(f"the source of {code.co_qualname} is not available; put it in a file")
    try:
        source, functions = _parsed(code.co_filename, text)
        found = [
            node
            for node in functions.get((code.co_firstlineno, code.co_name), ())
            if _spans(node, code)
        ]
        if found and (is_trusted or _is_compiled_from(code, text)):
            return Definition(found[-1], source)
    except (SyntaxError, ValueError):
        pass
    raise NoSource(f"the source of {code.co_qualname} has changed since Python loaded it")


@functools.lru_cache(256)
def _parsed(name: str, text: str) -> tuple[Source, dict[tuple[int, str], list[FunctionNode]]]:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    functions: dict[tuple[int, str], list[FunctionNode]] = {}
    pending: list[tuple[ast.AST, str]] = [(tree, "")]
    for node, owner in pending:
        if isinstance(node, ast.FunctionDef):
            first = min(one.lineno for one in [node, *node.decorator_list])  # type: ignore[attr-defined]
            functions.setdefault((first, node.name), []).append(node)
        elif isinstance(node, ast.Lambda):
            functions.setdefault((node.lineno, "<lambda>"), []).append(node)
        elif isinstance(node, ast.ClassDef):
            owner = node.name.lstrip("_")
        if owner and (part := _NAME_PARTS.get(type(node))):
            own = getattr(node, part)
            if own.startswith("__") and not own.endswith("__"):
                setattr(node, part, f"_{owner}{own}")
        pending += [(child, owner) for child in ast.iter_child_nodes(node)]
    return Source(name, text.split("\n")), functions


_NAME_PARTS: dict[type, str] = {ast.Attribute: "attr", ast.Name: "id", ast.arg: "arg"}


def _spans(node: FunctionNode, code: types.CodeType) -> bool:
    """Tells apart lambdas that start on one line."""
    if isinstance(node, ast.FunctionDef):
        return True
    body: Any = node.body
    places = [
        one.positions
        for one in dis.get_instructions(code)
        if one.positions and one.positions.end_col_offset and one.opname != "RETURN_VALUE"
    ]
    return all(
        (body.lineno, body.col_offset) <= (place.lineno, place.col_offset)
        and (place.end_lineno, place.end_col_offset) <= (body.end_lineno, body.end_col_offset)
        for place in places
    )


def _is_compiled_from(code: types.CodeType, text: str) -> bool:
    if any(name.startswith("@py") for name in code.co_names):  # pytest has rewritten its asserts
        return True
    twins = _code_objects(text).get((code.co_firstlineno, code.co_name), ())
    return any(_essence(code) == _essence(twin) for twin in twins)


@functools.lru_cache(256)
def _code_objects(text: str) -> dict[tuple[int, str], list[types.CodeType]]:
    with warnings.catch_warnings(action="ignore"):
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as in a notebook
        pending = [compile(text, "", "exec", flags, dont_inherit=True)]
    found: dict[tuple[int, str], list[types.CodeType]] = {}
    for code in pending:
        found.setdefault((code.co_firstlineno, code.co_name), []).append(code)
        pending += [one for one in code.co_consts if isinstance(one, types.CodeType)]
    return found


def _essence(code: types.CodeType) -> list[Any]:
    """The instructions, less what differs when a notebook compiles a cell piece by piece."""
    essence: list[Any] = []
    for one in dis.get_instructions(code):
        if isinstance(one.argval, types.CodeType):
            essence.append(_essence(one.argval))
        elif one.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP"):
            argument = (
                sorted(map(repr, one.argval)) if type(one.argval) is frozenset else repr(one.argval)
            )
            is_jump = one.opcode in dis.hasjrel
            line = one.positions and one.positions.lineno
            essence.append((one.opname.replace("METHOD", "ATTR"), is_jump or argument, line))
    return essence
