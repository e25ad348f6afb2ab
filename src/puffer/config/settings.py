"""Every setting of a run, with its default, range and help. The defaults suit a wrapped env."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from puffer.config.off_policy import DdpgConfig, DqnConfig, SacConfig, Td3Config
from puffer.config.ppo import A2cConfig, PpoConfig
from puffer.config.train import TrainConfig, setting
from puffer.config.typos import intended
from puffer.config.values import canonical
from puffer.errors import InvalidValue, suggestion

Layer = Mapping[str, Mapping[str, Any]]  # section, key, value


@dataclass(frozen=True)
class PolicyConfig:
    hidden_size: int = setting(64, "units in each hidden layer", low=1, high=65_536)
    num_layers: int = setting(2, "hidden layers", low=1, high=16)
    activation: str = setting("tanh", "after each hidden layer", choices=("relu", "tanh"))
    separate_value: bool = setting(True, "use a separate critic network")
    preprocess: str | None = setting(None, "wrappers around the env", str, choices=("atari",))
    drop: tuple[str, ...] | None = setting(None, "observation keys to leave out, as a,b.c", tuple)
    encoder: str = setting(
        "auto", "how observations are read", choices=("auto", "flat", "fields", "custom")
    )
    core: str = setting("none", "the recurrent layer", choices=("none", "lstm", "mingru"))
    frame_stack: int = setting(
        1, "latest observations that the policy sees at once", low=1, high=256
    )
    action_gain: float = setting(0.01, "scale of the action layer's first weights", low=0, high=100)
    initial_log_std: float = setting(
        -0.5,
        "log standard deviation of continuous actions, in half-widths of their range",
        low=-20,
        high=5,
    )

    @property
    def make_arguments(self) -> dict[str, Any]:
        """Those of `puffer.make` that decide what the policy sees, and so go wherever it goes."""
        return {"preprocess": self.preprocess, "drop": self.drop}


class DefaultCount(int):
    """A number that nobody chose, so that a run may find a better one."""


@dataclass(frozen=True)
class VecConfig:
    """Arguments of `puffer.make`, which checks how they go together; and `rollouts`."""

    num_envs: int = setting(DefaultCount(16), "envs that step together", int, low=1)
    backend: str = setting("auto", "what steps Python envs")
    num_workers: int | None = setting(None, "processes for Python envs", int, low=1)
    batch_size: int | None = setting(None, "envs to act on while the others step", int, low=1)
    timeout: float | None = setting(None, "seconds allowed for a step", float, low=0)
    on_failure: str = setting("raise", "when a worker dies", choices=("raise", "restart"))
    address: str | None = setting(None, "a Ray cluster: host:port, auto or local", str)
    max_agents: int | None = setting(None, "slots for an open-ended PettingZoo env", int, low=1)
    compile: str = setting("auto", "compile a Python env to C", choices=("auto", "true", "false"))
    rollouts: str = setting(
        "auto", "who acts: the learner, or each worker", choices=("auto", "central", "local")
    )

    @property
    def make_arguments(self) -> dict[str, Any]:
        arguments = {key: value for key, value in vars(self).items() if key != "rollouts"}
        return arguments | {"compile": {"true": True, "false": False}.get(self.compile, "auto")}


@dataclass(frozen=True)
class InfoConfig:
    target_return: float | None = setting(None, "the mean return that counts as solved", float)
    gymnasium_id: str | None = setting(None, "the Gymnasium env that this one follows", str)


ALGORITHM_SETTINGS: dict[str, Any] = {
    kind.algo: kind for kind in (PpoConfig, A2cConfig, DqnConfig, DdpgConfig, Td3Config, SacConfig)
}
SECTIONS = ("train", "policy", "vec", "info")
Fields = Mapping[str, Mapping[str, dataclasses.Field[Any]]]  # by section and key


@functools.cache
def fields_for(train: type) -> Fields:
    """The settings of a run of one algorithm."""
    return {
        section: {one.name: one for one in dataclasses.fields(kind) if one.init}
        for section, kind in zip(
            SECTIONS, (train, PolicyConfig, VecConfig, InfoConfig), strict=True
        )
    }


FIELDS = fields_for(PpoConfig)
_PUFFERLIB_NAMES = {"bptt_horizon": "horizon"}
# Other trainers' names, which are too unlike ours to be taken for typos. They are only hints.
_FOREIGN_NAMES = {
    "lr": "learning_rate",
    "steps": "total_timesteps",
    "timesteps": "total_timesteps",
    "total_steps": "total_timesteps",
    "n_timesteps": "total_timesteps",
    "n_steps": "horizon",
    "num_steps": "horizon",
    "n_envs": "num_envs",
    "epochs": "update_epochs",
    "n_epochs": "update_epochs",
    "clip_range": "clip_coef",
}


@dataclass(frozen=True)
class Config:
    train: TrainConfig = field(default_factory=PpoConfig)
    policy: PolicyConfig = field(default_factory=PolicyConfig)
    vec: VecConfig = field(default_factory=VecConfig)
    info: InfoConfig = field(default_factory=InfoConfig)
    env: Mapping[str, Any] = field(default_factory=dict)  # the env itself checks these

    @classmethod
    def defaults(cls, algo: str) -> "Config":
        kind = ALGORITHM_SETTINGS[algo]
        return cls(kind()).updated(kind.other_defaults)

    @property
    def fields(self) -> Fields:
        return fields_for(ALGORITHM_SETTINGS[self.train.algo])

    def updated(self, layer: Layer, origin: str = "") -> "Config":
        """These settings under those of `layer`. `origin` starts any error's message."""
        sections = {name: getattr(self, name) for name in (*SECTIONS, "env")}
        for given, entries in layer.items():
            section = canonical(given)
            if section not in sections:
                raise InvalidValue(
                    f"{origin}unknown section [{given}]; {suggestion(given, sections)}"
                )
            if section == "env":
                sections["env"] = {**sections["env"], **entries}
            else:
                changes = _checked(section, self, entries, origin)
                sections[section] = dataclasses.replace(sections[section], **changes)
        return Config(**sections)

    def as_layer(self) -> dict[str, dict[str, Any]]:
        """Every setting that has a value."""
        layer = {
            section: {
                key: value
                for key, value in vars(getattr(self, section)).items()
                if value is not None
            }
            for section in SECTIONS
        }
        return layer | {"env": dict(self.env)}


