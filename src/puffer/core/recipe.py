"""What an env is, and where its copies run. Everything that opens an env starts from these."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

CREATOR = "its creator"  # in `SavedEnv.unrecorded`

# What is recorded of an env's parameters must fit the limits in config/parsing.py, even if
# escapes double it, and Python's parser, which allows 200 brackets.
_MOST_VALUE_CHARACTERS = 30 << 20
_MOST_NAME_CHARACTERS = 200_000
_LINE_CHARACTERS = 32  # that a number and its " = " add to a name
_MOST_DEPTH = 100


@dataclass(frozen=True)
class EnvSource:
    """The first argument of `puffer.make`, once it has been found and loaded."""

    name: str
    definition: Any = None  # an Ocean env's `Definition`
    creators: tuple[Callable[..., Any], ...] = ()  # a Python env's
    is_list: bool = False  # there is a creator for each env, rather than one for all
    unrecorded: tuple[str, ...] = ()  # what the name alone would not give back

    @property
    def is_ocean(self) -> bool:
        return self.definition is not None


@dataclass(frozen=True)
class Options:
    """The arguments of `puffer.make` that shape emulation."""

    drop: tuple[Any, ...] = ()
    encoders: Mapping[Any, Any] = field(default_factory=dict)
    max_agents: int | None = None
    action_masks: bool | None = None  # None: find out


@dataclass(frozen=True)
class Loaded:
    """An array of an Ocean env's data, once it has been read and checked."""

    array: np.ndarray = field(compare=False)  # read-only
    digest: str  # of its shape and values
    source: Any = field(compare=False)  # what a run may record: a file's name, or a small array


@dataclass(frozen=True)
class SavedEnv:
    """What a checkpoint can hold of a recipe."""

    name: str  # which is never imported or run without the user's say
    parameters: Mapping[str, Any] = field(default_factory=dict)
    unrecorded: tuple[str, ...] = ()  # what else the env was made with


@dataclass(frozen=True)
class EnvRecipe:
    """Everything that decides what an env shows and does."""

    source: EnvSource
    args: Sequence[Any] = ()
    kwargs: Any = field(default_factory=dict)  # one dict, or a list with one for each env
    preprocess: str | None = None
    options: Options = field(default_factory=Options)

    def record(self) -> SavedEnv:
        shared = self.kwargs if isinstance(self.kwargs, Mapping) else {}
        parameters = _recordable(shared)
        missing = [f"env.{key}" for key in sorted(shared.keys() - parameters.keys())]
        arguments = {
            "env_args": self.args,
            "env_kwargs": shared is not self.kwargs,
            "encoders": self.options.encoders,
            "action_masks": self.options.action_masks is not None,
        }
        missing += [name for name, given in arguments.items() if given]
        return SavedEnv(self.source.name, parameters, (*missing, *self.source.unrecorded))


@dataclass(frozen=True)
class VecOptions:
    """The other arguments of `puffer.make`: how many envs run, where, and from which seed."""

    num_envs: int | None = None
    backend: Any = "auto"
    num_workers: Any = None
    overwork: bool = True
    threads: int | None = None
    batch_size: Any = None
    first_ready: bool = False
    zero_copy: bool | None = None
    seed: Any = None
    copy: bool = True
    timeout: float | None = None
    on_failure: str = "raise"
    device: Any = None
    address: str | None = None
    resources: Mapping[str, float] | None = None
    compile: Any = False
    planned_steps: int | None = None  # if they are few, compile="auto" starts no new build
    rollouts: str = "central"  # a run's `vec.rollouts`, which bears on whether workers pay


def _recordable(given: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that a run's files can hold and give back."""
    parameters, names, values = {}, 0, 0
    for key, value in given.items():
        try:
            literal = float(value) if isinstance(value, float) else _literal(value, _MOST_DEPTH)
            name, size = len(ascii(key)) + _LINE_CHARACTERS, len(ascii(literal))
        except (TypeError, ValueError):  # the latter for an int with too many digits to print
            continue
        if names + name <= _MOST_NAME_CHARACTERS and values + size <= _MOST_VALUE_CHARACTERS:
            parameters[key], names, values = literal, names + name, values + size
    return parameters


def _literal(value: Any, depth: int) -> Any:
    """`value` as a file can give it back, with NumPy's scalars as Python's."""
    value = value.item() if isinstance(value, np.generic) else value
    value = value.source if isinstance(value, Loaded) else value
    kind = type(value)
    if depth and kind in (list, tuple):
        return kind(_literal(one, depth - 1) for one in value)
    if depth and kind is dict and all(type(key) in (str, int) for key in value):
        return {key: _literal(one, depth - 1) for key, one in value.items()}
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    raise TypeError(f"a {kind.__name__} has no literal here")
