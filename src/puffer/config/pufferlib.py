"""Puts the keys of a PufferLib config file in our terms."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from puffer.config.findings import Findings
from puffer.config.parsing import Sections
from puffer.config.settings import FIELDS, Config, home_of, key_name, mistyped
from puffer.config.typos import intended
from puffer.config.values import Rule, canonical
from puffer.errors import InvalidValue
from puffer.ocean import catalog

if TYPE_CHECKING:
    from puffer.ocean.definition import Definition

_COUNT, _NUMBER = Rule(int, low=1), Rule(float)
_CORES = {"none": "none", "recurrent": "lstm", "lstmwrapper": "lstm"}
# What to import, where to log, and how to spend time and memory.
_UNUSED = {
    "base": ("package", "env_name", "policy_name", "max_suggestion_cost"),
    "vec": ("zero_copy", "overwork", "seed"),
    "train": (
        *("name", "project", "data_dir", "torch_deterministic", "cpu_offload"),
        *("compile", "compile_mode", "compile_fullgraph", "max_minibatch_size"),
    ),
}
# Value clipping, prioritised minibatches and V-trace, which our PPO does not have.
_UNMATCHED = ("vf_clip_coef", "prio_alpha", "prio_beta0", "vtrace_rho_clip", "vtrace_c_clip")
_ADAM = ("beta1", "beta2", "eps")
_RNN_SIZES = ("input_size", "hidden_size")


def translate(
    sections: Sections,
    config: Config,
    env_name: str | None,
    findings: Findings,
    later_policy: Mapping[str, Any],
) -> None:
    """Rewrite `sections`, which are to go over `config`. A mistyped key stays, to be refused."""
    file = _File(sections, config, env_name, findings)
    file.drop_listed_keys()
    file.drop_frameskip(later_policy)
    for step in (file.read_core, file.read_adam, file.read_envs, file.read_rollout):
        with findings.checking():
            step()
    if file.is_pufferlibs:
        file.drop_unknown_keys()
    for section in ("base", "rnn"):
        known = (*_UNUSED["base"], "rnn_name") if section == "base" else _RNN_SIZES
        for key in sections.pop(section, {}):
            if meant := intended(canonical(key), known):
                hint = f"did you mean {section}.{meant}?"
                findings.refuse(InvalidValue(f"unknown setting {section}.{key}; {hint}"))
            elif file.is_pufferlibs:
                findings.unmatched.append(f"{section}.{key}")
            else:
                findings.refuse(InvalidValue(f"unknown setting {section}.{key}; leave it out"))


def has_its_sweep(sections: Sections) -> bool:
    """Whether the [sweep] sections are PufferLib's, and so are not for `puffer sweep`."""
    has_options = not all(isinstance(one, dict) for one in sections.get("sweep", {}).values())
    return any(name.startswith("sweep.") for name in sections) or (
        has_options and "base" in sections
    )


