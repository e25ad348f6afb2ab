"""What a sweep varies: the [sweep] section of a file of settings, or ranges around the defaults."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from puffer.config.files import env_parameters
from puffer.config.off_policy import DqnConfig, OffPolicyConfig, Td3Config
from puffer.config.parsing import is_yaml, read
from puffer.config.ppo import PpoConfig
from puffer.config.pufferlib import has_its_sweep
from puffer.config.settings import Config, key_name
from puffer.config.values import Rule, canonical
from puffer.errors import InvalidValue, UserError, suggestion
from puffer.ocean import catalog

_SCALES = Rule(str, choices=("linear", "log", "pow2", "logit"))
_KEYS = ("min", "max", "scale")


@dataclass(frozen=True)
class Range:
    """Optuna searches a *point*, which for pow2 is the exponent and for logit is 1 - value."""

    scale: str  # one of _SCALES, or "choice"
    values: tuple[Any, ...]  # the two ends, or every choice

    def distribution(self) -> BaseDistribution:
        if self.scale == "choice":
            return CategoricalDistribution(range(len(self.values)))
        low, high = sorted(map(self.point, self.values))
        log = self.scale in ("log", "logit")
        if isinstance(low, int):
            return IntDistribution(low, high, log=log)
        return FloatDistribution(low, high, log=log)

    def value(self, point: Any) -> Any:
        if self.scale == "choice":
            return self.values[point]
        if self.scale == "pow2":
            return 2**point
        if isinstance(point, int):
            return point
        short = 1 - float(f"{point:.3g}") if self.scale == "logit" else float(f"{point:.4g}")
        return min(max(float(f"{short:.12g}"), self.values[0]), self.values[1])

    def point(self, value: Any) -> Any:
        """The point whose value is nearest to `value`."""
        if self.scale == "choice":
            return self.values.index(value) if value in self.values else 0
        low, high = self.values
        value = type(low)(min(max(value, low), high)) if isinstance(value, int | float) else low
        if self.scale == "pow2":
            return round(math.log2(value))
        return 1 - value if self.scale == "logit" else value


Ranges = dict[str, Range]  # by "section.key"


def name_of(section: str, key: str, env: str) -> str:
    """A range's name, however it was spelled. A Python env's parameters keep their case."""
    section = canonical(section)
    is_ours = section != "env" or catalog.locate(env)
    return f"{section}.{key_name(key) if is_ours else key}"


def applied(config: Config, settings: Mapping[str, Any]) -> Config:
    for name, value in settings.items():
        section, _, key = name.partition(".")
        config = config.updated({section: {key: value}})
    return config


def current(config: Config, name: str) -> Any:
    section, _, key = name.partition(".")
    return config.env.get(key) if section == "env" else getattr(getattr(config, section), key)


def defaults(config: Config, vary_length: bool) -> Ranges:
    """Ranges around `config`. `vary_length` adds the length of the run."""
    train = config.train

    def powers(middle: int, down: int, up: int, least: int, most: int) -> Range:
        exponent = round(math.log2(middle))
        return Range(
            "pow2", (max(2 ** max(exponent - down, 0), least), min(2**exponent << up, most))
        )

    def around(middle: float, factor: float, most: float) -> Range:
        return Range("log", (middle / factor, min(middle * factor, most)))

    ranges = {"train.learning_rate": around(train.learning_rate or 1e-3, 10, 10.0)}
    if isinstance(train, PpoConfig):
        ranges["train.horizon"] = powers(train.horizon, 2, 1, 1, 2**24)
    ranges["train.minibatch_size"] = powers(train.minibatch_size, 2, 2, 16, 2**62)
    if isinstance(train, PpoConfig):
        ranges["train.update_epochs"] = Range("linear", (1, max(train.update_epochs, 4)))
    ranges["train.gamma"] = Range("logit", (min(train.gamma, 0.9), 0.999))
    if isinstance(train, PpoConfig):
        ranges |= {
            "train.gae_lambda": Range("logit", (min(train.gae_lambda, 0.7), 0.99)),
            "train.clip_coef": Range("linear", (0.05, 0.4)),
            "train.ent_coef": Range("log", (1e-5, max(train.ent_coef, 0.05))),
            "train.vf_coef": around(train.vf_coef or 0.5, 4, 1000.0),
        }
    if isinstance(train, OffPolicyConfig):
        ranges["train.train_freq"] = powers(train.train_freq, 1, 2, 1, 2**24)
        if not train.her:
            ranges["train.n_steps"] = Range("log", (1, max(train.n_steps, 8)))
        if not isinstance(train, DqnConfig):
            ranges["train.tau"] = around(train.tau, 5, 1.0)
    if isinstance(train, DqnConfig):
        ranges |= {
            "train.target_update_interval": powers(train.target_update_interval, 4, 1, 1, 2**62),
            "train.exploration_fraction": Range("linear", (0.02, 0.6)),
            "train.exploration_final_eps": Range("log", (0.005, 0.2)),
        }
    if isinstance(train, Td3Config):
        ranges["train.action_noise"] = Range("log", (0.03, 1.0))
    ranges |= {
        "train.optimizer": Range("choice", ("adam", "muon")),
        "policy.activation": Range("choice", ("relu", "tanh")),
        "policy.hidden_size": powers(config.policy.hidden_size, 1, 1, 1, 65_536),
    }
    if vary_length:
        steps = train.total_timesteps
        ranges["train.total_timesteps"] = Range("log", (max(steps // 8, 1), steps * 2))
    has = {f"{section}.{key}" for section, keys in config.fields.items() for key in keys}
    return {name: one for name, one in ranges.items() if name in has}


def from_file(path: str | os.PathLike[str], config: Config, env: str) -> Ranges:
    """The ranges under [sweep.SECTION], checked against what each setting may be."""
    sections, ranges = {} if is_yaml(path) else read(path), {}
    if has_its_sweep(sections):
        return {}  # PufferLib's, which reading the settings has already noted as unused
    for given, entries in sections.get("sweep", {}).items():
        if not isinstance(entries, dict):
            raise InvalidValue(
                f"{path}: sweep.{given} must come under a section such as [sweep.train]"
            )
        for key, written in entries.items():
            name = name_of(given, key, env)
            try:
                ranges[name] = _read(name, written, config, env)
            except UserError as error:
                raise InvalidValue(f"{path}: sweep.{name}: {error}") from None
    return ranges


def _read(name: str, written: Any, config: Config, env: str) -> Range:
    def checked(value: Any) -> Any:
        if name.startswith("env."):
            (parameter,) = env_parameters({name[4:]: value}, "", env).values()
            return parameter
        return current(applied(config, {name: value}), name)

    if name == "train.seed":
        raise InvalidValue("the sweep gives each trial its own seed")
    if isinstance(written, list) and written:
        return Range("choice", tuple(map(checked, written)))
    if not isinstance(written, dict) or not {"min", "max"} <= written.keys():
        raise InvalidValue('give a list of choices, or a range like {min=1, max=9, scale="log"}')
    for key in written.keys() - set(_KEYS):
        raise InvalidValue(f"a range has no key {key}; {suggestion(key, _KEYS)}")
    scale = _SCALES.read(written.get("scale", "linear"), "scale")
    low, high = ends = checked(written["min"]), checked(written["max"])
    if any(type(end) not in (int, float) for end in ends):
        raise InvalidValue("it is not a number, so give a list of choices")
    if type(low) is not type(high):
        low, high = float(low), float(high)
    if low > high:
        raise InvalidValue(f"min is {low}, which is more than max")
    if scale == "log" and low <= 0:
        raise InvalidValue("a log scale needs min to be more than 0")
    if scale == "logit" and (high >= 1 or isinstance(high, int)):
        raise InvalidValue("a logit scale is for fractions, with max less than 1")
    if scale == "pow2" and any(end < 1 or math.log2(end) % 1 for end in ends):
        raise InvalidValue("a pow2 scale needs min and max to be powers of two")
    return Range(scale, (low, high))
