"""Turns the first argument of `puffer.make` into one creator for each env."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from puffer.emulation.group import Creator
from puffer.errors import checked_int, suggestion
from puffer.machine import require_memory
from puffer.ocean import catalog

# The start of an id, and the package that registers it on import.
_REGISTRARS = {
    "ALE/": "ale_py",
    "MiniGrid-": "minigrid",
    "BabyAI-": "minigrid",
    "MiniWorld-": "miniworld",
    "dm_control/": "shimmy",
}
_LEAST_ENV_BYTES = 2048  # what we keep for a Python env, before the env itself
_ALSO_TRIED = ("ale_py", "gymnasium_robotics", "highway_env")  # their ids share no prefix


@dataclass(frozen=True)
class FromSpec:
    """Makes a Gymnasium env from its spec, so that a worker needs no entry in its registry."""

    spec: EnvSpec

    def __call__(self, **kwargs: Any) -> gymnasium.Env:
        return gymnasium.make(self.spec, **kwargs)


def resolve(
    env: Any, num_envs: int | None, env_args: Any = None, env_kwargs: Any = None
) -> tuple[str, list[Creator]]:
    """The envs' name, and a creator for each with its arguments bound."""
    is_list = isinstance(env, list | tuple)
    if is_list and not env:
        raise ValueError("the list of creators is empty")
    default = len(env) if is_list else 1
    count = default if num_envs is None else checked_int("num_envs", num_envs)
    require_memory(count * _LEAST_ENV_BYTES, f"num_envs={count:,}")
    if is_list and count != len(env):
        raise ValueError(f"num_envs is {count}, but there are {len(env)} creators")
    creators = [_creator(one) for one in (env if is_list else [env])]
    if env_args is not None and not isinstance(env_args, list | tuple):
        raise TypeError(f"env_args must be a list or tuple, not {env_args!r}")
    if env_args and any(isinstance(creator, FromSpec) for creator in creators):
        raise TypeError("a Gymnasium id takes env_kwargs, but no env_args")
    args_by_env = is_list and env_args and all(isinstance(one, list | tuple) for one in env_args)
    kwargs_by_env = isinstance(env_kwargs, list | tuple)
    if kwargs_by_env and not is_list:
        creators *= count
    all_args = _one_each("env_args", env_args or (), bool(args_by_env), len(creators))
    all_kwargs = _one_each("env_kwargs", env_kwargs or {}, kwargs_by_env, len(creators))
    bound = list(map(_bind, creators, all_args, all_kwargs))
    return _name(env[0] if is_list else env), bound * (count // len(bound))


def _one_each(name: str, value: Any, by_env: bool, count: int) -> Sequence[Any]:
    if by_env and len(value) != count:
        raise ValueError(f"{name} has {len(value)} entries, but there are {count} envs")
    return value if by_env else [value] * count


def _bind(creator: Creator, args: Sequence[Any], kwargs: Any) -> Creator:
    if not isinstance(kwargs, Mapping):
        raise TypeError(f"env_kwargs must be a dict, or a list of one for each env, not {kwargs!r}")
    return partial(creator, *args, **kwargs) if args or kwargs else creator


def _name(env: Any) -> str:
    while isinstance(env, partial):
        env = env.func
    if isinstance(env, EnvSpec):
        return env.id
    return env if isinstance(env, str) else getattr(env, "__name__", type(env).__name__)


def _creator(env: Any) -> Creator:
    if isinstance(env, str):
        return _from_module(env) if ":" in env else FromSpec(_find_spec(env))
    if isinstance(env, EnvSpec):
        return FromSpec(env)
    if not isinstance(env, type) and hasattr(env, "step") and hasattr(env, "reset"):
        raise TypeError(
            f"make needs a creator, not an env instance ({type(env).__name__}), because it builds "
            "each env itself; pass the class, or a function that returns a new env"
        )
    if not callable(env):
        raise TypeError(f"an env is given by a name, a callable or a list of them, not {env!r}")
    return env


def import_user_module(module_name: str, what: str) -> ModuleType:
    """A module that the user named for `what`. It may be in the current folder."""
    if not {"", os.getcwd()} & set(sys.path):
        sys.path.append(os.getcwd())  # a console script, unlike `python -m`, leaves it out
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        reason = _instead_of_file(module_name) or error
        raise ValueError(f"cannot import the module of {what}: {reason}") from None


def _instead_of_file(name: str) -> str | None:
    if not name.endswith(".py"):
        return None
    module = os.path.relpath(name).removesuffix(".py").replace(os.sep, ".").lstrip(".")
    return f"name a module rather than its file, as in {module}:NAME"


def _from_module(name: str) -> Creator:
    module_name, _, member = name.partition(":")
    if not module_name or module_name.startswith("."):
        raise ValueError(f"unknown env {name!r}; the form is module:callable or module:Id")
    module = import_user_module(module_name, f"env {name!r}")
    if spec := _registered(member):
        return FromSpec(spec)
    try:
        return _creator(reduce(getattr, member.split("."), module))
    except AttributeError:
        known = [key for key, value in vars(module).items() if callable(value)]
        hint = _hint(member, known)
        raise ValueError(f"{module_name} has no callable or id {member!r}; {hint}") from None


def _registered(name: str) -> EnvSpec | None:
    try:
        namespace, stem, version = parse_env_id(name)
    except gymnasium.error.Error:
        return None
    if version is None and name not in gymnasium.registry:
        name = get_env_id(namespace, stem, find_highest_version(namespace, stem))
    spec = gymnasium.registry.get(name)
    if spec and isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        # A worker has another __main__, so the class itself must travel.
        entry_point: Any = load_env_creator(spec.entry_point)
        return replace(spec, entry_point=entry_point)
    return spec


def _find_spec(name: str) -> EnvSpec:
    owners = [package for start, package in _REGISTRARS.items() if name.startswith(start)]
    for package in owners or _ALSO_TRIED:
        if _registered(name) is None and importlib.util.find_spec(package):
            importlib.import_module(package)
    if spec := _registered(name):
        return spec
    if catalog.locate(name):
        raise ValueError(f"{name} is an Ocean env: give its name once, not in a list, and num_envs")
    if owners and owners[0] not in sys.modules:
        raise ValueError(f"env {name!r} needs the package {owners[0]}, which is not installed")
    hint = _instead_of_file(name) or _hint(name, catalog.names())
    raise ValueError(f"unknown env {name!r}; {hint}")


def _hint(name: str, known: list[str]) -> str:
    """The nearest of `known` and Gymnasium's ids, which are too many to list."""
    hint = suggestion(name, [*known, *gymnasium.registry])
    if hint.endswith("?"):
        return hint
    return f"give {', '.join([*known[:40], 'a Gymnasium id'])} or module:callable"
