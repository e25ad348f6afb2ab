"""Applies and writes files of settings, and finds an env's tuned ones."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from puffer.ocean import catalog
from puffer.training.settings import config_text, pufferlib
from puffer.training.settings.config import SECTIONS, Config
from puffer.training.settings.config_text import Fraction
from puffer.training.settings.values import Rule, canonical, guess
from puffer.training.support.text import note

# The ids of wrapped envs that have a file under tuned/. The first match counts.
_FAMILIES = {
    r"(ale_py:)?(ALE/\w+-v5|[A-Za-z]+NoFrameskip-v\d)": "atari",
    r"(Hopper|Walker2d)(-v\d+)?": "mujoco_balance",
    r"(Ant|HalfCheetah|Humanoid\w*|Inverted\w*Pendulum|Pusher|Reacher)(-v\d+)?": "mujoco",
    r"(minigrid:)?MiniGrid-.+": "minigrid",
    r"mpe2[.:].+": "mpe",
    r"pettingzoo\.classic[.:]tictactoe_v3[.:]env": "tictactoe",
}


def apply_file(config: Config, path: str | os.PathLike[str], env_name: str | None = None) -> Config:
    """`config` under the settings in a TOML or INI file."""
    origin, sections = f"{path}: ", config_text.read(path)
    if not any(sections.values()):
        note(f"{path} holds no settings")
    if unused := pufferlib.translate(sections, origin, env_name):
        note(f"{origin}not used: {', '.join(unused)}")
    parameters = env_parameters(sections.pop("env", {}), origin, env_name)
    return config.updated(sections | {"env": parameters}, origin)


def env_parameters(written: Mapping[str, Any], origin: str, env_name: str | None) -> dict[str, Any]:
    """The values that [env] entries stand for. An Ocean env's are checked."""
    if not (written and catalog.locate(env_name)):
        return {key: _value(value, f"{origin}env.{key}") for key, value in written.items()}
    from puffer.ocean.definition import Definition

    definition, values = Definition.load(env_name), {}
    for given, value in written.items():
        key, label = canonical(given), f"{origin}env.{given}"
        if key in values:
            raise ValueError(f"{label} is given twice")
        if key in definition.parameters:
            value = {"true": 1, "false": 0}.get(str(value).lower(), value)
            value = Rule(float if definition.parameters[key].type == "float" else int).read(
                value, label
            )
        try:
            values[key] = definition.values({key: value})[key]
        except ValueError as error:
            raise ValueError(f"{label}: {error}") from None
    return values


def as_toml(config: Config) -> str:
    """Every setting, in a form that `apply_file` reads back."""
    import tomli_w

    sections = {
        section: {k: "none" if v is None else v for k, v in vars(getattr(config, section)).items()}
        for section in SECTIONS
    }
    return tomli_w.dumps(sections | {"env": {k: _written(v) for k, v in config.env.items()}})


def tuned(env_name: str | None) -> Config:
    """The defaults, under the env's own settings if it has any."""
    path = tuned_file(env_name)
    return apply_file(Config(), path) if path else Config()


def tuned_file(env_name: str | None) -> Path | None:
    header = catalog.locate(env_name)
    if header and header.with_suffix(".toml").is_file():
        return header.with_suffix(".toml")
    for pattern, family in _FAMILIES.items():
        if re.fullmatch(pattern, env_name or ""):
            return Path(__file__).parents[1] / "tuned" / f"{family}.toml"
    return None


def _value(written: Any, label: str) -> Any:
    if isinstance(written, str) and not isinstance(written, Fraction):
        return guess(written, label)
    return _with_floats(written)


def _with_floats(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_floats, value))
    if isinstance(value, dict):
        return {key: _with_floats(one) for key, one in value.items()}
    return float(value) if isinstance(value, Fraction) else value


def _written(value: Any) -> Any:
    """An env's parameter for TOML: itself, or its Python literal if it would not read back."""
    if isinstance(value, str):
        try:
            return value if guess(value) == value and value.isprintable() else repr(value)
        except ValueError:
            return repr(value)
    if isinstance(value, float):  # NumPy's too
        return float(value)
    return value if type(value) in (bool, int) else repr(value)
