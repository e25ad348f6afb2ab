"""Works out what kind of env an object is, and its structure."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gymnasium.vector import VectorEnv

from puffer.core.optional_masks import KEY
from puffer.core.recipe import Options
from puffer.core.values import brief
from puffer.core.vec_env import VecEnv
from puffer.emulation import masks, old_gym
from puffer.emulation.normalizers import normalizers
from puffer.emulation.players import Players, has_listed_spaces, possible_players
from puffer.emulation.puffer_env import PufferEnv
from puffer.emulation.structure import AgentSpaces, Api, Structure
from puffer.emulation.tree import Analyser
from puffer.errors import EnvError, InvalidType, InvalidValue, checked_int

# With more choices than this, filling mask columns on every step would cost more than a spare env.
_MOST_OPTIONAL_COLUMNS = 2**14


@dataclass(frozen=True)
class ResetProbe:
    """What only a reset reveals about an env."""

    has_mask_in_info: bool
    spaces: list[tuple[Any, Any]]  # the observation and action space of each first agent


def api_of(env: Any) -> Api:
    if isinstance(env, PufferEnv | VecEnv):
        return "native"
    if isinstance(env, VectorEnv):
        raise InvalidType(
            "the creator returned a Gymnasium VectorEnv; return one env, and set num_envs"
        )
    if isinstance(env, type) or not all(hasattr(env, name) for name in ("reset", "step")):
        raise InvalidType(
            f"the creator returned {brief(env)}, not a Gymnasium, PettingZoo or Puffer env"
        )
    if hasattr(env, "agent_iter"):
        return "aec"
    return "parallel" if callable(getattr(env, "observation_space", None)) else "gymnasium"


def probe_reset(spare: Any) -> ResetProbe:
    """Reset an env that will not be used again."""
    api, result = api_of(spare), old_gym.reset(spare, {"seed": 0})
    if api == "gymnasium":
        infos, spaces = [old_gym.reset_results(result, spare.observation_space)[1]], []
    else:
        infos = list((spare.infos if api == "aec" else result[1] or {}).values())
        spaces = [agent_spaces(spare, agent) for agent in spare.agents]
    return ResetProbe(
        any(isinstance(info, Mapping) and info.get(KEY) is not None for info in infos), spaces
    )


def agent_spaces(env: Any, agent: Any) -> tuple[Any, Any]:
    return env.observation_space(agent), env.action_space(agent)


def describe(
    env: Any, options: Options, look: Callable[[], ResetProbe], has_players: Callable[[], bool]
) -> Structure:
    """The structure of `env`. The functions are called if its spaces leave something open."""
    api = api_of(env)
    if options.max_agents is not None and api in ("gymnasium", "native"):
        raise InvalidValue("max_agents applies only to PettingZoo envs")
    if api == "native":
        return _describe_native(env, options)
    if api == "gymnasium" and possible_players(env) and (has_listed_spaces(env) or has_players()):
        structure = _describe_agents(Players(env), "players", options, look)
    elif api == "gymnasium":
        own = getattr(env, "observation_space", None), getattr(env, "action_space", None)
        structure = Structure(api, *_roles([own], options), options=options)
    else:
        structure = _describe_agents(env, api, options, look)
    observations, rewards = normalizers(env) if structure.api == "gymnasium" else (False, False)
    if observations or rewards:
        structure = replace(
            structure, normalizes_observations=observations, normalizes_rewards=rewards
        )
    if options.action_masks is False or all(role.mask_in_observation for role in structure.roles):
        return structure
    choices = {tuple(role.actions.choices) for role in structure.roles}
    if choices == {()}:
        if options.action_masks:
            raise InvalidValue("action_masks=True needs discrete actions")
        return structure
    if masks.has_method(env, has_agents=api != "gymnasium"):
        return replace(structure, mask_in_info=True, optional_masks=True, mask_in_method=True)
    # Agents with different choices have masks in any case, to rule out the padding.
    in_observation = any(role.mask_in_observation for role in structure.roles)
    if options.action_masks or in_observation or len(choices) > 1:
        return replace(structure, mask_in_info=True)
    if sum(choices.pop()) > _MOST_OPTIONAL_COLUMNS:
        return replace(structure, mask_in_info=has_mask_in_info(look))
    return replace(structure, mask_in_info=True, optional_masks=True)


def has_mask_in_info(look: Callable[[], ResetProbe]) -> bool:
    try:
        return look().has_mask_in_info
    except EnvError:  # there can be no spare env; masks that allow everything do no harm
        return True


def _roles(
    spaces: Iterable[tuple[Any, Any]], options: Options
) -> tuple[tuple[AgentSpaces, ...], tuple[int, ...]]:
    """The distinct roles, and the index among them of each pair of spaces."""
    analyser = Analyser(options.drop, options.encoders)
    roles: list[AgentSpaces] = []
    indices: list[int] = []
    last = (None, None)
    for pair in spaces:
        if not indices or pair[0] is not last[0] or pair[1] is not last[1]:
            role, last = AgentSpaces.of(*pair, analyser, options), pair
            if role not in roles:
                roles.append(role)
            index = roles.index(role)
        indices.append(index)
    analyser.require_every_rule_used()
    return tuple(roles), tuple(indices)


def _describe_agents(
    env: Any, api: Api, options: Options, look: Callable[[], ResetProbe]
) -> Structure:
    names = tuple(dict.fromkeys(getattr(env, "possible_agents", None) or ()))
    if not names and options.max_agents is None:
        raise InvalidValue(
            "the env has no possible_agents; pass max_agents, the most that can be alive at once"
        )
    spaces = [agent_spaces(env, agent) for agent in names] or look().spaces
    if not spaces:
        raise InvalidValue("the env has no possible_agents, and no agents after a reset")
    roles, slot_roles = _roles(spaces, options)
    if options.max_agents is None:
        return Structure(api, roles, slot_roles, names, options=options)
    return Structure(api, roles, (0,) * options.max_agents, options=options)


def _describe_native(env: Any, options: Options) -> Structure:
    if options.drop or options.encoders:
        raise InvalidValue(
            "drop and encoders do not apply to a PufferEnv, which writes its own rows"
        )
    if not hasattr(env, "observations"):
        raise InvalidType(f"{type(env).__name__}.__init__ must call super().__init__(buf)")
    observation, action = env.single_observation_space, env.single_action_space
    roles, _ = _roles([(observation, action)], options)
    gives_masks = env.action_masks is not None
    if options.action_masks and not gives_masks:
        raise InvalidValue("action_masks=True, but the PufferEnv does not set has_action_masks")
    slots = (0,) * checked_int("num_agents", env.num_agents)
    gives_masks &= options.action_masks is not False
    return Structure("native", roles, slots, mask_in_info=gives_masks, options=options)
