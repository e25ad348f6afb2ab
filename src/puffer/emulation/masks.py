"""Finds out where an env puts its action masks, before the batch is laid out."""

import gc
import math
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from gymnasium import Space, spaces

KEY = "action_mask"

_MOST_OBJECTS = 4000
_MOST_ITEMS = 256  # of one container
_UNRELATED = ("builtins", "abc", "typing", "numpy", "scipy", "torch", "gymnasium.spaces")


def is_in_observation(space: Space, num_choices: int) -> bool:
    if not isinstance(space, spaces.Dict) or KEY not in space.spaces:
        return False
    if num_choices and _size(space[KEY]) == num_choices:
        return True
    warnings.warn(
        f'observation["{KEY}"] is not used as a mask: it has {_size(space[KEY])} entries, and '
        f"the action has {num_choices} choices",
        stacklevel=2,
    )
    return False


def _size(space: Space) -> int:
    if isinstance(space, spaces.Dict):
        return sum(map(_size, space.values()))
    if isinstance(space, spaces.Tuple):
        return sum(map(_size, space.spaces))
    return math.prod(space.shape or ())


def may_be_in_info(env: Any) -> bool:
    """Whether the code or the data of `env` and its wrappers spells out the key.

    No space declares an info, so only a reset can tell for sure. That takes a spare env, since an
    extra reset would change a real one's episodes, and most envs can be spared the cost.
    """
    queue = deque([env])
    seen = {id(env): env}  # the values keep the ids from being reused
    while queue:
        for item in _references(queue.popleft()):
            if isinstance(item, str):
                if item == KEY:
                    return True
            elif id(item) not in seen and len(seen) < _MOST_OBJECTS:
                seen[id(item)] = item
                queue.append(item)
    return False


def _references(thing: Any) -> Iterator[Any]:
    if isinstance(thing, CodeType):
        yield from _first(thing.co_consts)
    elif isinstance(thing, MethodType):
        yield from (thing.__func__, thing.__self__)
    elif isinstance(thing, partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, property):
        yield thing.fget
    elif isinstance(thing, staticmethod | classmethod):
        yield thing.__func__
    elif isinstance(thing, dict):
        yield from _first(thing.keys())
        yield from _first(thing.values())
    elif isinstance(thing, list | tuple | frozenset):
        yield from _first(thing)
    elif isinstance(thing, FunctionType):
        if _is_related(thing):
            yield from (thing.__code__, thing.__defaults__)
            yield from map(thing.__globals__.get, thing.__code__.co_names)
            yield from map(_cell_contents, thing.__closure__ or ())
    elif isinstance(thing, type):
        if _is_related(thing):
            yield from thing.__mro__
            yield from _first(vars(thing).values())
    elif not isinstance(thing, ModuleType) and _is_related(type(thing)):
        # Its class and attributes. Asking for its __dict__ would slow every later look-up in it.
        yield from _first(gc.get_referents(thing))


def _first(items: Iterable[Any]) -> list[Any]:
    return [item for item in islice(items, _MOST_ITEMS) if not isinstance(item, int | float)]


def _is_related(definition: Any) -> bool:
    return not f"{definition.__module__}.".startswith(tuple(f"{name}." for name in _UNRELATED))


def _cell_contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # a variable that has no value yet
        return None
