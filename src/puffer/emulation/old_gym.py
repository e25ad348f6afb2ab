"""Envs written for Gym's API before version 0.26, and Gym's own spaces."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from puffer.core.values import BadData, brief

_REFUSED = re.compile(r"\breset\(\) got an unexpected keyword argument '(seed|options)'")


def gymnasium_space(space: Any) -> Any:
    """A space of the package `gym` as Gymnasium's. Anything else is returned as it is."""
    if isinstance(space, gymnasium.Space):
        return space
    kinds = [kind.__name__ for kind in type(space).__mro__ if kind.__module__.startswith("gym.")]
    match kinds[:1]:
        case ["Box"]:
            return spaces.Box(space.low, space.high, space.shape, space.dtype)
        case ["Discrete"]:
            return spaces.Discrete(space.n, start=getattr(space, "start", 0))
        case ["MultiDiscrete"]:
            return spaces.MultiDiscrete(space.nvec, space.dtype)
        case ["MultiBinary"]:
            return spaces.MultiBinary(space.n)
        case ["Text"]:
            return spaces.Text(
                space.max_length, min_length=space.min_length, charset=space.character_set
            )
        case ["Tuple"]:
            return spaces.Tuple(map(gymnasium_space, space.spaces))
        case ["Dict"]:
            return spaces.Dict([(key, gymnasium_space(one)) for key, one in space.spaces.items()])
    return space


def reset(env: Any, arguments: dict[str, Any]) -> Any:
    """What `env.reset` returns. If that takes no seed, the env is given it beforehand.

    Only Python's message tells: the signature of a wrapper that passes on **kwargs does not.
    """
    try:
        result = env.reset(**arguments)
    except TypeError as error:
        refused = _REFUSED.search(str(error))
        if refused and isinstance(env, gymnasium.Wrapper):  # these pass on both, even if None
            error.add_note("Put puffer.GymToGymnasium between the env and Gymnasium's wrappers")
            raise
        if not refused or refused[1] != "seed" or "seed" not in arguments:
            raise
    else:
        if arguments.get("seed") is None or not _ignored_seed(env, result):
            return result
        env.seed(arguments["seed"])
        return env.reset(**arguments)
    others = dict(arguments)
    seed = others.pop("seed")
    if callable(getattr(env, "seed", None)):
        env.seed(seed)
    elif isinstance(env, gymnasium.Env):
        env.np_random = seeding.np_random(seed)[0]
    return env.reset(**others)


def reset_results(result: Any, space: Any) -> tuple[Any, Any]:
    """(observation, info), from a reset that returned both, or only a value of `space`."""
    if result is None:
        raise BadData("None from reset, which must return (observation, info)")
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    if not is_pair:
        return result, {}
    if isinstance(result[1], Mapping | None):
        has_info = not _is_nested_like(result, space)
    else:
        has_info = _is_shaped_like(result[0], space) and not _is_shaped_like(result, space)
    return (result[0], result[1]) if has_info else (result, {})


def step_results(result: Any) -> tuple[Any, ...]:
    """Gymnasium's five results, from a step that returned those or Gym's four."""
    count = len(result) if isinstance(result, tuple | list) else None
    if count == 5:
        return tuple(result)
    if count == 4 and isinstance(result[3], Mapping | list | tuple | None):
        observation, reward, done, info = result
        if isinstance(info, Mapping) and info.get("TimeLimit.truncated"):
            return observation, reward, False, done, info
        return observation, reward, done, False, info
    found = f"{count} values" if isinstance(result, tuple) else brief(result)
    raise BadData(
        f"{found} from step, which must return (observation, reward, terminated, truncated, info)"
    )


def _is_nested_like(pair: Any, space: Any) -> bool:
    """Whether a pair that ends in a dict is itself an observation."""
    parts = getattr(space, "spaces", space)
    if not isinstance(parts, tuple | list) or len(parts) != 2 or not pair[1]:
        return False
    last = gymnasium_space(parts[1])
    return isinstance(last, spaces.Dict) and pair[1].keys() == last.spaces.keys()


def _is_shaped_like(value: Any, space: Any) -> bool:
    """Unlike `contains`, this allows any dtype, and values out of bounds."""
    space = gymnasium_space(space)
    if isinstance(space, spaces.Tuple | tuple | list):
        is_sequence = isinstance(value, tuple | list) or np.ndim(value) > 0
        return is_sequence and len(value) == len(space) and all(map(_is_shaped_like, value, space))
    if isinstance(space, spaces.Dict):
        return isinstance(value, Mapping)
    if isinstance(space, spaces.Text):
        return isinstance(value, str)
    shape = getattr(space, "shape", None)
    try:
        return shape is None or np.shape(value) == shape
    except ValueError:  # its parts differ in shape
        return False


def _ignored_seed(env: Any, result: Any) -> bool:
    """Whether a reset of the earlier API, which gave `result`, took the seed only as **kwargs."""
    return (
        result is not None
        and callable(getattr(env, "seed", None))
        and reset_results(result, getattr(env, "observation_space", None))[0] is result
        and "seed" not in inspect.signature(getattr(env, "unwrapped", env).reset).parameters
    )


class GymToGymnasium(gymnasium.Env):
    """An env with Gym's earlier API as a Gymnasium env, so that Gymnasium's wrappers take it.

    `puffer.make` needs no such wrapper. `env` is the wrapped env.
    """

    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_space = gymnasium_space(env.observation_space)
        self.action_space = gymnasium_space(env.action_space)
        self.metadata = getattr(env, "metadata", self.metadata)

    @property
    def unwrapped(self) -> Any:
        return getattr(self.env, "unwrapped", self.env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        given = {"seed": seed, "options": options}
        result = reset(self.env, {key: one for key, one in given.items() if one is not None})
        observation, info = reset_results(result, self.observation_space)
        return observation, info or {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = step_results(self.env.step(action))
        return observation, reward, terminated, truncated, info or {}

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()