class _File:
    def __init__(
        self, sections: Sections, config: Config, env_name: str | None, findings: Findings
    ) -> None:
        # Each of PufferLib's files has [base], and PufferLib itself accepts any key in one.
        self.is_pufferlibs = "base" in sections
        self._sections, self._config, self._findings = sections, config, findings
        self._env_name, self._is_ocean = env_name, bool(catalog.locate(env_name))

    def drop_listed_keys(self) -> None:
        for section, keys in _UNUSED.items():
            self._findings.unused += self._drop(section, *keys)
        self._findings.unmatched += self._drop("train", *_UNMATCHED)
        self._findings.unused += ["[sweep]"] * has_its_sweep(self._sections)
        for name in [name for name in self._sections if name.partition(".")[0] == "sweep"]:
            del self._sections[name]

    def drop_frameskip(self, later_policy: Mapping[str, Any]) -> None:
        """Atari's preprocessing skips frames itself, unless the file or an override ends it."""
        layers = (vars(self._config.policy), self._sections.get("policy", {}), later_policy)
        policy = {key_name(str(key)): value for layer in layers for key, value in layer.items()}
        if self.is_pufferlibs and str(policy["preprocess"]).strip().lower() == "atari":
            self._findings.unmatched += self._drop("env", "frameskip")

    def read_core(self) -> None:
        rnn = self._take("base", "rnn_name")
        sizes = {f"rnn.{key}": self._take("rnn", key) for key in _RNN_SIZES}
        if rnn is not None:
            rnn = "recurrent" if re.search("(?i)lstm|recurrent", str(rnn)) else rnn  # a subclass
            name = Rule(str, choices=tuple(_CORES)).read(rnn, "base.rnn_name")
            self._put("policy", "core", _CORES[name], "base.rnn_name")
        for label, size in sizes.items():
            if size is not None:
                self._put("policy", "hidden_size", _COUNT.read(size, label), label)

    def read_adam(self) -> None:
        """PufferLib's sweeps leave values a little past our ranges, which suit float32."""
        if not self.is_pufferlibs:
            return
        if self._get("train", "learning_rate") and not self._get("train", "optimizer"):
            self._findings.remarks.append(
                f"train.optimizer is not given, and stays {self._config.train.optimizer}; "
                "in PufferLib this learning rate would be for muon"
            )
        for short in _ADAM:
            key = f"adam_{short}"
            if (value := self._take("train", short)) is not None:
                self._put("train", key, value, f"train.{short}")
            if (value := self._get("train", key)) is None:
                continue
            try:
                number = _NUMBER.read(value, key)
            except (ValueError, TypeError):
                continue  # it is refused with the other settings
            rule = FIELDS["train"][key].metadata["rule"]
            if 0 < number < 1 and (nearest := min(max(number, rule.low), rule.high)) != number:
                self._replace("train", key, nearest)
                self._findings.remarks.append(f"train.{key} is {nearest}, the limit, not {value}")

    def read_envs(self) -> None:
        if not self._is_ocean:
            self._findings.unmatched += self._drop("vec", "total_agents")
            return
        # Ocean envs run on threads, and all step together.
        if self._word("vec", "backend") == "multiprocessing":
            self._findings.unused += self._drop("vec", "backend")
        for key in ("num_workers", "batch_size"):
            if self._word("vec", key).isdecimal():
                self._findings.unused += self._drop("vec", key)
        each, agents = self._take("env", "num_envs"), self._take("vec", "total_agents")
        if self.is_pufferlibs:
            self._drop_unknown_parameters()
        if agents is not None:
            count = -(-_COUNT.read(agents, "vec.total_agents") // self._agents_each())
            self._put("vec", "num_envs", count, "vec.total_agents")
            self._findings.unused += ["env.num_envs"] * (each is not None)
        elif each is not None:
            copies = self._count("vec", "num_envs", 1)  # there, of a whole batch of Ocean envs
            self._replace("vec", "num_envs", copies * _COUNT.read(each, "env.num_envs"))

    def read_rollout(self) -> None:
        """There, `batch_size` is a rollout's steps, and either it or the horizon may be auto."""
        given = self._take("train", "batch_size")
        if given is None or str(given).lower() == "auto":
            return
        if "horizon" not in self._config.fields["train"]:
            raise InvalidValue(
                "unknown setting train.batch_size; did you mean train.minibatch_size?"
            )
        size = _COUNT.read(given, "train.batch_size")
        rows = self._count("vec", "num_envs", self._config.vec.num_envs) * self._agents_each()
        if self._word("train", "horizon") == "auto":
            self._replace("train", "horizon", max(size // rows, 1))
            return
        steps = rows * self._count("train", "horizon", vars(self._config.train)["horizon"])
        if size == steps:
            self._findings.unused.append("train.batch_size")
        elif self.is_pufferlibs:
            self._findings.unmatched.append("train.batch_size (vec.num_envs times train.horizon)")
        else:
            raise InvalidValue(
                "unknown setting train.batch_size; a rollout holds vec.num_envs times "
                "train.horizon steps, and train.minibatch_size of them make an optimizer step"
            )

    def drop_unknown_keys(self) -> None:
        fields = self._config.fields
        for section, entries in list(self._sections.items()):
            if section in fields:
                for key in [key for key in entries if key_name(key) not in fields[section]]:
                    home = home_of(key, section, fields)
                    if home or not mistyped(key, section, fields):
                        del entries[key]
                        hint = f" (did you mean {home}?)" if home else ""
                        self._findings.unmatched.append(f"{section}.{key}{hint}")
            elif not intended(section, (*FIELDS, "env", "base", "rnn")):
                self._findings.unmatched += [f"{section}.{key}" for key in entries]
                del self._sections[section]

    def _drop_unknown_parameters(self) -> None:
        """PufferLib's env of the same name has other parameters, and some in other units."""
        definition, entries = self._definition(), self._sections.get("env", {})
        for given, value in list(entries.items()):
            key = canonical(given)
            if key not in definition.parameters:
                if key not in definition.data and not intended(key, definition.parameters):
                    del entries[given]
                    self._findings.unmatched.append(f"env.{given}")
            elif catalog.find(str(self._env_name)) and re.fullmatch(r"\d{1,9}(\.\d+)?", str(value)):
                parameter = definition.parameters[key]
                if float(value) > parameter.high:
                    del entries[given]
                    self._findings.unmatched.append(
                        f"env.{given} (at most {parameter.high:g} here)"
                    )

    def _definition(self) -> "Definition":
        from puffer.ocean.definition import Definition

        return Definition.load(self._env_name)

    def _agents_each(self) -> int:
        """A Python env's agents are not known before it is made, so it counts as one."""
        if not self._is_ocean:
            return 1
        definition, values = self._definition(), dict(self._config.env)
        for key, parameter in definition.parameters.items():
            if parameter.type != "float" and self._word("env", key).isdecimal():
                values[key] = Rule(int).read(self._get("env", key), f"env.{key}")
        return definition.shape(definition.values(values))["agents"]

    def _spelling(self, section: str, key: str) -> str | None:
        """`key` as the file has it. One that it has twice is left for the settings to refuse."""
        found = [given for given in self._sections.get(section, {}) if key_name(given) == key]
        return found[0] if len(found) == 1 else None

    def _get(self, section: str, key: str) -> Any:
        given = self._spelling(section, key)
        return None if given is None else self._sections[section][given]

    def _word(self, section: str, key: str) -> str:
        return str(self._get(section, key)).strip().lower()

    def _count(self, section: str, key: str, default: int) -> int:
        value = self._get(section, key)
        return default if value is None else _COUNT.read(value, f"{section}.{key}")

    def _take(self, section: str, key: str) -> Any:
        given = self._spelling(section, key)
        return None if given is None else self._sections[section].pop(given)

    def _drop(self, section: str, *keys: str) -> list[str]:
        """Remove those of `keys` that the file has, and name them."""
        return [f"{section}.{key}" for key in keys if self._take(section, key) is not None]

    def _replace(self, section: str, key: str, value: Any) -> None:
        self._take(section, key)
        self._sections.setdefault(section, {})[key] = value

    def _put(self, section: str, key: str, value: Any, source: str) -> None:
        if self._get(section, key) is not None and self._word(section, key) != str(value).lower():
            raise InvalidValue(f"{source} and {section}.{key} must agree")
        self._replace(section, key, value)
