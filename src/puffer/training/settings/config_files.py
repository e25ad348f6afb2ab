"""Applies and writes files of settings, and finds an env's tuned ones."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from puffer.ocean import catalog
from puffer.training.settings import config_text
from puffer.training.settings.config import SECTIONS, Config
from puffer.training.settings.config_text import Fraction, Sections
from puffer.training.settings.values import Rule, canonical, guess
from puffer.training.support.text import note

_COUNT = Rule(int, low=1)
_PUFFERLIB_CORES = {"none": "none", "recurrent": "lstm", "lstmwrapper": "lstm"}
_PUFFERLIB_CODE = ("package", "env_name", "policy_name")  # [base] keys that say what to import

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
    if unused := _from_pufferlib(sections, origin, env_name):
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


def _from_pufferlib(sections: Sections, origin: str, env_name: str | None) -> list[str]:
    """Rewrite what PufferLib puts in other places, and return what training has no use for."""

    def take(section: str, key: str) -> Any:
        entries = sections.get(section, {})
        found = [given for given in entries if canonical(given) == key]
        return entries.pop(found[0]) if len(found) == 1 else None

    def put(section: str, key: str, value: Any, source: str) -> None:
        other = take(section, key)
        if other is not None and str(other).lower() != str(value).lower():
            raise ValueError(f"{origin}{source} and {section}.{key} must agree")
        sections.setdefault(section, {})[key] = value

    unused = [f"base.{key}" for key in _PUFFERLIB_CODE if take("base", key) is not None]
    if sweeps := [name for name in sections if name.partition(".")[0] == "sweep"]:
        unused += ["[sweep]"] * (sweeps != ["sweep"])  # alone, it is for `puffer sweep`
        for name in sweeps:
            del sections[name]
    if (rnn := take("base", "rnn_name")) is not None:
        name = Rule(str, choices=tuple(_PUFFERLIB_CORES)).read(rnn, f"{origin}base.rnn_name")
        put("policy", "core", _PUFFERLIB_CORES[name], "base.rnn_name")
    for key in ("input_size", "hidden_size"):
        if (size := take("rnn", key)) is not None:
            put("policy", "hidden_size", _COUNT.read(size, f"{origin}rnn.{key}"), f"rnn.{key}")
    if catalog.locate(env_name) and (each := take("env", "num_envs")) is not None:
        copies = take("vec", "num_envs")  # there, of a whole batch of Ocean envs
        total = _COUNT.read(1 if copies is None else copies, f"{origin}vec.num_envs")
        put("vec", "num_envs", total * _COUNT.read(each, f"{origin}env.num_envs"), "env.num_envs")
    for section in ("base", "rnn"):
        for key in sections.pop(section, {}):
            raise ValueError(f"{origin}unknown setting {section}.{key}; leave it out")
    if (size := take("train", "batch_size")) is not None and str(size).lower() != "auto":
        raise ValueError(
            f"{origin}unknown setting train.batch_size; a rollout holds vec.num_envs times "
            "train.horizon steps, and train.minibatch_size of them make an optimizer step"
        )
    return unused
