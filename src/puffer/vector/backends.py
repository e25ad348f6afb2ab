"""Picks the backend for a recipe, and starts its engine."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from puffer.core.batch import Batch
from puffer.core.engine import Engine
from puffer.core.recipe import EnvRecipe, EnvSource, VecOptions
from puffer.core.seeding import env_seeds, fresh_seed
from puffer.core.vec_env import VecEnv
from puffer.emulation.group import Creator
from puffer.emulation.puffer_env import PufferEnv
from puffer.errors import InvalidType, InvalidValue, checked_int, suggestion
from puffer.util.machine import require_memory, usable_cores
from puffer.vector.batching import batching, unless_auto
from puffer.vector.creators import bound_creators
from puffer.vector.multiprocessing import Multiprocessing, WorkerEngine
from puffer.vector.preprocessing import preprocessed
from puffer.vector.ray.backend import Ray, RayEngine
from puffer.vector.serial import Serial, SerialEngine

_BACKENDS: dict[str, type[VecEnv] | None] = {
    "auto": None,
    "serial": Serial,
    "multiprocessing": Multiprocessing,
    "ray": Ray,
}


def open_envs(recipe: EnvRecipe, vec: VecOptions) -> VecEnv:
    """The envs that `recipe` describes, running where `vec` says."""
    backend = _backend_class(vec.backend)
    if backend is not Ray:
        refuse('it is for backend="ray"', address=vec.address, resources=vec.resources)
    if not (vec.compile is True or vec.compile is False or vec.compile == "auto"):
        raise InvalidValue(f'compile must be True, False or "auto", not {vec.compile!r}')
    device = None if str(vec.device) == "cpu" else vec.device
    vec = replace(vec, num_workers=unless_auto(vec.num_workers), device=device)
    if recipe.source.is_ocean:
        return (
            _open_ocean_on_ray(recipe, vec) if backend is Ray else _open_ocean(recipe, vec, backend)
        )
    creators = bound_creators(recipe, vec.num_envs)
    if recipe.preprocess is not None:
        creators = preprocessed(creators, recipe.preprocess)
    refuse(
        f"{recipe.source.name} is a Python env, which runs on `num_workers` processes",
        threads=None if vec.compile else vec.threads,
        device=device,
    )
    vec = _settled(vec, len(creators), Engine.seed_bits, may_overlap=backend is not Serial)
    if backend is Ray and vec.compile == "auto" and vec.planned_steps is not None:
        vec = replace(vec, compile=False)  # as on Serial: the script never asked for spare envs
    if (
        vec.compile
        and backend is not Ray
        and (envs := _open_compiled(recipe, creators, vec, backend))
    ):
        return envs
    return _open_python(recipe, creators, vec, backend)


def is_on_ray(vec: VecOptions) -> bool:
    return _backend_class(vec.backend) is Ray


def ocean_reason(source: EnvSource) -> str:
    return f"{source.name} is an Ocean env, which runs in C on `threads` threads"


def refuse(reason: str, **arguments: Any) -> None:
    """Refuse the first of `arguments` that is not None."""
    for argument, value in arguments.items():
        if value is not None:
            raise InvalidValue(f"{argument}={value!r} does not apply: {reason}")


def _settled(vec: VecOptions, count: int, seed_bits: int, may_overlap: bool) -> VecOptions:
    """With a `batch_size`, and a seed for each env."""
    size = batching(count, vec.batch_size, vec.first_ready, vec.zero_copy, may_overlap)
    seeds = env_seeds(fresh_seed() if vec.seed is None else vec.seed, count, seed_bits)
    return replace(vec, batch_size=size, seed=seeds)


def _open_ocean_on_ray(recipe: EnvRecipe, vec: VecOptions) -> VecEnv:
    from puffer.vector.ray.ocean import RayOceanEngine

    refuse("Ray's actors step Ocean envs on their CPUs", device=vec.device)
    count = checked_int("num_envs", 1 if vec.num_envs is None else vec.num_envs)
    definition = recipe.source.definition
    spec = definition.spec(definition.values(recipe.kwargs))
    require_memory(Batch.nbytes(spec, count), f"{count:,} {definition.name} envs")
    vec = _settled(vec, count, RayOceanEngine.seed_bits, may_overlap=True)
    return Ray(RayOceanEngine(recipe, vec), seed=vec.seed, copy=vec.copy)


def _open_ocean(recipe: EnvRecipe, vec: VecOptions, backend: type[VecEnv] | None) -> VecEnv:
    from puffer.ocean import cuda
    from puffer.ocean.env import OceanEnv

    definition, count = recipe.source.definition, 1 if vec.num_envs is None else vec.num_envs
    refuse(
        ocean_reason(recipe.source),
        backend=None if backend in (None, Serial) else vec.backend,
        batch_size=None if vec.batch_size == count else unless_auto(vec.batch_size),
        **_needing_workers(vec),
    )
    settings = {"params": recipe.kwargs, "seed": vec.seed, "copy": vec.copy}
    if vec.device is not None:
        refuse("a GPU has a thread for each env", threads=vec.threads)
        return cuda.make(definition, count, vec.device, **settings)
    threads = 1 if backend is Serial and vec.threads is None else vec.threads
    return OceanEnv(definition, count, threads=threads, **settings)


def _open_compiled(
    recipe: EnvRecipe, creators: Sequence[Creator], vec: VecOptions, backend: type[VecEnv] | None
) -> VecEnv | None:
    """None if compile="auto" leaves them in Python."""
    if backend is Serial and vec.compile == "auto" and vec.planned_steps is not None:
        return None  # the script never asked for spare envs, which this one may not bear
    asked = {"backend": None if backend in (None, Serial) else vec.backend, **_needing_workers(vec)}
    if backend is Serial:
        asked["num_workers"] = None
    if vec.compile is True:
        refuse("a compiled env runs in this process, on `threads` threads", **asked)
    from puffer.vector.compiled.opening import open_compiled

    if backend is Serial and vec.threads is None:
        vec = replace(vec, threads=1)
    for_workers = next((name for name, value in asked.items() if value is not None), None)
    return open_compiled(recipe, creators, vec, for_workers)


def _open_python(
    recipe: EnvRecipe, creators: Sequence[Creator], vec: VecOptions, backend: type[VecEnv] | None
) -> VecEnv:
    """On `backend`, or on the one that suits the envs if that is None."""
    facade = {"seed": vec.seed, "copy": vec.copy}
    asked = _needing_workers(vec)
    workers = checked_int("num_workers", 1 if vec.num_workers is None else vec.num_workers)
    most_workers = len(creators) if vec.overwork else usable_cores()
    if backend is Serial:
        refuse('it needs workers, and backend="serial" has none', **asked | {"num_workers": None})
        if workers > 1:  # the results are the same, so this is no reason to stop
            warnings.warn(f'num_workers={workers} is unused by backend="serial"', stacklevel=4)
    elif backend is Ray:
        return Ray(RayEngine(recipe, creators, vec), **facade)
    elif backend is Multiprocessing or any(value is not None for value in asked.values()):
        if (workers := min(workers, len(creators))) > most_workers:
            raise InvalidValue(f"overwork=False allows {most_workers} workers here, not {workers}")
        return Multiprocessing(WorkerEngine(recipe, creators, vec), **facade)
    else:
        from puffer.vector.auto import on_workers  # it loads the workers' code

        if engine := on_workers(recipe, creators, vec, most_workers):
            return Multiprocessing(engine, **facade)
    return Serial(SerialEngine(recipe, creators, vec), **facade)


def _needing_workers(vec: VecOptions) -> dict[str, Any]:
    """The arguments that only worker processes can honour; None for one that was not given."""
    return {
        "num_workers": vec.num_workers,
        "first_ready": vec.first_ready or None,
        "timeout": vec.timeout,
        "on_failure": None if vec.on_failure == "raise" else vec.on_failure,
        "rollouts": "local" if vec.rollouts == "local" else None,
    }


def _backend_class(backend: Any) -> type[VecEnv] | None:
    if backend in (PufferEnv, "PufferEnv"):  # PufferLib's way to say "in this process"
        return Serial
    if isinstance(backend, str):
        if backend.lower() not in _BACKENDS:
            raise InvalidValue(f"unknown backend {backend!r}; {suggestion(backend, _BACKENDS)}")
        return _BACKENDS[backend.lower()]
    if backend is None or backend not in _BACKENDS.values():
        raise InvalidType(f"backend must be a name or a class from puffer.vector, not {backend!r}")
    return backend
