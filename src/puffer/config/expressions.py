"""Reads keyword arguments that are written as a Python expression, without running it."""

import ast
from dataclasses import dataclass
from typing import Any

from puffer.errors import InvalidValue


@dataclass(frozen=True)
class Code:
    """A part that only running it would give a value, such as `nn.ReLU`."""

    text: str


def keywords(written: Any, label: str) -> dict[Any, Any]:
    """A mapping as it is, or the one that a text such as `dict(size=3)` stands for."""
    value = {} if written is None else written
    if isinstance(written, str):
        try:
            value = _value(ast.parse(written.strip(), mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            value = None
    if not isinstance(value, dict):
        raise InvalidValue(
            f"{label} must be a mapping or dict(key=value), as no code is run, not {written!r}"
        )
    return dict(value)


def has_code(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return any(map(has_code, value)) if isinstance(value, list | tuple) else isinstance(value, Code)


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Name("dict"), [], named) if all(one.arg for one in named):
            return {one.arg: _value(one.value) for one in named}
        case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
            names = [key.value for key in keys if isinstance(key, ast.Constant)]
            return dict(zip(names, map(_value, values), strict=True))
        case ast.List(items):
            return list(map(_value, items))
        case ast.Tuple(items):
            return tuple(map(_value, items))
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return Code(ast.unparse(node))
