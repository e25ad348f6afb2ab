"""Puts an entry of a Stable-Baselines3 Zoo file, such as hyperparams/ppo.yml, in our terms."""

import math
import re
from typing import Any

from puffer.config.expressions import Code, has_code, keywords
from puffer.config.findings import Findings
from puffer.config.parsing import Sections
from puffer.config.settings import Config, home_of, refuse_other_algorithms
from puffer.config.typos import intended
from puffer.config.values import Rule, canonical
from puffer.config.yaml_entries import YamlEntries
from puffer.errors import InvalidValue, suggestion

_RENAMED = {
    "n_envs": "vec.num_envs",
    "n_timesteps": "train.total_timesteps",
    "n_steps": "train.horizon",
    "batch_size": "train.minibatch_size",
    "n_epochs": "train.update_epochs",
    "gamma": "train.gamma",
    "gae_lambda": "train.gae_lambda",
    "ent_coef": "train.ent_coef",
    "vf_coef": "train.vf_coef",
    "max_grad_norm": "train.max_grad_norm",
    "seed": "train.seed",
    "noise_std": "train.action_noise",
}
_OFF_POLICY = ("n_steps", "gradient_steps")
_UNUSED = ("verbose", "tensorboard_log", "stats_window_size", "monitor_kwargs", "device")
# The values at which these keys ask for what our PPO does anyway.
_NEUTRAL = {
    "use_sde": False,
    "clip_range_vf": None,
    "target_kl": None,
    "normalize_advantage": True,
}
_ACTIVATIONS = {"ReLU": "relu", "Tanh": "tanh"}
_NORMALIZED = {"norm_obs": "normalize_observations", "norm_reward": "normalize_rewards"}


def translate(
    text: str, config: Config, env_name: str | None, is_atari: bool, findings: Findings
) -> Sections:
    """The settings of the env's entry, which are to go over `config`."""
    entries = YamlEntries(text)
    name = _entry_name(entries.names, config, env_name, is_atari)
    written = entries.entry(name)
    if not (isinstance(written, dict) and written):
        raise InvalidValue(f"the YAML entry {name} holds no settings")
    entry = _Entry(name, written, config, findings)
    entry.read()
    findings.remarks.append(
        f"settings that the entry {name} leaves out keep our values, not Stable-Baselines3's"
    )
    return entry.sections


def _entry_name(names: list[str], config: Config, env_name: str | None, is_atari: bool) -> str:
    if env_name is None:
        if len(names) != 1:
            raise InvalidValue("name the env by its id, which says what YAML entry to read")
        return names[0]
    env_id = config.info.gymnasium_id or env_name.rpartition(":")[2]
    for name in (env_name, env_id, "atari" if is_atari else None, "default"):
        if name in names:
            return name
    versions = [name for name in names if name.split("-v")[0] == env_id.split("-v")[0]]
    hint = f"rename {versions[-1]} to use it" if versions else suggestion(env_id, names[:100])
    raise InvalidValue(f"this YAML file has no entry for {env_id}; {hint}")


