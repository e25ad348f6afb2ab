"""Loads policies and scores them."""

import contextlib
import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, overload

import numpy as np

from puffer.core import global_random
from puffer.core.engine import Engine
from puffer.core.recipe import EnvRecipe, VecOptions
from puffer.core.seeding import fresh_seed
from puffer.core.vec_env import VecEnv, engine_of
from puffer.errors import InvalidType, InvalidValue, checked_int
from puffer.policy.actors import Actor, FunctionActor, ModelActor, RandomActor, seed_actors
from puffer.policy.policy import Policy, config_of, model_of, of_team, teams_of
from puffer.policy.spaces import has_new_mask_method, require_fit
from puffer.rollout.play import require_two_players
from puffer.rollout.teams import ActorsBySlot, TeamActor, TeamEngine, slots_by_team
from puffer.runs import checkpoint, run_folder
from puffer.training.env_wrappers import warn_of_normalizer
from puffer.training.scores import Evaluation, Match
from puffer.training.scoring import Watch, score_alone, score_match
from puffer.util.text import note
from puffer.vector.backends import open_envs
from puffer.vector.creators import locate
from puffer.vector.factory import sort_arguments

Source = Policy | str | os.PathLike[str]

SEED = 0x5EED_E7A1  # far from the seeds that people train with
_MOST_STEPS = 30_000
_USUAL_STEPS = 500  # of an episode, for judging whether compiling would pay
_MOST_OCEAN_ENVS = 1024
_MOST_PYTHON_ENVS = 8


def load(source: str | os.PathLike[str], *, policy: Any = None, team: str | None = None) -> Policy:
    """The policy in a checkpoint file, in a run's folder, or in the "latest" run under runs/.

    A checkpoint holds no code, so a module of your own must be given again as `policy`. Of a
    run with teams, `team` chooses one; without it, the result is only for `evaluate` or `init`.
    """
    return of_team(checkpoint.read(run_folder.find_checkpoint(source)).policy(policy), team)


@overload
def evaluate(
    policy: Source,
    env: Any,
    episodes: int = ...,
    *,
    opponent: None = ...,
    deterministic: bool | None = ...,
    seed: int | None = ...,
    max_episode_steps: int = ...,
    **make_args: Any,
) -> Evaluation: ...


@overload
def evaluate(
    policy: Source,
    env: Any,
    episodes: int = ...,
    *,
    opponent: Source | Callable[[Any, Any], Any],
    deterministic: bool | None = ...,
    seed: int | None = ...,
    max_episode_steps: int = ...,
    **make_args: Any,
) -> Match: ...


def evaluate(
    policy: Source,
    env: Any,
    episodes: int = 100,
    *,
    opponent: Any = None,
    deterministic: bool | None = None,
    seed: int | None = SEED,
    max_episode_steps: int = _MOST_STEPS,
    **make_args: Any,
) -> Evaluation:
    """Score a policy, or a checkpoint, on a vector env or on whatever `puffer.make` takes.

    Each env plays a fixed number of episodes, so that short ones are not favoured. With several
    agents, the envs play `episodes / agents` games, rounded up, and every life in them counts.
    An env whose episode outlasts `max_episode_steps` stops there, with a warning.

    In a two-player game, `opponent` is "random", a policy, a checkpoint, or a function from
    (observations, action masks) to actions. The sides then swap after each of `episodes` games,
    and the result also has `win_rate`, `draw_rate`, `loss_rate` and `opponent_returns`.

    One team's policy plays only that team's agents, and the result is theirs. The others play at
    random, or by their own teams' policies in `opponent`.

    `deterministic` is on by default, except between two policies, which would repeat one game.
    `seed` is for the envs and for any sampled actions; with None, a vector env keeps its own.
    Other keywords go to `puffer.make`, where `preprocess` and `drop` are by default the policy's,
    and `compile` is "auto".
    """
    episodes = checked_int("episodes", episodes)
    max_episode_steps = checked_int("max_episode_steps", max_episode_steps)
    if deterministic not in (None, True, False):
        raise InvalidType(f"deterministic must be True, False or None, not {deterministic!r}")
    if isinstance(policy, str | os.PathLike):
        policy = load(policy)
    if not isinstance(policy, Policy):
        raise InvalidType(
            f"policy must come from puffer.load or be run.policy, not a {type(policy).__name__}"
        )
    if isinstance(opponent, str | os.PathLike) and opponent != "random":
        opponent = load(opponent)
    if deterministic is None:
        deterministic = not isinstance(opponent, Policy) or bool(teams_of(policy))
    with contextlib.ExitStack() as stack:
        if not isinstance(env, VecEnv):
            arguments = {"copy": False, "seed": seed, "compile": "auto"}
            arguments |= config_of(policy).make_arguments | make_args
            engine = open_for(stack, episodes, *sort_arguments(locate(env), arguments))
        elif make_args:
            raise InvalidType(
                f"{', '.join(make_args)} cannot apply to a vector env that is already made"
            )
        else:
            engine = engine_of(env)
            if seed is None:
                env.async_reset()
        return evaluate_on(
            engine, policy, opponent, episodes, deterministic, seed, max_episode_steps
        )


