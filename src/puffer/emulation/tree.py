"""Analyses an observation space into a tree whose leaves are arrays."""

import contextlib
import copy
import functools
import io
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces

from puffer.core.values import Path, dotted, encode_text, subscripts
from puffer.errors import InvalidType, InvalidValue, checked_int, suggestion

Kind = Literal["box", "discrete", "text", "dict", "tuple", "oneof"]

_TEXT_SAMPLES = 256
_TEXT_BLOCK = 64  # bytes; widths are rounded up, so that related envs get the same one
_OPEN_TEXT_BYTES = 512  # for a space that contains any string


def same_box(first: spaces.Box | None, second: spaces.Box | None) -> bool:
    """As `==`, which allows for rounding. That takes as long as making an env, so it comes last."""
    if first is second or first is None or second is None:
        return first is second
    ours, theirs = ((b.shape, b.dtype, b.low.tobytes(), b.high.tobytes()) for b in (first, second))
    return ours == theirs or first == second


@dataclass(frozen=True, eq=False)
class Node:
    """A part of an observation. A OneOf's children are its index, then each of its branches."""

    kind: Kind
    path: Path
    space: Space  # what the part holds, after `drop` and `encoders`
    box: spaces.Box | None = None  # how a leaf is stored
    children: tuple["Node", ...] = ()
    dropped: tuple[Any, ...] = ()  # keys or positions
    encode: Callable[[Any], Any] | None = None

    def __eq__(self, other: Any) -> bool:
        """Whether they are stored alike."""
        ours, theirs = ((n.kind, n.path, n.children, n.dropped) for n in (self, other))
        return ours == theirs and same_box(self.box, other.box)

    @property
    def label(self) -> str:
        return f"observation{subscripts(self.path)}"

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Analyser:
    """Builds the trees of one env's spaces, and notices rules that matched nothing."""

    def __init__(self, drop: tuple[Any, ...], encoders: Mapping[Any, Any]) -> None:
        self._drop = [_rule_name(key) for key in drop]
        self._encoders = {_rule_name(key): encoder for key, encoder in encoders.items()}
        self._seen: dict[str, None] = {}

    def analyse(self, space: Any, path: Path = ()) -> Node:
        if not isinstance(space, Space):
            raise InvalidType(
                f"the space of observation{subscripts(path)} must be a gymnasium.Space, "
                f"not {type(space).__module__}.{type(space).__qualname__}"
            )
        self._seen[dotted(path)] = None
        for rule in (dotted(path), *type(space).__mro__):
            if rule in self._encoders:
                return _encoded(space, path, self._encoders[rule])
        if isinstance(space, spaces.Dict | spaces.Tuple):
            return self._container(space, path)
        if isinstance(space, spaces.OneOf):
            index = _leaf(spaces.Discrete(len(space.spaces)), (*path, "index"))
            branches = [self.analyse(part, (*path, i)) for i, part in enumerate(space.spaces)]
            kept = spaces.OneOf([branch.space for branch in branches])
            return Node("oneof", path, kept, children=(index, *branches))
        return _leaf(space, path)

    def require_every_rule_used(self) -> None:
        known = [name for name in self._seen if name]
        for argument, rules in (("drop", self._drop), ("encoders", self._encoders)):
            for rule in rules:
                if isinstance(rule, str) and rule not in self._seen:
                    hint = suggestion(rule, known) if known else "it has no keys"
                    raise InvalidValue(f"{argument} names {rule!r}, not in the observation; {hint}")

    def _container(self, space: spaces.Dict | spaces.Tuple, path: Path) -> Node:
        parts: dict[Any, Space] = dict(
            space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        )
        dropped = tuple(key for key in parts if dotted((*path, key)) in self._drop)
        self._seen.update(dict.fromkeys(dotted((*path, key)) for key in dropped))
        nodes = {key: self.analyse(parts[key], (*path, key)) for key in parts if key not in dropped}
        children = tuple(nodes.values())
        if isinstance(space, spaces.Tuple):
            kept: Space = spaces.Tuple([child.space for child in children])
            return Node("tuple", path, kept, children=children, dropped=dropped)
        kept = spaces.Dict([(key, node.space) for key, node in nodes.items()])
        return Node("dict", path, kept, children=children, dropped=dropped)