class _Entry:
    def __init__(
        self, name: str, written: dict[Any, Any], config: Config, findings: Findings
    ) -> None:
        self.sections: Sections = {}
        self._name, self._config, self._findings = name, config, findings
        self._written = {canonical(str(key)): value for key, value in written.items()}
        if len(self._written) < len(written):
            raise InvalidValue(f"a key of {name} is given twice, in different spellings")

    def read(self) -> None:
        readers = {
            "learning_rate": self._learning_rate,
            "clip_range": self._clip_range,
            "normalize": self._normalize,
            "policy": self._policy,
            "policy_kwargs": self._policy_kwargs,
            "env_wrapper": self._env_wrapper,
            "frame_stack": self._frame_stack,
            "noise_type": self._noise_type,
            "env_kwargs": self._env_kwargs,
        }
        for key, value in self._written.items():
            with self._findings.checking():
                if key in self._config.fields["train"] and key in _OFF_POLICY:
                    self._off_policy(key, value)
                elif key in _RENAMED:
                    self._set(_RENAMED[key], value, key)
                elif key in readers:
                    readers[key](value)
                elif key in _UNUSED or (key in _NEUTRAL and value is _NEUTRAL[key]):
                    self._findings.unused.append(key)
                elif home := home_of(key, fields=self._config.fields):
                    self._set(home, value, key)
                elif meant := intended(key, [*_RENAMED, *readers]):
                    raise InvalidValue(f"unknown setting {self._name}.{key}; did you mean {meant}?")
                else:
                    self._findings.unmatched.append(key)

    def _set(self, setting: str, value: Any, source: str) -> None:
        section, key = setting.split(".")
        if key not in self._config.fields[section]:
            refuse_other_algorithms(key, self._config)
        value = (
            self._config.fields[section][key].metadata["rule"].read(value, f"{self._name}.{source}")
        )
        if self.sections.setdefault(section, {}).setdefault(key, value) != value:
            raise InvalidValue(f"{self._name}.{source} and another key disagree on {setting}")

    def _off_policy(self, key: str, value: Any) -> None:
        if key == "gradient_steps" and str(value) == "-1":  # one for each transition of a round
            counts = {"train_freq": vars(self._config.train), "n_envs": {"n_envs": 1}}
            each = (self._written.get(name, usual[name]) for name, usual in counts.items())
            value = math.prod(
                Rule(int, low=1).read(one, f"{self._name}.train_freq") for one in each
            )
        self._set(f"train.{key}", value, key)

    def _noise_type(self, value: Any) -> None:
        """Ours is always Gaussian."""
        is_ours = str(value) == "normal" and "action_noise" in self._config.fields["train"]
        (self._findings.unused if is_ours else self._findings.unmatched).append("noise_type")

    def _scheduled(self, setting: str, value: Any, source: str) -> bool:
        """Set the first value, and say whether it falls to 0, as one like `lin_0.2` does."""
        falls = isinstance(value, str) and value.strip().lower().startswith("lin_")
        self._set(setting, value.strip()[4:] if falls else value, source)
        if falls:
            self._set("train.schedule", "linear", source)
        return falls

    def _learning_rate(self, value: Any) -> None:
        falls = self._scheduled("train.learning_rate", value, "learning_rate")
        self._set("train.anneal_lr", falls, "learning_rate")
        self._set("train.min_lr_ratio", 0, "learning_rate")

    def _clip_range(self, value: Any) -> None:
        falls = self._scheduled("train.clip_coef", value, "clip_range")
        self._set("train.final_clip_coef", 0 if falls else None, "clip_range")

    def _normalize(self, value: Any) -> None:
        """A flag, or the arguments of VecNormalize."""
        if isinstance(value, dict) or re.search(r"[({]", str(value)):
            arguments = keywords(value, f"{self._name}.normalize")
        else:
            flag = Rule(bool).read(value, f"{self._name}.normalize")
            arguments = dict.fromkeys(_NORMALIZED, flag)
        for theirs, ours in _NORMALIZED.items():
            value = arguments.pop(theirs, True)
            if ours in self._config.fields["train"]:
                self._set(f"train.{ours}", value, f"normalize.{theirs}")
            elif value is not False:
                self._findings.unmatched.append(f"normalize.{theirs}")
        self._findings.unmatched += [f"normalize.{key}" for key in arguments]

    def _policy(self, value: Any) -> None:
        """Our encoder follows from the observation, so only the memory is taken."""
        if not (kind := re.fullmatch(r"(?i)(?:Mlp|Cnn|MultiInput)(Lstm)?Policy", str(value))):
            self._findings.unmatched.append(f"policy {value}")
        else:
            self._set("policy.core", "lstm" if kind[1] else "none", "policy")

    def _policy_kwargs(self, written: Any) -> None:
        for key, value in keywords(written, f"{self._name}.policy_kwargs").items():
            label = f"policy_kwargs.{key}"
            last_name = (value.text if isinstance(value, Code) else str(value)).rpartition(".")[2]
            if key == "net_arch" and (widths := _even_layers(value)):
                self._set("policy.hidden_size", widths[0], label)
                self._set("policy.num_layers", len(widths), label)
                self._set("policy.separate_value", True, label)
            elif key == "activation_fn" and last_name in _ACTIVATIONS:
                self._set("policy.activation", _ACTIVATIONS[last_name], label)
            # With state-dependent noise, it scales a matrix and not the actions.
            elif key == "log_std_init" and not (self._written.get("use_sde") or has_code(value)):
                self._set("policy.initial_log_std", value, label)
            else:
                self._findings.unmatched.append(label)

    def _wrappers(self) -> list[str]:
        """Each is a class's name, or a mapping from that to its arguments."""
        value = self._written.get("env_wrapper") or []
        listed = value if isinstance(value, list) else [value]
        return [str(name) for one in listed for name in (one if isinstance(one, dict) else [one])]

    def _env_wrapper(self, _: Any) -> None:
        for name in self._wrappers():
            if name.endswith(".AtariWrapper"):
                self._set("policy.preprocess", "atari", "env_wrapper")
                self._findings.remarks.append(
                    "AtariWrapper is read as policy.preprocess=atari, which clips no rewards "
                    "and ends no episode at a lost life"
                )
            else:
                self._findings.unmatched.append(f"env_wrapper {name}")

    def _frame_stack(self, value: Any) -> None:
        is_wrapped = any(name.endswith(".AtariWrapper") for name in self._wrappers())
        if not (is_wrapped or self._config.policy.preprocess == "atari"):
            self._set("policy.frame_stack", 1 if value is None else value, "frame_stack")
        elif str(value) != "4":
            self._findings.unmatched.append("frame_stack (Atari's preprocessing stacks 4)")

    def _env_kwargs(self, written: Any) -> None:
        for key, value in keywords(written, f"{self._name}.env_kwargs").items():
            if has_code(value):
                self._findings.unmatched.append(f"env_kwargs.{key}")
            else:  # in quotes, a text such as "4" is not taken for a number
                literal = repr(value) if isinstance(value, str) else value
                self.sections.setdefault("env", {})[str(key)] = literal


def _even_layers(net_arch: Any) -> list[int] | None:
    """The widths of the hidden layers, if all are alike, and alike for the actor and the value."""
    match net_arch:
        case {"pi": actor, "vf": value} | [{"pi": actor, "vf": value}]:
            return _even_layers(actor) if actor == value else None
        case [int(first), *rest] if all(width == first for width in rest):
            return [first, *rest]
    return None
