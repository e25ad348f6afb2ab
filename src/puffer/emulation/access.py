"""Reaches an env's attributes and pictures through its wrappers.

Each env gets its own copy of what it is given. Otherwise those in one process would share it, and
results would depend on the workers.
"""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from puffer.core.values import BadData, brief
from puffer.emulation._loop import snapshot
from puffer.errors import EnvError, suggestion

_ASK_FOR_PICTURES = (
    'its creator must build it with render_mode="rgb_array", or take that from env_kwargs'
)


class MissingAttribute(EnvError, AttributeError):
    """An env lacks the attribute that was asked for."""


def innermost(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the env."""
    core, seen = innermost(env), set()
    while env is not None and env is not core and id(env) not in seen:
        yield env
        seen.add(id(env))
        inner = own_attribute(env, "env")
        env = own_attribute(env, "aec_env") if inner is None else inner
    yield core


def own_attribute(layer: Any, name: str) -> Any:
    """None if the layer lacks it or only passes it on from the env inside.

    Asking for the layer's `__dict__` instead would slow every later look-up in it.
    """
    try:
        return object.__getattribute__(layer, name)
    except AttributeError:
        return None


def read(env: Any, name: str) -> Any:
    for layer in layers(env):
        try:
            return getattr(layer, name)
        except AttributeError:
            continue
    hint = suggestion(name, [key for key in dir(innermost(env)) if not key.startswith("_")])
    raise MissingAttribute(f"has no attribute {name!r}; {hint}")


def call(env: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call a method. As in Gymnasium, an attribute that is not callable is just returned."""
    member = read(env, name)
    if callable(member) or args or kwargs:
        member = member(*snapshot(args), **snapshot(kwargs))
    return detached(member)


def detached(value: Any) -> Any:
    """Arrays and containers as copies, since the env goes on changing its own."""
    return snapshot(value) if isinstance(value, np.ndarray | dict | list | tuple | set) else value


def write(env: Any, name: str, value: Any) -> None:
    """Set the attribute on the layer that holds it, and not on one that only passes it on."""
    for layer in layers(env):
        member = getattr(type(layer), name, None)
        if name in getattr(layer, "__dict__", {}) or (
            member is not None and not (isinstance(member, property) and member.fset is None)
        ):
            break
    setattr(layer, name, snapshot(value))


def _takes_mode(env: Any) -> bool:
    render = getattr(env, "render", None)
    return inspect.ismethod(render) and "mode" in inspect.signature(render).parameters


def render(env: Any) -> np.ndarray:
    core = innermost(env)
    modes = getattr(core, "metadata", {}).get("render_modes", ())
    # Gym's earlier API takes the mode on each call, and Gymnasium's wrappers do not pass it on.
    takes_mode = getattr(core, "render_mode", None) != "rgb_array" and _takes_mode(core)
    lacks_mode = getattr(core, "render_mode", "") is None and "rgb_array" in modes
    if lacks_mode:
        core.render_mode = "rgb_array"
    try:
        frame = core.render(mode="rgb_array") if takes_mode else env.render()
    except Exception as error:
        if lacks_mode:  # some envs set up their drawing only in the constructor
            error.add_note(f"The env was made with no render_mode; {_ASK_FOR_PICTURES}")
        raise
    finally:
        if lacks_mode:
            core.render_mode = None
    if not isinstance(frame, np.ndarray) or frame.ndim != 3 or not frame.size:
        raise BadData(f"{brief(frame)} from render, not a picture; {_ASK_FOR_PICTURES}")
    return frame.copy()
