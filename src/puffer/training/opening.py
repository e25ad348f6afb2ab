"""Opens the envs that a run trains on."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from puffer.config.settings import Config, DefaultCount
from puffer.core.engine import Engine
from puffer.core.recipe import EnvSource, VecOptions
from puffer.core.vec_env import engine_of
from puffer.training.plan import ocean_device, torch_device, wanted_rollouts
from puffer.util.ranks import Ranks
from puffer.vector.backends import is_on_ray, open_envs
from puffer.vector.creators import makes_puffer_env
from puffer.vector.factory import sort_arguments


def open_for_training(
    stack: contextlib.ExitStack,
    source: EnvSource,
    config: Config,
    make_args: Mapping[str, Any],
    module: Any,
    ranks: Ranks,
) -> tuple[Engine, VecOptions]:
    """This rank's share of the run's envs, which `stack` closes.

    A PufferEnv that alone has as many agents as the default asks for is not repeated.
    """
    vec, options = config.vec, (make_args, module, ranks)
    is_free = isinstance(vec.num_envs, DefaultCount) and not (vec.num_workers or vec.batch_size)
    if source.is_ocean or source.is_list or "env_kwargs" in make_args or not is_free:
        return _open_as_set(stack, source, config, *options)
    single = config.updated({"vec": {"num_envs": ranks.size}})
    guess = single if makes_puffer_env(source) else config
    with contextlib.ExitStack() as trial:
        engine, opened = _open_as_set(trial, source, guess, *options)
        is_many = engine.structure.api == "native" and engine.batch.spec.agents >= vec.num_envs
        if is_many == (guess is single):
            stack.push(trial.pop_all())
            return engine, opened
    return _open_as_set(stack, source, single if is_many else config, *options)


def _open_as_set(
    stack: contextlib.ExitStack,
    source: EnvSource,
    config: Config,
    make_args: Mapping[str, Any],
    module: Any,
    ranks: Ranks,
) -> tuple[Engine, VecOptions]:
    settings = {"copy": False, **config.vec.make_arguments, **config.policy.make_arguments}
    device = torch_device(config, module, ranks)  # it refuses what no learner can do
    recipe, vec = sort_arguments(source, {**settings, "env_kwargs": config.env, **make_args})
    rollouts = wanted_rollouts(config, module, ranks)
    vec = replace(vec, planned_steps=config.train.total_timesteps, rollouts=rollouts)
    if source.is_ocean and not is_on_ray(vec):
        vec = replace(vec, device=ocean_device(config, device))
    if ranks.size > 1:
        size = vec.batch_size and ranks.share(vec.batch_size, "vec.batch_size")
        vec = replace(
            vec, num_envs=ranks.share(config.vec.num_envs, "vec.num_envs"), batch_size=size
        )
        if isinstance(recipe.kwargs, list | tuple):
            recipe = replace(recipe, kwargs=ranks.own(recipe.kwargs))
        if source.is_list:
            recipe = replace(recipe, source=replace(source, creators=ranks.own(source.creators)))
    return engine_of(stack.enter_context(open_envs(recipe, vec))), vec
