"""Reads one entry of a YAML file, as plain data."""

import contextlib
from collections.abc import Iterator
from typing import Any

import yaml

from puffer.errors import InvalidValue

_MOST_CHARACTERS = 1 << 20  # of the whole file, once each alias is written out
_MOST_VALUE_CHARACTERS = 2048
_MOST_DEPTH = 32


class YamlEntries:
    """A file's top-level mapping. An entry is built only when it is asked for."""

    def __init__(self, text: str) -> None:
        with _as_refusals():
            root = yaml.compose(text, yaml.SafeLoader)
        if not isinstance(root, yaml.MappingNode):
            raise InvalidValue("a YAML config has an entry for each env id, as in the SB3 Zoo")
        _measure(root, 0, {})
        self._pairs = [pair for pair in root.value if isinstance(pair[0], yaml.ScalarNode)]
        self.names: list[str] = [key.value for key, _ in self._pairs]

    def entry(self, name: str) -> Any:
        pairs = [pair for pair in self._pairs if pair[0].value == name]
        _refuse_repeats(pairs)
        with _as_refusals():
            return yaml.SafeLoader("").construct_document(pairs[0][1])


@contextlib.contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        reason = ", ".join(filter(None, [error.context, error.problem]))
        raise InvalidValue(f"{line}it is not plain, valid YAML: {reason}") from None
    except RecursionError:
        raise _too_deep() from None
    # PyYAML lets the others out for a value that does not fit its tag, such as `!!float ten`.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidValue(f"it is not plain, valid YAML: {reason}") from None


def _measure(node: yaml.Node, depth: int, known: dict[tuple[int, int], int]) -> int:
    """The characters that `node` stands for. An alias is the node of its anchor, met again."""
    if isinstance(node, yaml.ScalarNode):
        if len(node.value) > _MOST_VALUE_CHARACTERS:
            raise InvalidValue(
                f"line {node.start_mark.line + 1}: a YAML value may have at most "
                f"{_MOST_VALUE_CHARACTERS} characters"
            )
        return len(node.value) + 1
    if depth == _MOST_DEPTH:  # as is reached by an entry that holds itself
        raise _too_deep()
    if (id(node), depth) not in known:
        size = 1 + sum(_measure(child, depth + 1, known) for child in _children(node))
        if size > _MOST_CHARACTERS:
            raise InvalidValue(
                f"its YAML aliases expand to more than {_MOST_CHARACTERS} characters"
            )
        known[id(node), depth] = size
    return known[id(node), depth]


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value


def _refuse_repeats(pairs: list[tuple[yaml.Node, yaml.Node]]) -> None:
    """PyYAML would keep the last."""
    seen = set()
    for key, value in pairs:
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            if key.value in seen:
                raise InvalidValue(f"line {key.start_mark.line + 1}: {key.value} is given twice")
            seen.add(key.value)
        if isinstance(value, yaml.MappingNode):
            _refuse_repeats(value.value)


def _too_deep() -> InvalidValue:
    return InvalidValue(f"its YAML values or aliases are nested more than {_MOST_DEPTH} deep")
