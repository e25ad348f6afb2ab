"""Applies and writes files of settings, and finds an env's tuned ones."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from puffer.config import pufferlib
from puffer.config.findings import Findings
from puffer.config.parsing import Fraction, Sections, is_yaml, parse, read, read_text
from puffer.config.settings import SECTIONS, Config, named_algorithm
from puffer.config.typos import intended
from puffer.config.values import Rule, canonical, guess
from puffer.errors import InvalidValue, UserError
from puffer.ocean import catalog
from puffer.util.text import note

# The ids of wrapped envs that have a file under tuned/. The first match counts.
_FAMILIES = {
    r"(ale_py:)?(ALE/\w+-v5|[A-Za-z]+NoFrameskip-v\d)": "atari",
    r"Ant(-v\d+)?": "ant",
    r"HalfCheetah(-v\d+)?": "half_cheetah",
    r"(Hopper|Walker2d)(-v\d+)?": "mujoco_balance",
    r"Humanoid(-v\d+)?": "humanoid",
    r"HumanoidStandup(-v\d+)?": "humanoid_standup",
    r"(Inverted\w*Pendulum|Pusher|Reacher)(-v\d+)?": "mujoco_small",
    r"Swimmer(-v\d+)?": "swimmer",
    r"(minigrid:)?MiniGrid-Dynamic-Obstacles-.+": "minigrid_obstacles",
    r"(minigrid:)?MiniGrid-KeyCorridor.+": "minigrid_corridor",
    r"(minigrid:)?MiniGrid-.+": "minigrid",
    r"LunarLander-v3": "lunar_lander",
    r"LunarLanderContinuous-v3": "lunar_lander_continuous",
    r"Blackjack-v1": "blackjack",
    r"FrozenLake-v1": "frozen_lake",
    r"CliffWalking-v1": "cliff_walking",
    r"Taxi-v[34]": "taxi",
    r"([\w.]+:)?MinAtar/\w+-v\d": "minatar",
    r"(gym_anytrading:)?(forex|stocks)-v0": "trading",
    r"(popgym:)?popgym-\w+-v0": "popgym",
    r"mpe2[.:].+": "mpe",
    r"pettingzoo\.classic[.:]tictactoe_v3[.:]env": "tictactoe",
}
# These Ocean envs follow Gymnasium's, and their settings suit both.
_OCEAN_TWINS = {
    "CartPole-v1": "cartpole",
    "Acrobot-v1": "acrobot",
    "MountainCar-v0": "mountain_car",
    "MountainCarContinuous-v0": "mountain_car_continuous",
    "Pendulum-v1": "pendulum",
}
# Under the other algorithms, these share a file unless they have their own.
_BROADER: dict[str | None, str] = dict.fromkeys(
    (
        "ant",
        "half_cheetah",
        "mujoco_balance",
        "humanoid",
        "humanoid_standup",
        "mujoco_small",
        "swimmer",
    ),
    "mujoco",
)
_TUNED = Path(__file__).parent / "tuned"
_UNRECORDED = "unrecorded"  # a section, which only a run writes
_MOST_UNRECORDED = 100


def apply_file(
    config: Config,
    path: str | os.PathLike[str],
    env_name: str | None = None,
    later_policy: Mapping[str, Any] | None = None,
) -> Config:
    """`config` under the settings in a TOML or INI file, or in a YAML file of the SB3 Zoo.

    `later_policy` is the [policy] settings that the caller will put over the result.
    """
    if not is_yaml(path):
        return _apply(config, read(path), path, env_name, later_policy or {})
    from puffer.config import zoo

    text, findings = read_text(path), Findings(f"{path}: ")
    sections: Sections = {}
    with findings.checking():
        sections = zoo.translate(text, config, env_name, _family(env_name) == "atari", findings)
    return _updated(config, sections, env_name, findings)


def _apply(
    config: Config,
    sections: Sections,
    path: str | os.PathLike[str],
    env_name: str | None,
    later_policy: Mapping[str, Any],
) -> Config:
    findings = Findings(f"{path}: ")
    if not any(sections.values()):
        note(f"{path} holds no settings")
    if names := sections.pop(_UNRECORDED, {}):
        findings.remarks.append(
            f"its run's env also had {', '.join(names)}, which a file cannot hold; "
            "to repeat the run, give that again"
        )
    pufferlib.translate(sections, config, env_name, findings, later_policy)
    return _updated(config, sections, env_name, findings)


def _updated(
    config: Config, sections: Sections, env_name: str | None, findings: Findings
) -> Config:
    """`config` under `sections`, unless they or `findings` have mistakes, which are all named."""

    def under(section: str, entries: dict[str, Any]) -> Config:
        values = env_parameters(entries, "", env_name) if section == "env" else entries
        return config.updated({section: values})

    for section, entries in sections.items():
        try:
            config = under(section, entries)
        except UserError as first:
            findings.refuse(first)
            for key, value in entries.items():
                with findings.checking():
                    under(section, {key: value})
    findings.report()
    return config


def env_parameters(written: Mapping[str, Any], origin: str, env_name: str | None) -> dict[str, Any]:
    """The values that [env] entries stand for. An Ocean env's are checked."""
    if not (written and catalog.locate(env_name)):
        return {key: _value(value, f"{origin}env.{key}") for key, value in written.items()}
    from puffer.ocean.definition import Definition

    definition, values = Definition.load(env_name), {}
    for given, value in written.items():
        key, label = canonical(given), f"{origin}env.{given}"
        if key in values:
            raise InvalidValue(f"{label} is given twice")
        if key in definition.data:  # it is checked with the envs, as other keys may shape it
            values[key] = _value(value, label)
            continue
        if key not in definition.parameters:
            meant = intended(key, names := [*definition.parameters, *definition.data])
            hint = f"did you mean {meant}?" if meant else f"it has {', '.join(names)}"
            raise InvalidValue(f"{label}: {definition.name} has no parameter {key!r}; {hint}")
        value = {"true": 1, "false": 0}.get(str(value).lower(), value)
        value = Rule(float if definition.parameters[key].type == "float" else int).read(
            value, label
        )
        try:
            values[key] = definition.values({key: value})[key]
        except InvalidValue as error:
            raise InvalidValue(f"{label}: {error}") from None
    return values


