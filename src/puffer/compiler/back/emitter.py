"""Writes the IR as C. No name or string from the env's code appears in it."""

import hashlib
from collections.abc import Sequence

from puffer.compiler.back.ir import Function, Op, Role
from puffer.compiler.model.program import FIRST_SITE, Link, Site


def emit(
    functions: Sequence[Function], links: Sequence[Link], headers: Sequence[str]
) -> tuple[str, list[Site]]:
    """The source, and the sites that it numbers."""
    sites: dict[Site, int] = {}
    lines = [f'#include "{header}"' for header in headers]
    # A process loads a library once, so programs with other links must not have the same source.
    names = [(function and function.__name__, arguments) for function, arguments in links]
    digest = hashlib.sha256(ascii(names).encode()).hexdigest()[:24]
    lines += ["", f"PC_EXPORT void *pc_links[{len(links) + 1}]; // {digest}"]
    for function in functions:
        lines += [
            "",
            f"PC_EXPORT void pc_entry_{function.name}(pc_thread *restrict t, void *root) {{",
        ]
        for name in _targets(function.ops):
            lines.append(f"    {function.variables[name]} {name};")
        for op in function.ops:
            if op.role is Role.BUFFER:
                lines.append(f"    _Alignas(8) char {op.target}_data[{op.fixed_bytes}];")
        for op in function.ops:
            site = sites.setdefault(op.site, FIRST_SITE + len(sites)) if op.site else 0
            lines.append(_statement(op, site, function))
        lines.append("}")
    return "\n".join(lines) + "\n", list(sites)


def _targets(ops: Sequence[Op]) -> list[str]:
    return list(dict.fromkeys(op.target for op in ops if op.target))


def _statement(op: Op, site: int, function: Function) -> str:
    match op.role:
        case Role.LABEL:
            return f"{op.template}:;"
        case Role.JUMP:
            return f"    {f'if (!{op.args[0]}) ' if op.args else ''}goto {op.template};"
        case Role.TRAP | Role.REFUSAL:
            return f"    {f'if (!{op.args[0]}) ' if op.args else ''}pc_trap(t, {site});"
        case Role.BUFFER:
            return f"    {op.target} = (int64_t){op.target}_data;"
        case Role.SAVE | Role.RESTORE:
            first, last = (function.ops.index(Op(Role.LABEL, label)) for label in op.args)
            names = _targets(function.ops[first:last])
            if op.role is Role.SAVE:
                return "    " + "".join(f"PC_PUSH(t, {name}); " for name in names)
            return "    " + "".join(f"PC_POP(t, {name}); " for name in reversed(names))
    expression = op.template.format(*op.args, site=site)
    return f"    {op.target} = {expression};" if op.target else f"    {expression};"
