"""Finds out whether an env declares action masks, in its observation space or by a method."""

import inspect
import itertools
import math
import warnings
from collections.abc import Callable
from typing import Any

from gymnasium import Space, spaces

from puffer.core.optional_masks import KEY
from puffer.core.values import BadData, flat_mask
from puffer.emulation import access
from puffer.emulation.actions import AgentActions
from puffer.emulation.old_gym import gymnasium_space


def method_of(env: Any) -> Callable[..., Any] | None:
    """The outermost `action_masks` method, unless a wrapper outside it changes the actions."""
    layers = list(access.layers(env))
    for depth, layer in enumerate(layers):
        # Some wrappers pass on every attribute that they lack.
        is_own = layer is layers[-1] or access.own_attribute(layer, "action_masks")
        if is_own and callable(method := getattr(layer, "action_masks", None)):
            for outer, inner in itertools.pairwise(layers[: depth + 1]):
                if _changes_actions(outer, inner):
                    _warn_unused(f"{type(outer).__name__} changes the actions and has none itself")
                    return None
            return method
    return None


def _changes_actions(wrapper: Any, inner: Any) -> bool:
    if any(kind.__name__ == "ActionWrapper" for kind in type(wrapper).__mro__):  # Gym's too
        return True
    space = getattr(wrapper, "action_space", None)
    return isinstance(space, Space) and space != gymnasium_space(
        getattr(inner, "action_space", space)
    )


def _warn_unused(reason: str) -> None:
    warnings.warn(f"the env's action_masks method is not used, as {reason}", stacklevel=2)


def has_method(env: Any, has_agents: bool) -> bool:
    method = method_of(env)
    if method is None:
        return False
    if takes(method, 0) or (has_agents and takes(method, 1)):
        return True
    _warn_unused("it needs arguments")
    return False


class MethodGuard:
    """Gives up an env's `action_masks` method, with a warning, if its first call goes wrong."""

    def __init__(self, is_trusted: bool = False) -> None:
        self._is_usable = True if is_trusted else None

    @property
    def has_given_up(self) -> bool:
        return self._is_usable is False

    def ask(self, method: Callable[..., Any], check: Callable[[Any], None], *args: Any) -> Any:
        """What `method` gives, or None. `check` raises BadData for an answer that does not fit."""
        if self._is_usable is not None:
            return method(*args) if self._is_usable else None
        try:
            check(answer := method(*args))
        except Exception as error:
            self._is_usable = False
            what = f"returned {error}" if isinstance(error, BadData) else f"raised {error!r}"
            _warn_unused(f"its first call {what}")
            return None
        self._is_usable = True
        return answer


def require_fit(actions: AgentActions, mask: Any) -> None:
    count = sum(actions.choices)
    if mask is not None and count and (size := flat_mask(mask, actions.root.space).size) != count:
        raise BadData(f"a mask of {size} entries, for an action of {count} choices")


def takes(method: Callable[..., Any], count: int) -> bool:
    """Whether `method` can be called with `count` arguments."""
    try:
        inspect.signature(method).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # compiled code may show no signature
        return count == 0
    return True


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