@functools.lru_cache(maxsize=1024)
def key_name(key: str) -> str:
    """The name that we use for a key, however it was spelled."""
    return _PUFFERLIB_NAMES.get(canonical(key), canonical(key))


def qualified_keys() -> list[str]:
    """Every algorithm's."""
    every = map(fields_for, ALGORITHM_SETTINGS.values())
    return [*{f"{part}.{key}": None for fields in every for part in fields for key in fields[part]}]


def home_of(key: str, written_in: str | None = None, fields: Fields = FIELDS) -> str | None:
    """The setting that `key` means, if it has the wrong section or another trainer's name."""
    key = key_name(key)
    if key not in fields["train"]:
        key = _FOREIGN_NAMES.get(key, key)
    if (written_in, key) == ("train", "batch_size"):  # it counts steps, and vec.batch_size envs
        return None
    return next((f"{section}.{key}" for section in fields if key in fields[section]), None)


def mistyped(key: str, written_in: str, fields: Fields = FIELDS) -> str | None:
    """The setting that `key` is a typo of. Those of its own section come first."""
    own = [*fields.get(written_in, ())]
    others = [name for section in fields.values() for name in section]
    meant = intended(canonical(key), [*own, *others, *_PUFFERLIB_NAMES])
    return meant and home_of(meant, written_in, fields)


def refuse_other_algorithms(key: str, config: Config, origin: str = "") -> None:
    """For a key that `config` lacks, unless it is another trainer's name for one that it has."""
    name, fields = key_name(key), config.fields
    users = [a for a, kind in ALGORITHM_SETTINGS.items() if name in fields_for(kind)["train"]]
    if users and not home_of(name, "train", fields):
        raise InvalidValue(
            f"{origin}{config.train.algo} does not use train.{name}; it is for {', '.join(users)}"
        )


def named_algorithm(entries: Mapping[str, Any], origin: str = "") -> str | None:
    """The `algo` among some [train] entries."""
    rule = FIELDS["train"]["algo"].metadata["rule"]
    given = (value for key, value in entries.items() if key_name(str(key)) == "algo")
    return next((rule.read(value, f"{origin}train.algo") for value in given), None)


def _checked(
    section: str, config: Config, entries: Mapping[str, Any], origin: str
) -> dict[str, Any]:
    changes, fields = {}, config.fields
    for given, value in entries.items():
        key = key_name(given)
        if key not in fields[section]:
            refuse_other_algorithms(key, config, origin)
            meant = home_of(key, section, fields) or mistyped(key, section, fields)
            hint = "docs/settings.md lists those that there are"
            if meant and meant != f"{section}.{key}":
                hint = f"did you mean {meant}?"
            raise InvalidValue(f"{origin}unknown setting {section}.{given}; {hint}")
        if key in changes:
            raise InvalidValue(f"{origin}{section}.{key} is given twice")
        changes[key] = fields[section][key].metadata["rule"].read(value, f"{origin}{section}.{key}")
    if changes.get("algo", config.train.algo) != config.train.algo:
        raise InvalidValue(
            f"{origin}train.algo cannot change to {changes['algo']}: these settings are "
            f"{config.train.algo}'s"
        )
    return changes
