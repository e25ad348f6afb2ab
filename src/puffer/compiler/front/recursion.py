"""A function that calls itself becomes a loop with a stack of its own, in the same C function."""

from collections.abc import Callable
from dataclasses import dataclass, field

from puffer.compiler.back.ir import Code, Op, Role
from puffer.compiler.front.flow import MOST_NESTING, Dead, State
from puffer.compiler.front.frames import Frame, Frames
from puffer.compiler.front.values import Value, depth_of, virtuals_in
from puffer.compiler.model.types import Slot, general

Arguments = dict[str, Value]
# Wrappers and nested spaces call one method on objects of several types, which is not recursion.
MOST_INLINED = 24


@dataclass
class Signature:
    """It lasts from pass to pass."""

    parameters: dict[str, Slot] = field(default_factory=dict)
    result: Slot = field(default_factory=Slot)


@dataclass
class Routine:
    signature: Signature
    first: str
    last: str
    caller: str  # a C variable: which call to go back to
    outer: State
    inboxes: Arguments
    result: Value | None
    returns: list[str] = field(default_factory=list)


def inline(
    cx: Frames, frame: Frame, arguments: Arguments, start: Callable[[Arguments], Value]
) -> Value:
    same = [one for one in cx.frame.callers() if one.definition is frame.definition and one.entry]
    if len(same) > MOST_INLINED:
        cx.unsupported(f"a recursion that is more than {MOST_INLINED} types deep")
    frame.entry = _identity(arguments), frame.function.type
    for earlier in () if frame.is_library else same:
        if _is_same_call(earlier, frame):
            if earlier.recursion:
                return _call_again(cx, earlier.recursion, arguments)
            if earlier.id not in cx.memory.signatures:
                cx.memory.signatures[earlier.id] = Signature()
                cx.graph.changes += 1
            raise Dead
    if frame.id not in cx.memory.signatures:
        return cx.inside(frame, lambda: start(arguments))
    return _first_call(cx, frame, arguments, start)


def _identity(arguments: Arguments) -> list[object]:
    """The nodes of the first argument, which is `self` in a method."""
    first = next(iter(arguments.values()), None)
    return [atom.node for atom in first.type if hasattr(atom, "node")] if first else []


def _is_same_call(earlier: Frame, frame: Frame) -> bool:
    (own, function), (theirs, other) = frame.entry, earlier.entry
    is_same_function = [getattr(atom, "node", atom.key) for atom in function] == [
        getattr(atom, "node", atom.key) for atom in other
    ]
    is_method = "self" in frame.locals
    return is_same_function and (not is_method or [node.find() for node in theirs] == own)


def _first_call(
    cx: Frames, frame: Frame, arguments: Arguments, start: Callable[[Arguments], Value]
) -> Value:
    signature: Signature = cx.memory.signatures[frame.id]
    _admit(cx, signature, arguments)
    inboxes = {name: cx.variable(slot.type) for name, slot in signature.parameters.items()}
    result = cx.variable(signature.result.type) if signature.result.type else None
    first, last = cx.new_join().label, cx.new_join().label
    caller = cx.pure("int64_t", "0")
    routine = frame.recursion = Routine(
        signature, first, last, caller, dict(cx.state), inboxes, result
    )
    for name, value in arguments.items():
        cx.assign(inboxes[name], value)
    cx.code.append(Op(Role.LABEL, first))
    back_to = cx.pure("int64_t", "{0}", caller)
    parameters = {name: _copy(cx, inbox) for name, inbox in inboxes.items()}
    try:
        value = cx.inside(frame, lambda: start(parameters))
        _require_unchanged(cx, routine)
        _widen(cx, signature.result, value)
    except Dead:
        cx.code.append(Op(Role.LABEL, last))
        raise
    if result is None or result.type != signature.result.type:
        raise Dead  # the next pass has the wider type
    cx.code.append(Op(Role.LABEL, last))
    cx.assign(result, value)
    for number, label in enumerate(routine.returns, 1):
        if label in _labels_in(cx.code):
            cx.code.append(
                Op(Role.JUMP, label, (cx.pure("int64_t", f"{{0}} != {number}", back_to),))
            )
    return result


def _call_again(cx: Frames, routine: Routine, arguments: Arguments) -> Value:
    for unfinished in cx.unfinished:  # the code that runs next was compiled without them in mind
        cx.finish(*unfinished)
    _admit(cx, routine.signature, arguments)
    _require_unchanged(cx, routine)
    slots = routine.signature.parameters
    if any(inbox.type != slots[name].type for name, inbox in routine.inboxes.items()):
        raise Dead  # the next pass has the wider types
    routine.returns.append(label := cx.new_join().label)
    span = routine.first, routine.last
    cx.effect("pc_descend(t)")
    cx.code.append(Op(Role.SAVE, args=span))
    for name, value in arguments.items():
        cx.assign(routine.inboxes[name], value)
    cx.effect(str(len(routine.returns)), target=routine.caller)
    cx.code += [Op(Role.JUMP, routine.first), Op(Role.LABEL, label)]
    if routine.result is None:
        raise Dead
    cx.code.append(Op(Role.RESTORE, args=span))
    cx.effect("t->depth--")
    return _copy(cx, routine.result)


def _labels_in(code: Code) -> set[str]:
    """A loop that was compiled again has dropped the calls of its first try."""
    return {op.template for op in code if isinstance(op, Op) and op.role is Role.LABEL}


def _admit(cx: Frames, signature: Signature, arguments: Arguments) -> None:
    for name, value in arguments.items():
        _widen(cx, signature.parameters.setdefault(name, Slot()), value)


def _widen(cx: Frames, slot: Slot, value: Value) -> None:
    for virtual in virtuals_in(value.type):
        cx.unsupported(f"{virtual.description} in a recursive call")
    if depth_of(value.type) > MOST_NESTING:
        cx.unsupported(f"a tuple nested more than {MOST_NESTING} deep")
    cx.graph.widen(slot, general(value.type))


def _require_unchanged(cx: Frames, routine: Routine) -> None:
    if any(cx.state.get(name) is not held for name, held in routine.outer.items()):
        cx.unsupported("a recursive function that sets a nonlocal variable")


def _copy(cx: Frames, value: Value) -> Value:
    cx.assign(copy := cx.variable(value.type), value)
    return copy
