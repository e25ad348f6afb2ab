"""Works out what kind of env an object is, and its structure."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gymnasium.vector import VectorEnv

from puffer.base import VecEnv
from puffer.emulation import masks
from puffer.emulation.puffer_env import PufferEnv
from puffer.emulation.structure import Api, Options, Role, Structure
from puffer.emulation.tree import Analyser
from puffer.emulation.values import brief
from puffer.errors import EnvError, checked_int


@dataclass(frozen=True)
class Glimpse:
    """What only a reset reveals about an env."""

    has_mask_in_info: bool
    spaces: list[tuple[Any, Any]]  # the observation and action space of each first agent


def api_of(env: Any) -> Api:
    if isinstance(env, PufferEnv | VecEnv):
        return "native"
    if isinstance(env, VectorEnv):
        raise TypeError(
            "the creator returned a Gymnasium VectorEnv; return one env, and set num_envs"
        )
    if isinstance(env, type) or not all(hasattr(env, name) for name in ("reset", "step")):
        raise TypeError(
            f"the creator returned {brief(env)}, not a Gymnasium, PettingZoo or Puffer env"
        )
    if hasattr(env, "agent_iter"):
        return "aec"
    return "parallel" if callable(getattr(env, "observation_space", None)) else "gymnasium"


def glimpse(spare: Any) -> Glimpse:
    """Reset an env that will not be used again."""
    api, result = api_of(spare), spare.reset(seed=0)
    if api == "gymnasium":
        infos, spaces = [result[1]], []
    else:
        infos = list((spare.infos if api == "aec" else result[1] or {}).values())
        spaces = [agent_spaces(spare, agent) for agent in spare.agents]
    return Glimpse(any(isinstance(info, Mapping) and masks.KEY in info for info in infos), spaces)


def agent_spaces(env: Any, agent: Any) -> tuple[Any, Any]:
    return env.observation_space(agent), env.action_space(agent)


def describe(env: Any, options: Options, look: Callable[[], Glimpse]) -> Structure:
    """The structure of `env`. `look` is called if its spaces leave something open."""
    api = api_of(env)
    if options.max_agents is not None and api in ("gymnasium", "native"):
        raise ValueError("max_agents applies only to PettingZoo envs")
    if api == "native":
        return _describe_native(env, options)
    if api == "gymnasium":
        own = getattr(env, "observation_space", None), getattr(env, "action_space", None)
        structure = Structure(api, *_roles([own], options), options=options)
    else:
        structure = _describe_agents(env, api, options, look)
    if options.action_masks is False or all(role.mask_in_observation for role in structure.roles):
        return structure
    if not structure.actions.choices:
        if options.action_masks:
            raise ValueError("action_masks=True needs discrete actions")
        return structure
    return replace(structure, mask_in_info=options.action_masks or _has_mask_in_info(env, look))


def _has_mask_in_info(env: Any, look: Callable[[], Glimpse]) -> bool:
    try:
        return masks.may_be_in_info(env) and look().has_mask_in_info
    except EnvError:  # there can be no spare env; masks that allow everything do no harm
        return True


def _roles(
    spaces: Iterable[tuple[Any, Any]], options: Options
) -> tuple[tuple[Role, ...], tuple[int, ...]]:
    """The distinct roles, and the index among them of each pair of spaces."""
    analyser = Analyser(options.drop, options.encoders)
    roles: list[Role] = []
    indices: list[int] = []
    last = (None, None)
    for pair in spaces:
        if not indices or pair[0] is not last[0] or pair[1] is not last[1]:
            role, last = Role.of(*pair, analyser, options), pair
            if role not in roles:
                roles.append(role)
            index = roles.index(role)
        indices.append(index)
    analyser.require_every_rule_used()
    return tuple(roles), tuple(indices)


def _describe_agents(
    env: Any, api: Api, options: Options, look: Callable[[], Glimpse]
) -> Structure:
    names = tuple(dict.fromkeys(getattr(env, "possible_agents", None) or ()))
    if not names and options.max_agents is None:
        raise ValueError(
            "the env has no possible_agents; pass max_agents, the most that can be alive at once"
        )
    spaces = [agent_spaces(env, agent) for agent in names] or look().spaces
    if not spaces:
        raise ValueError("the env has no possible_agents, and no agents after a reset")
    roles, slot_roles = _roles(spaces, options)
    if options.max_agents is None:
        return Structure(api, roles, slot_roles, names, options=options)
    return Structure(api, roles, (0,) * options.max_agents, options=options)


def _describe_native(env: Any, options: Options) -> Structure:
    if options.drop or options.encoders:
        raise ValueError("drop and encoders do not apply to a PufferEnv, which writes its own rows")
    if not hasattr(env, "observations"):
        raise TypeError(f"{type(env).__name__}.__init__ must call super().__init__(buf)")
    observation, action = env.single_observation_space, env.single_action_space
    roles, _ = _roles([(observation, action)], options)
    gives_masks = env.action_masks is not None
    if options.action_masks and not gives_masks:
        raise ValueError("action_masks=True, but the PufferEnv does not set has_action_masks")
    slots = (0,) * checked_int("num_agents", env.num_agents)
    gives_masks &= options.action_masks is not False
    return Structure("native", roles, slots, mask_in_info=gives_masks, options=options)
