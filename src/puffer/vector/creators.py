"""Turns the first argument of `puffer.make` into a source, and a recipe into creators."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import Any

import gymnasium
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from puffer.core.recipe import CREATOR, EnvRecipe, EnvSource
from puffer.emulation.group import Creator
from puffer.emulation.puffer_env import PufferEnv
from puffer.emulation.wrappers import GymnasiumPufferEnv, PettingZooPufferEnv
from puffer.errors import InvalidType, InvalidValue, checked_int, suggestion
from puffer.ocean import catalog
from puffer.util.machine import require_memory
from puffer.util.modules import import_user_module, instead_of_file

# The start of an id, and the package that registers it on import.
_REGISTRARS = {
    "ALE/": "ale_py",
    "MiniGrid-": "minigrid",
    "BabyAI-": "minigrid",
    "MiniWorld-": "miniworld",
    "dm_control/": "shimmy",
    "rware-": "rware",
    "Foraging-": "lbforaging",
}
_LEAST_ENV_BYTES = 2048  # what we keep for a Python env, before the env itself
_ALSO_TRIED = ("ale_py", "gymnasium_robotics", "highway_env")  # their ids share no prefix


@dataclass(frozen=True)
class FromSpec:
    """Makes a Gymnasium env from its spec, so that a worker needs no entry in its registry."""

    spec: EnvSpec

    def __call__(self, **kwargs: Any) -> gymnasium.Env:
        return gymnasium.make(self.spec, **kwargs)


def locate(env: Any) -> EnvSource:
    """Find and load whatever `puffer.make` takes as its first argument."""
    if catalog.locate(env):
        from puffer.ocean.definition import Definition

        definition = Definition.load(env)
        return EnvSource(definition.name, definition)
    is_list = isinstance(env, list | tuple)
    if is_list and not env:
        raise InvalidValue("the list of creators is empty")
    creators = tuple(map(_creator, env if is_list else [env]))
    name, unrecorded = _name(env[0] if is_list else env), []
    if not isinstance(env, str):
        is_known = name in gymnasium.registry or ":" in name
        unrecorded.append("any arguments that it had" if is_known else CREATOR)
    return EnvSource(name, None, creators, is_list, tuple(unrecorded))


def makes_puffer_env(source: EnvSource) -> bool:
    """Whether the env writes its own rows, as far as that shows without building one."""
    creator: Any = source.creators[0]
    while isinstance(creator, partial):
        creator = creator.func
    is_own = isinstance(creator, type) and issubclass(creator, PufferEnv)
    return is_own and not issubclass(creator, GymnasiumPufferEnv | PettingZooPufferEnv)


def bound_creators(recipe: EnvRecipe, num_envs: int | None) -> list[Creator]:
    """A creator for each Python env, with its arguments bound."""
    creators, is_list = list(recipe.source.creators), recipe.source.is_list
    args, kwargs = recipe.args, recipe.kwargs
    count = len(creators) if num_envs is None else checked_int("num_envs", num_envs)
    require_memory(count * _LEAST_ENV_BYTES, f"num_envs={count:,}")
    if is_list and count != len(creators):
        raise InvalidValue(f"num_envs is {count}, but there are {len(creators)} creators")
    if args and any(isinstance(creator, FromSpec) for creator in creators):
        raise InvalidType("a Gymnasium id takes env_kwargs, but no env_args")
    args_by_env = is_list and bool(args) and all(isinstance(one, list | tuple) for one in args)
    kwargs_by_env = isinstance(kwargs, list | tuple)
    if kwargs_by_env and not is_list:
        creators *= count
    all_args = _one_each("env_args", args, args_by_env, len(creators))
    all_kwargs = _one_each("env_kwargs", kwargs, kwargs_by_env, len(creators))
    bound = list(map(_bind, creators, all_args, all_kwargs))
    return bound * (count // len(bound))


def _one_each(name: str, value: Any, by_env: bool, count: int) -> Sequence[Any]:
    if by_env and len(value) != count:
        raise InvalidValue(f"{name} has {len(value)} entries, but there are {count} envs")
    return value if by_env else [value] * count


def _bind(creator: Creator, args: Sequence[Any], kwargs: Any) -> Creator:
    if not isinstance(kwargs, Mapping):
        raise InvalidType(
            f"env_kwargs must be a dict, or a list of one for each env, not {kwargs!r}"
        )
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
        raise InvalidType(
            f"make needs a creator, not an env instance ({type(env).__name__}), because it builds "
            "each env itself; pass the class, or a function that returns a new env"
        )
    if not callable(env):
        raise InvalidType(f"an env is given by a name, a callable or a list of them, not {env!r}")
    return env


def _from_module(name: str) -> Creator:
    module_name, _, member = name.partition(":")
    if not module_name or module_name.startswith("."):
        raise InvalidValue(f"unknown env {name!r}; the form is module:callable or module:Id")
    module = import_user_module(module_name, f"env {name!r}")
    if spec := _registered(member):
        return FromSpec(spec)
    try:
        return _creator(reduce(getattr, member.split("."), module))
    except AttributeError:
        known = [key for key, value in vars(module).items() if callable(value)]
        hint = _hint(member, known)
        raise InvalidValue(f"{module_name} has no callable or id {member!r}; {hint}") from None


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
    if _registered(name) is None:
        _load_plugins(name.partition("/")[0] if "/" in name else "__root__")
    if spec := _registered(name):
        return spec
    if catalog.locate(name):
        raise InvalidValue(
            f"{name} is an Ocean env: give its name once, not in a list, and num_envs"
        )
    if owners and owners[0] not in sys.modules:
        raise InvalidValue(f"env {name!r} needs the package {owners[0]}, which is not installed")
    hint = instead_of_file(name) or _hint(name, catalog.names())
    raise InvalidValue(f"unknown env {name!r}; {hint}")


@cache
def _load_plugins(namespace: str) -> None:
    """Register the ids that installed packages declare, which Gymnasium did before version 1.

    An entry point is named after its namespace, and is a module or a function that registers.
    """
    from importlib.metadata import entry_points

    for plugin in entry_points(group="gymnasium.envs", name=namespace):
        with (
            nullcontext()
            if namespace == "__root__"
            else gymnasium.envs.registration.namespace(namespace)
        ):
            if callable(register := plugin.load()):
                register()


def _hint(name: str, known: list[str]) -> str:
    """The nearest of `known` and Gymnasium's ids, which are too many to list."""
    hint = suggestion(name, [*known, *gymnasium.registry])
    if hint.endswith("?"):
        return hint
    return f"give {', '.join([*known[:40], 'a Gymnasium id'])} or module:callable"
