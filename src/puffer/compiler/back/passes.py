"""Passes over the IR. They make the C short; the C compiler makes it fast."""

import collections

from puffer.compiler.back.ir import DATA_OF_ARRAY, Op, Role

MOST_STACK_BYTES = 512


def optimized(ops: list[Op]) -> list[Op]:
    return without_idle_jumps(with_arrays_on_the_stack(without_dead_values(ops)))


def with_arrays_on_the_stack(ops: list[Op]) -> list[Op]:
    """A small array that is only read and written, and never passed on, needs no header.

    The C compiler can then keep its elements in registers.
    """
    if any(op.role is Role.SAVE for op in ops):
        return ops
    sizes = {
        op.target: op.fixed_bytes for op in ops if 0 < (op.fixed_bytes or 0) <= MOST_STACK_BYTES
    }
    for op in ops:
        is_logging = op.template.startswith("pc_will_write")
        for name in op.args[1:] if is_logging or op.template == DATA_OF_ARRAY else op.args:
            sizes.pop(name, None)
    return [
        Op(Role.BUFFER, target=op.target, fixed_bytes=sizes[op.args[0]])
        if op.template == DATA_OF_ARRAY and op.args[0] in sizes
        else op
        for op in ops
        if op.target not in sizes
        and not (op.template.startswith("pc_will_write") and op.args[0] in sizes)
    ]


def without_dead_values(ops: list[Op]) -> list[Op]:
    """Drop the pure operations on which no other kind depends."""
    sources: dict[str | None, list[str]] = collections.defaultdict(list)
    pending: list[str] = []
    for op in ops:
        if op.role is Role.PURE:
            sources[op.target].extend(op.args)
        else:
            pending += op.args
    live: set[str | None] = set()
    while pending:
        if (name := pending.pop()) not in live:
            live.add(name)
            pending += sources.get(name, ())
    return [op for op in ops if op.role is not Role.PURE or op.target in live]


def without_idle_jumps(ops: list[Op]) -> list[Op]:
    """Drop the jumps to the next operation, and the labels that nothing names."""
    kept: list[Op] = []
    ahead: set[str] = set()  # the labels that come next
    for op in reversed(ops):
        if op.role is Role.LABEL:
            ahead.add(op.template)
        elif op.role is Role.JUMP and op.template in ahead:
            continue
        else:
            ahead = set()
        kept.append(op)
    named = {op.template for op in kept if op.role is Role.JUMP}
    named |= {label for op in kept if op.role is Role.SAVE for label in op.args}
    return [op for op in reversed(kept) if op.role is not Role.LABEL or op.template in named]