def as_toml(config: Config, unrecorded: Iterable[str] = ()) -> str:
    """Every setting, in a form that `apply_file` reads back.

    `unrecorded` is what else the env was made with. Reading the file names its parameters.
    """
    import tomli_w

    sections = {
        section: {k: "none" if v is None else v for k, v in vars(getattr(config, section)).items()}
        for section in SECTIONS
    }
    sections["env"] = {key: _written(value) for key, value in config.env.items()}
    if names := [name for name in unrecorded if name.startswith("env.")]:
        sections[_UNRECORDED] = dict.fromkeys(names[:_MOST_UNRECORDED], True)
    return tomli_w.dumps(sections)


def starting_point(
    env_name: str | None,
    train: Mapping[str, Any],
    path: str | os.PathLike[str] | None,
    usual: str | None = None,
) -> Config:
    """The tuned settings for the algorithm that some [train] entries name, or else the file."""
    algo = named_algorithm(train)
    if algo is None and path is not None and not is_yaml(path):
        algo = named_algorithm(read(path).get("train", {}), f"{path}: ")
    return tuned(env_name, algo or usual)


def tuned(env_name: str | None, algo: str | None = None) -> Config:
    """An algorithm's defaults, under the env's own settings for it if it has any.

    The env's main file, which is for PPO unless it says otherwise, also describes its task.
    """
    path, main = tuned_file(env_name), Config()
    if path and str(env_name).endswith(
        ".h"
    ):  # the file beside a user's header may be in any encoding
        main = apply_file(starting_point(None, {}, path), path)
    elif path:
        main = _shipped(path.read_text("utf-8"), path, main.train.algo)
    if algo in (None, main.train.algo):
        return main
    path = tuned_file(env_name, algo)
    own = _shipped(path.read_text("utf-8"), path, algo) if path else Config.defaults(algo)
    task = {"policy": main.policy.make_arguments, "train": {"self_play": main.train.self_play}}
    return own.updated(task | {"env": main.env, "info": vars(main.info)})


@functools.cache  # checking them is a twentieth of a short run
def _shipped(text: str, path: Path, algo: str) -> Config:
    return _apply(Config.defaults(algo), parse(text, path), path, None, {})


def tuned_file(env_name: str | None, algo: str | None = None) -> Path | None:
    """The env's main file, or else the one that we ship for another algorithm than PPO."""
    name = _OCEAN_TWINS.get(env_name or "") or _family(env_name)
    if algo not in (None, "ppo"):
        name = name or (env_name if catalog.find(env_name or "") else None)
        paths = [_TUNED / str(algo) / f"{one}.toml" for one in (name, _BROADER.get(name))]
        return next(filter(Path.is_file, paths), None)
    header = catalog.locate(env_name)
    if header and header.with_suffix(".toml").is_file():
        return header.with_suffix(".toml")
    if env_name in _OCEAN_TWINS:
        return catalog.settings(str(name))
    return _TUNED / f"{name}.toml" if name else None


def _family(env_name: str | None) -> str | None:
    matches = (name for ids, name in _FAMILIES.items() if re.fullmatch(ids, env_name or ""))
    return next(matches, None)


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
    return value if type(value) in (bool, int) and abs(value) < 2**63 else repr(value)