def _rule_name(key: Any) -> str | type:
    if isinstance(key, type):
        return key
    return dotted(key if isinstance(key, tuple) else (key,))


def integer_box(space: Space) -> spaces.Box | None:
    """The Box that holds the same values as a Discrete, MultiDiscrete or MultiBinary space."""
    dtype: Any = space.dtype
    if isinstance(space, spaces.MultiBinary):
        return spaces.Box(0, 1, space.shape, dtype)
    if isinstance(space, spaces.Discrete):
        return _discrete_box(int(space.start), int(space.n), dtype)
    if isinstance(space, spaces.MultiDiscrete):
        return _range_box(space.start, space.nvec, dtype)
    return None


def _range_box(start: Any, count: Any, dtype: Any) -> spaces.Box:
    low, high = np.asarray(start, dtype), np.asarray(start + (count - 1), dtype)
    return spaces.Box(low, high, low.shape, dtype)


_discrete_box = functools.lru_cache(_range_box)  # every env of a batch asks for the same ones


def _leaf(space: Space, path: Path) -> Node:
    if isinstance(space, spaces.Box):
        return Node("box", path, space, space)
    if box := integer_box(space):
        return Node(
            "box" if isinstance(space, spaces.MultiBinary) else "discrete", path, space, box
        )
    if isinstance(space, spaces.Text):
        widest = max((len(encode_text(letter)) for letter in space.character_set), default=1)
        return _text(space, path, space.max_length * widest)
    samples = _samples(space)
    if not isinstance(next(samples, None), str):
        key = dotted(path)
        leave_out = f"leave it out with drop=[{key!r}], or " if path else ""
        raise InvalidValue(
            f"observation{subscripts(path)} is a {type(space).__name__}, which has no fixed size; "
            f"{leave_out}encode it with encoders={{{key!r}: (space, function)}}"
        )
    # The width comes from the space alone, so that every worker arrives at the same one.
    longest = max(len(encode_text(text)) for text in samples) + 8
    if _contains_any_text(space):
        longest = max(longest, _OPEN_TEXT_BYTES)
    return _text(space, path, math.ceil(longest / _TEXT_BLOCK) * _TEXT_BLOCK)


def _text(space: Space, path: Path, width: int) -> Node:
    return Node("text", path, space, spaces.Box(0, 255, (width,), np.uint8))


def _samples(space: Space) -> Iterator[Any]:
    """Values of `space`, the same in every process, drawn without moving its own generator."""
    private = copy.deepcopy(space)
    private.seed(0)
    try:
        for _ in range(_TEXT_SAMPLES):
            yield private.sample()
    except NotImplementedError:
        if space.dtype is not None and space.dtype.kind == "U":
            yield from ("", "")


def _contains_any_text(space: Space) -> bool:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # MiniGrid's missions print why not
            return bool(space.contains("an arbitrary sentence"))
    except NotImplementedError:
        return True


def _encoded(space: Space, path: Path, encoder: Any) -> Node:
    where = f"the encoder of observation{subscripts(path)}"
    if isinstance(encoder, int):
        return _text(space, path, checked_int(where, encoder))
    if callable(encoder):
        encoder = (_space_of_results(encoder, space, where), encoder)
    match encoder:
        case (Space() as target, function) if callable(function):
            return replace(Analyser((), {}).analyse(target, path), encode=function)
    raise InvalidType(
        f"{where} must be a function, a (space, function) pair or a string's size in bytes, "
        f"not {encoder!r}"
    )


def _space_of_results(function: Callable[[Any], Any], space: Space, where: str) -> spaces.Box:
    try:
        example = np.asarray(function(next(_samples(space))))
        if example.dtype.kind in "iu":
            limits = np.iinfo(example.dtype)
            return spaces.Box(limits.min, limits.max, example.shape, example.dtype.type)
        low, high = (0, 1) if example.dtype == bool else (-np.inf, np.inf)
        return spaces.Box(low, high, example.shape, example.dtype.type)
    except Exception as error:
        raise InvalidValue(
            f"{where} made no array from a sample of its space ({error!r}); "
            "give a (space, function) pair instead"
        ) from error
