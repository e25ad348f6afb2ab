"""What a checkpoint holds of how its env was made, and when that is enough to make it again."""

import contextlib
import math
import re
from collections.abc import Collection, Mapping
from pathlib import PurePath
from typing import Any

import gymnasium
import numpy as np

from puffer.base import VecEnv
from puffer.ocean import catalog
from puffer.ocean.common import OceanBase
from puffer.training.storage.checkpoint import Checkpoint
from puffer.training.support.text import note, printable

_PLAIN_ID = re.compile(r"([\w-]+/)?[\w-]+(\.[\w.-]*-v\d+)?", re.ASCII)  # Ocean's or Gymnasium's
_CREATOR = "its creator"
_SHAPING_ARGUMENTS = ("env_args", "env_kwargs", "encoders", "action_masks")  # of `make`


def recordable(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those of an env's parameters that a file can give back, with NumPy's scalars as Python's."""
    kept = {}
    for key, value in parameters.items():
        with contextlib.suppress(TypeError):
            kept[key] = float(value) if isinstance(value, float) else _literal(value)
    return kept


def unrecorded(
    env: Any, envs: VecEnv, parameters: Mapping[str, Any], make_args: Mapping[str, Any]
) -> tuple[str, ...]:
    """What went into making `envs` from `env` that their name and settings leave out."""
    if isinstance(envs, OceanBase):
        return ()
    missing = [f"env.{key}" for key in sorted(parameters.keys() - recordable(parameters).keys())]
    missing += [name for name in _SHAPING_ARGUMENTS if make_args.get(name) is not None]
    if not isinstance(env, str):
        has_name = envs.name in gymnasium.registry or ":" in envs.name
        missing.append("any arguments that it had" if has_name else _CREATOR)
    return tuple(missing)


def trusted_name(saved: Checkpoint, remedy: str) -> str:
    """The env's name, unless making it would import, compile or open what a file names."""
    if _CREATOR in saved.unrecorded:
        raise ValueError(
            f"the run's env was made by {saved.env!r}, and a checkpoint holds no code; {remedy}"
        )
    if doubt := reason_to_ask(saved.env, saved.config.env):
        raise ValueError(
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
    """The run's parameters, unless `env` names another env. Any that are left out get a note."""
    if not isinstance(env, str) or _is_same(saved, env):
        return saved.config.env
    if changed := _beyond_defaults(saved):
        listed = ", ".join(f"{key}={saved.config.env[key]!r}" for key in changed)
        note(f"{env} is not given the run's parameters for {saved.env}: {listed}")
    return {}


def note_unrecorded(saved: Checkpoint, given_again: Collection[str] = ()) -> None:
    if missing := [one for one in saved.unrecorded if one not in (_CREATOR, *given_again)]:
        note(f"the env is made without what the checkpoint could not hold: {', '.join(missing)}")


def _is_same(saved: Checkpoint, env: str) -> bool:
    """A header may have moved, and an id or a creator may come with or without its module."""
    if _CREATOR in saved.unrecorded:
        return re.split("[:.]", env)[-1] == saved.env

    def plain(name: str) -> str:
        if name.endswith(".h"):
            return PurePath(name).name
        last = name.rpartition(":")[2]
        return catalog.find(name) or (last if re.search(r"-v\d+$", last) else name)

    return plain(env) == plain(saved.env)


def _beyond_defaults(saved: Checkpoint) -> list[str]:
    """An Ocean env's checkpoint holds every parameter, and not just those that were given."""
    defaults = {}
    if catalog.find(saved.env):
        from puffer.ocean.definition import Definition

        defaults = Definition.load(saved.env).values({})
    return [key for key, value in saved.config.env.items() if (key, value) not in defaults.items()]


def _literal(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    kind = type(value)
    if kind in (list, tuple):
        return kind(map(_literal, value))
    if kind is dict and all(type(key) in (str, int) for key in value):
        return {key: _literal(one) for key, one in value.items()}
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    raise TypeError(f"{value!r} has no literal")


def _may_name_a_file(value: Any) -> bool:
    if isinstance(value, dict):
        value = [*value.values()]
    if isinstance(value, list | tuple | set):
        return any(map(_may_name_a_file, value))
    return isinstance(value, bytes) or (
        isinstance(value, str) and any(m in value for m in "/\\:.<")
    )
