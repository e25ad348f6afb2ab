"""Works out what kind of env an object is, and its structure."""

from collections.abc import Callable
from typing import Any

from puffer.emulation.structure import Api, Options, Role, Structure
from puffer.emulation.tree import Analyser

# Given a function, calls it on a spare env that has been reset, and on that reset's result.
Probe = Callable[[Callable[[Any, Any], Any]], Any]


def api_of(env: Any) -> Api:
    if hasattr(env, "observation_space") and hasattr(env, "step"):
        return "gymnasium"
    raise TypeError("not an env")


def describe(env: Any, options: Options, probe: Probe) -> Structure:
    analyser = Analyser(options.drop, options.encoders)
    role = Role.of(env.observation_space, env.action_space, analyser, options)
    analyser.require_every_rule_used()
    return Structure(api_of(env), (role,), options=options)