def evaluate_on(
    engine: Engine,
    policy: Policy,
    opponent: Any,
    episodes: int,
    deterministic: bool,
    seed: int | None,
    max_episode_steps: int = _MOST_STEPS,
    watch: Watch | None = None,
) -> Evaluation:
    """`evaluate`, once its arguments have been checked and loaded.

    Without a seed, an engine that has started must have just had its `async_reset`.
    """
    with contextlib.ExitStack() as stack:
        if engine.batch.spec.device is not None:
            # Policies act on the CPU, where envs that are on a GPU give the same bytes.
            on_device = engine
            engine = open_for(stack, episodes, engine.recipe, VecOptions(engine.num_envs))
            for name in engine.recipe.source.definition.parameters:  # each env may have its own
                engine.set_attr_each(name, on_device.get_attr(name, range(engine.num_envs)))
        models = map(model_of, teams_of(policy).values() or [policy])
        if any(model.spaces.has_action_masks for model in models) and engine.optional_masks:
            engine.optional_masks.use()
        warn_of_normalizer(engine)
        must_reset = seed is not None or not engine.started
        if seed is None:
            seed = fresh_seed()
        elif not engine.recipe.source.is_ocean or callable(opponent):
            stack.enter_context(global_random.seeded(seed))
        if must_reset:
            engine.async_reset(engine.seeds(seed))
        if teams := teams_of(policy):
            actor = teams_actor(policy, opponent, engine, deterministic)
            actor.seed(seed)
            slots = slots_by_team(engine, dict(teams.keys()), is_everyone=False)
            result, stopped = score_alone(engine, actor, episodes, max_episode_steps, watch, slots)
        elif opponent is None:
            actor = policy_actor(policy, engine, deterministic)
            actor.seed(seed)
            result, stopped = score_alone(engine, actor, episodes, max_episode_steps, watch)
        else:
            sides = (
                policy_actor(policy, engine, deterministic),
                opponent_actor(opponent, engine, deterministic),
            )
            seed_actors(sides, seed)
            result, stopped = score_match(engine, sides, episodes, max_episode_steps, watch)
    if stopped:
        message = f"an episode of {engine.name} was stopped after {max_episode_steps=}"
        warnings.warn(message, stacklevel=3)
    return result


def policy_actor(policy: Policy, engine: Engine, deterministic: bool) -> Actor:
    """`policy` as an actor on envs that have been reset, if it fits them."""
    if teams_of(policy):
        return teams_actor(policy, None, engine, deterministic)
    return _model_actor(policy, engine, deterministic)


def teams_actor(policy: Policy, opponent: Any, engine: Engine, deterministic: bool) -> Actor:
    """The agents that `policy` has no team for are `opponent`'s teams', or else play at random."""
    ours = teams_of(policy)
    theirs = teams_of(opponent) if isinstance(opponent, Policy) else {}
    if not theirs and opponent not in (None, "random"):
        raise InvalidType('against a team, opponent must be "random", a team or a run with teams')
    names = {team.name for team in ours}
    teams = ours | {team: own for team, own in theirs.items() if team.name not in names}
    slots, actors = slots_by_team(engine, dict(teams.keys()), is_everyone=False), list[Actor]()
    owners = np.full(engine.batch.spec.agents, len(teams))
    if opponent is not None and sum(len(slots[name]) for name in names) == len(owners):
        raise InvalidValue("the policy plays every agent, so choose one team to face an opponent")
    for team, own in teams.items():
        wants_masks = model_of(own).spaces.has_action_masks
        view = TeamEngine(engine, slots[team.name], wants_masks=wants_masks)
        owners[slots[team.name]] = len(actors)
        actors.append(TeamActor(view, _model_actor(own, view, deterministic)))
    return ActorsBySlot([*actors, RandomActor()], np.tile(owners, engine.num_envs))


def _model_actor(policy: Policy, engine: Engine, deterministic: bool) -> Actor:
    model = model_of(policy)
    require_fit(model.spaces, engine)
    ignores_masks = has_new_mask_method(model.spaces, engine)
    ignores_masks &= not engine.recipe.options.action_masks
    if ignores_masks:
        note(
            "the policy was trained without the env's action_masks(), so it plays without them; "
            "pass action_masks=True to apply them"
        )
    state = model.initial_state(engine.batch.num_rows)
    return ModelActor(model, state, deterministic, ignores_masks=ignores_masks)


def opponent_actor(opponent: Any, engine: Engine, deterministic: bool) -> Actor:
    """The actor for a policy, a function, or else random play."""
    require_two_players(engine, "an opponent")
    if isinstance(opponent, Policy):
        return policy_actor(opponent, engine, deterministic)
    if callable(opponent):
        return FunctionActor(opponent)
    if not isinstance(opponent, str):
        raise InvalidType(
            f'opponent must be "random", a policy, a checkpoint or a function, not {opponent!r}'
        )
    return RandomActor()


def open_for(
    stack: contextlib.ExitStack, episodes: int, recipe: EnvRecipe, vec: VecOptions
) -> Engine:
    """As many envs as suit `episodes`, unless the arguments say how many. `stack` closes them."""
    source, vec = recipe.source, replace(vec, planned_steps=episodes * _USUAL_STEPS)
    if vec.num_envs is None and source.is_ocean:
        agents = source.definition.spec(source.definition.values(recipe.kwargs)).agents
        vec = replace(vec, num_envs=min(-(-episodes // agents), _MOST_OCEAN_ENVS))
    elif vec.num_envs is None and not source.is_list:
        vec = replace(vec, num_envs=min(episodes, _MOST_PYTHON_ENVS))
    return engine_of(stack.enter_context(open_envs(recipe, vec)))
