"""Reads the keys that PufferLib's config files put in other places."""

from typing import Any

from puffer.ocean import catalog
from puffer.training.settings.config_text import Sections
from puffer.training.settings.values import Rule, canonical

_COUNT = Rule(int, low=1)
_CORES = {"none": "none", "recurrent": "lstm", "lstmwrapper": "lstm"}
_CODE = ("package", "env_name", "policy_name")  # [base] keys that say what to import


def translate(sections: Sections, origin: str, env_name: str | None) -> list[str]:
    """Rewrite `sections` in our terms, and return what training has no use for."""

    def take(section: str, key: str) -> Any:
        entries = sections.get(section, {})
        found = [given for given in entries if canonical(given) == key]
        return entries.pop(found[0]) if len(found) == 1 else None

    def put(section: str, key: str, value: Any, source: str) -> None:
        other = take(section, key)
        if other is not None and str(other).lower() != str(value).lower():
            raise ValueError(f"{origin}{source} and {section}.{key} must agree")
        sections.setdefault(section, {})[key] = value

    unused = [f"base.{key}" for key in _CODE if take("base", key) is not None]
    if sweeps := [name for name in sections if name.partition(".")[0] == "sweep"]:
        unused += ["[sweep]"] * (sweeps != ["sweep"])  # alone, it is for `puffer sweep`
        for name in sweeps:
            del sections[name]
    if (rnn := take("base", "rnn_name")) is not None:
        name = Rule(str, choices=tuple(_CORES)).read(rnn, f"{origin}base.rnn_name")
        put("policy", "core", _CORES[name], "base.rnn_name")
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
