"""Decides when a checkpoint's record of its env is enough to make the env again."""

import inspect
import re
import reprlib
from collections.abc import Collection, Mapping
from pathlib import PurePath
from typing import Any

from puffer.core.recipe import CREATOR
from puffer.errors import InvalidValue
from puffer.ocean import catalog
from puffer.runs.checkpoint import Checkpoint
from puffer.util.text import note, printable

_PLAIN_ID = re.compile(r"([\w-]+/)?[\w-]+(\.[\w.-]*-v\d+)?", re.ASCII)  # Ocean's or Gymnasium's


def trusted_name(saved: Checkpoint, remedy: str) -> str:
    """The env's name, unless making it would import, compile or open what a file names."""
    if CREATOR in saved.unrecorded:
        raise InvalidValue(
            f"the run's env was made by {saved.env!r}, and a checkpoint holds no code; {remedy}"
        )
    if doubt := reason_to_ask(saved.env, saved.config.env):
        raise InvalidValue(
            f"the checkpoint names {doubt}, and a checkpoint cannot make us run code; "
            f"if you trust it, {remedy}"
        )
    return saved.env


def reason_to_ask(name: str, parameters: Mapping[str, Any]) -> str | None:
    """What, if anything, must wait for the user to name the env."""
    if not _PLAIN_ID.fullmatch(name):
        return f"the env {name!r}"
    for key, value in parameters.items():
        if _may_name_a_file(value):
            return f"{value!r} as env.{printable(key)}"
    return None


def parameters_for(saved: Checkpoint, env: object) -> Mapping[str, Any]:
    """The run's parameters, unless they are not for `env`. Any that are left out get a note."""
    if _is_same(saved, env) if isinstance(env, str) else _takes(env, saved.config.env):
        return saved.config.env
    if changed := _beyond_defaults(saved):
        listed = ", ".join(f"{key}={reprlib.repr(saved.config.env[key])}" for key in changed)
        name = env if isinstance(env, str) else "the creator"
        note(f"{name} is not given the run's parameters for {saved.env}: {listed}")
    return {}


def make_arguments(saved: Checkpoint, env: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `make` that give `env` as the run had it, but for some `parameters`."""
    note_unrecorded(saved, [f"env.{key}" for key in parameters])
    arguments = {**saved.config.policy.make_arguments}
    arguments["env_kwargs"] = {**parameters_for(saved, env), **parameters}
    if not catalog.locate(env):
        arguments["max_agents"] = saved.config.vec.max_agents
        arguments["compile"] = saved.config.vec.make_arguments["compile"]
        if saved.config.vec.backend == "serial":  # the env may not bear being sent to workers
            arguments["backend"] = "serial"
    return arguments


def require_data(saved: Checkpoint, env: str, given_again: Collection[str]) -> None:
    """Without an optional array, a resumed Ocean run would overwrite itself on another task."""
    for name in saved.unrecorded if _is_same(saved, env) else ():
        if name.startswith("env.") and name not in given_again:
            raise InvalidValue(
                f"the run's {printable(name)} was too large for its checkpoint; to resume, give "
                "that array again, in env_kwargs or as a .npy file"
            )


def note_unrecorded(saved: Checkpoint, given_again: Collection[str] = ()) -> None:
    if missing := [one for one in saved.unrecorded if one not in (CREATOR, *given_again)]:
        note(f"the env is made without what the checkpoint could not hold: {', '.join(missing)}")


def _is_same(saved: Checkpoint, env: str) -> bool:
    """A header may have moved, and an id or a creator may come with or without its module."""
    if CREATOR in saved.unrecorded:
        return re.split("[:.]", env)[-1] == saved.env

    def plain(name: str) -> str:
        if name.endswith(".h"):
            return PurePath(name).name
        last = name.rpartition(":")[2]
        return catalog.find(name) or (last if re.search(r"-v\d+$", last) else name)

    return plain(env) == plain(saved.env)


def _takes(creator: Any, parameters: Mapping[str, Any]) -> bool:
    """False for a creator that has no place for them, as one that has them built in does not."""
    try:
        signature = inspect.signature(creator)
    except (TypeError, ValueError):  # a list of creators, a vector env or compiled code
        return True
    kinds = [one.kind for one in signature.parameters.values()]
    return (
        inspect.Parameter.VAR_KEYWORD in kinds or parameters.keys() <= signature.parameters.keys()
    )


def _beyond_defaults(saved: Checkpoint) -> list[str]:
    """An Ocean env's checkpoint holds every parameter, and not just those that were given."""
    defaults = {}
    if catalog.find(saved.env):
        from puffer.ocean.definition import Definition

        defaults = Definition.load(saved.env).values({})
    return [key for key, value in saved.config.env.items() if (key, value) not in defaults.items()]


def _may_name_a_file(value: Any) -> bool:
    if isinstance(value, dict):
        value = [*value.values()]
    if isinstance(value, list | tuple | set):
        return any(map(_may_name_a_file, value))
    return isinstance(value, bytes) or (
        isinstance(value, str) and any(m in value for m in "/\\:.<")
    )
