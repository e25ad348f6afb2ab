"""What `compile=True` and `compile="auto"` come to."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from puffer.core.batch import Batch
from puffer.core.recipe import EnvRecipe, VecOptions
from puffer.core.vec_env import VecEnv
from puffer.emulation.group import Creator, EnvGroup
from puffer.errors import CompileError, EnvError, UserError, checked_int
from puffer.util.machine import MAX_THREADS, usable_cores
from puffer.util.text import note
from puffer.vector.compiled import building
from puffer.vector.compiled.engine import Compiled, CompiledEngine
from puffer.vector.compiled.sharing import in_common, objects_in
from puffer.vector.compiled.twins import Twins, skip_first_checks
from puffer.vector.probe import Reason, probe

BUILD_SECONDS = 6.0  # a job whose envs take less than this in Python does not repay a new build
_SOURCES = {
    "np.random": "the global np.random",
    "random": "the global random",
    "entropy": "a generator that it makes with no seed",
}


class _NotWorthIt(CompileError):
    """Nothing is wrong with the env, so there is nothing to tell the user."""


def open_compiled(
    recipe: EnvRecipe,
    creators: Sequence[Creator],
    vec: VecOptions,
    for_workers: str | None,
    first_env: int = 0,
) -> VecEnv | None:
    """`for_workers` names an argument that needs worker processes. None if "auto" declines.

    Errors count the envs from `first_env`. Of several actors, only the one with env 0 gives notes.
    """
    name, tell = recipe.source.name, (lambda text: None) if first_env else note
    threads = (
        usable_cores()
        if vec.threads is None
        else checked_int("threads", vec.threads, 1, MAX_THREADS)
    )
    try:
        if for_workers:
            raise (CompileError if vec.planned_steps is None else _NotWorthIt)(
                f"{for_workers} asks for workers"
            )
        engine = _open(recipe, creators, vec, threads, first_env)
    except CompileError as error:
        if vec.compile is True:
            raise CompileError(
                f"{name} cannot be compiled: {error}", error.sites
            ) from error.__cause__
        first = str(error.sites[0] if error.sites else error).partition("\n")[0]
        if isinstance(error, _NotWorthIt):
            logging.getLogger("puffer").info("%s is not compiled: %s", name, first)
        else:
            tell(f"{name} is stepped in Python, as it cannot be compiled: {first}")
        return None
    if draws := engine.build.findings.global_draws:
        source = _SOURCES[draws[0]]
        tell(f"{name} draws from {source}; compiled, each env has a stream from its own seed")
    elif vec.compile == "auto" and vec.planned_steps is None:
        tell(f"{name} is compiled")
    return Compiled(engine, seed=vec.seed, copy=vec.copy)


def _open(
    recipe: EnvRecipe, creators: Sequence[Creator], vec: VecOptions, threads: int, first_env: int
) -> CompiledEngine:
    if "raise" in np.geterr().values() or "call" in np.geterr().values():
        raise CompileError("np.seterr has NumPy act on floating-point errors, which C would not")
    is_auto, is_short = vec.compile == "auto", False
    if is_auto:
        is_short = _is_short(recipe, creators, vec)
    try:
        build, spare_objects = _build(recipe, creators, vec, is_short)
    except EnvError as error:
        if not is_auto:
            raise
        raise _NotWorthIt(f"a spare env failed: {error}") from None
    except UserError:
        raise
    except Exception as error:  # an env may hold anything, and "auto" must go on without us
        raise CompileError(f"Puffer's compiler failed with {error!r}; please report it") from error
    if is_auto and build.findings.global_draws:
        raise CompileError(_own_streams(build.findings.global_draws[0]))
    if is_auto and build.findings.is_kept_by_script:
        raise CompileError("the script keeps the envs themselves, and would see them stand still")
    group = EnvGroup(creators, first_env=first_env, options=recipe.options, seeds=vec.seed)
    try:
        shared: dict[int, Any] = {}
        for i, objects in spare_objects.items():
            shared |= in_common(objects, objects_in(group.envs[i]))
        skip_first_checks([env for i, env in enumerate(group.envs) if i not in spare_objects])
        twins = Twins(group, Batch(group.spec, len(creators)), shared, threads)
        if build.findings.global_draws:
            twins.give_stand_ins(vec.seed)
        twins.install(build.program)
        return CompiledEngine(recipe, twins, build, vec)
    except BaseException:
        group.close()
        raise


def _is_short(recipe: EnvRecipe, creators: Sequence[Creator], vec: VecOptions) -> bool:
    """It raises for an env whose results compiling, or the spare envs for that, would change."""
    found = probe(creators[0], recipe.options)
    seconds = (vec.planned_steps or 0) * found.cost.computing if found.cost else 0
    is_short = vec.planned_steps is not None and seconds < BUILD_SECONDS
    if found.reason:
        is_random = found.reason is Reason.GLOBAL_GENERATOR
        reason = _own_streams("a global generator") if is_random else found.reason.value
        raise (_NotWorthIt if is_short else CompileError)(reason)
    return is_short


def _own_streams(source: str) -> str:
    return (
        f"it draws from {_SOURCES.get(source, source)}; compile=True would work, and give each env "
        "a stream from its own seed"
    )


def _build(
    recipe: EnvRecipe, creators: Sequence[Creator], vec: VecOptions, is_short: bool
) -> tuple[building.Build, dict[int, dict[int, Any]]]:
    """The program, and what a spare env of each creator holds, by the first env that it makes."""
    firsts = {id(creator): i for i, creator in reversed(list(enumerate(creators)))}
    places = sorted(firsts.values())
    with building.quietly(), building.spares(recipe, [creators[i] for i in places]) as group:
        try:
            build = building.cached(recipe, group)
        except CompileError as error:
            raise (error if vec.planned_steps is None else _NotWorthIt(str(error))) from None
        objects = {i: objects_in(env) for i, env in zip(places, group.envs, strict=True)}
    if build is None and is_short:
        raise _NotWorthIt("the job is too short to repay a new build")
    if build is None and vec.compile == "auto":
        modules = (str(getattr(type(one), "__module__", "")) for one in objects[0].values())
        # A build would take over a minute to find that every step traps.
        if any(module.partition(".")[0] == "Box2D" for module in modules):
            raise CompileError("it simulates with Box2D, whose calls are not compiled")
    return build or building.built(recipe, creators), objects
