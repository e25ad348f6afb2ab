"""`puffer.make`: picks the backend for an env."""

import inspect
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Never

from puffer.base import VecEnv
from puffer.emulation.group import Creator
from puffer.emulation.puffer_env import PufferEnv
from puffer.emulation.structure import Options
from puffer.errors import checked_int, suggestion
from puffer.machine import usable_cores
from puffer.ocean import catalog
from puffer.vector.auto import on_workers
from puffer.vector.batching import batching, unless_auto
from puffer.vector.creators import resolve
from puffer.vector.multiprocessing import Multiprocessing
from puffer.vector.preprocessing import preprocessed
from puffer.vector.ray.backend import Ray
from puffer.vector.serial import Serial

_BACKENDS: dict[str, type[VecEnv] | None] = {
    "auto": None,
    "serial": Serial,
    "multiprocessing": Multiprocessing,
    "ray": Ray,
}


def make(
    env: Any,
    num_envs: int | None = None,
    *,
    backend: str | type = "auto",
    num_workers: int | Literal["auto"] | None = None,
    overwork: bool = True,
    threads: int | None = None,
    batch_size: int | Literal["auto"] | None = None,
    first_ready: bool = False,
    zero_copy: bool | None = None,
    seed: Any = None,
    env_args: Sequence[Any] | None = None,
    env_kwargs: Any = None,
    copy: bool = True,
    timeout: float | None = None,
    on_failure: str = "raise",
    drop: str | Iterable[Any] | None = None,
    encoders: Mapping[Any, Any] | None = None,
    max_agents: int | None = None,
    action_masks: bool | None = None,
    device: Any = None,
    preprocess: str | None = None,
    address: str | None = None,
    resources: Mapping[str, float] | None = None,
    **unknown: Never,
) -> VecEnv:
    """Make `num_envs` envs that step together.

    Args:
        env: An Ocean name, the path of a C header, a Gymnasium id, "module:Id", "module:callable",
            a callable, or a list with a callable for each env. A callable returns a Gymnasium env,
            a PettingZoo env or a `PufferEnv`, and is given `buf` and `seed` if it has parameters
            with those names.
        num_envs: By default 1, or the length of the list.
        backend: What steps Python envs: a name, or a class from `puffer.vector`. "auto" times a
            spare env to choose between "serial" and "multiprocessing".
        num_workers: How many processes step Python envs. By default, or with "auto", one for each
            usable core.
        overwork: Whether this machine may have more workers than usable cores.
        threads: How many threads step an Ocean env.
        batch_size: How many Python envs each `recv` returns, while the others go on stepping.
            "auto" is half of them, or all on backend="serial".
        first_ready: Whether `recv` returns the envs that finish first, rather than those whose
            turn it is. The order is then not reproducible.
        zero_copy: PufferLib's switch. True refuses batches that would need gathering from several
            places; False turns `first_ready` on wherever it applies. Neither changes `copy`.
        seed: For the first reset, if that is given none. None takes one from the system's entropy.
        env_args: For the callable. With a list of callables, it may hold a list for each.
        env_kwargs: For the callable or `gymnasium.make`, or an Ocean env's parameters. It may be
            a list with a dict for each Python env.
        copy: Whether results are the caller's to keep. If False they are views that the next step
            overwrites, even inside a tensor made by `torch.as_tensor`.
        timeout: The seconds that one Python env may take over a step or a reset.
        on_failure: What to do when an env raises, dies or times out: "raise" an EnvError, or
            "restart" its worker and truncate that worker's episodes.
        drop: Observation keys to leave out, with dots between nested keys.
        encoders: For an observation key or a class of space: a (space, function) pair that gives
            it a fixed size, a function that returns an array, or a string's size in bytes.
        max_agents: The rows for each PettingZoo env whose population is open-ended.
        action_masks: Whether the env gives action masks. By default this is found out.
        device: "cuda" or "cuda:N" runs an Ocean env on that GPU, with torch tensors for arrays.
        preprocess: "atari" gives an Atari id its standard wrappers: 4 stacked 84 x 84 grey frames.
        address: For "ray": a cluster's "host:port", "auto" for the one that this machine is part
            of, or "local" to start one. By default, the one that `ray.init` has connected to.
        resources: For "ray": what each actor reserves, such as {"CPU": 2, "GPU": 0.5}.
        unknown: Any other keyword is refused. The env's own go in `env_kwargs`.
    """
    for key in unknown:
        raise _unknown_argument(key)
    chosen = _backend_class(backend)
    if chosen is not Ray:
        _refuse('it is for backend="ray"', address=address, resources=resources)
    num_workers = unless_auto(num_workers)
    for_workers = _given(
        address=address,
        resources=resources,
        num_workers=num_workers,
        first_ready=first_ready or None,
        timeout=timeout,
        on_failure=None if on_failure == "raise" else on_failure,
    )
    gpu = None if str(device) == "cpu" else device
    if catalog.locate(env):
        _refuse(
            f"{env} is an Ocean env, which runs in C on `threads` threads",
            backend=None if chosen in (None, Serial) else backend,
            batch_size=None if batch_size == (num_envs or 1) else unless_auto(batch_size),
            **for_workers,
            env_args=env_args or None,
            drop=drop,
            encoders=encoders,
            max_agents=max_agents,
            action_masks=action_masks,
            preprocess=preprocess,
        )
        if chosen is Serial and threads is None and gpu is None:
            threads = 1
        count = 1 if num_envs is None else num_envs
        return _start_ocean(env, count, threads, gpu, params=env_kwargs, seed=seed, copy=copy)
    options = _options(drop, encoders, max_agents, action_masks)
    name, creators = resolve(env, num_envs, env_args, env_kwargs)
    if preprocess is not None:
        creators = preprocessed(creators, preprocess)
    _refuse(
        f"{name} is a Python env, which runs on `num_workers` processes",
        threads=threads,
        device=gpu,
    )
    batch_size, first_ready = batching(
        len(creators), batch_size, first_ready, zero_copy, may_overlap=chosen is not Serial
    )
    for_workers |= _given(first_ready=first_ready or None)
    most_workers = len(creators) if overwork else usable_cores()
    settings = {"options": options, "seed": seed, "copy": copy, "batch_size": batch_size}
    envs = _start(chosen, name, creators, settings, for_workers, most_workers)
    envs._preprocess = preprocess
    return envs


ARGUMENTS = tuple(inspect.signature(make).parameters)[1:-1]  # those between `env` and `unknown`


def _unknown_argument(key: str) -> TypeError:
    hint = suggestion(key, ARGUMENTS)
    remedy = f"if it is the env's own, pass env_kwargs={{{key!r}: ...}}"
    nearest = f"; or {hint}" if hint.endswith("?") else ""
    return TypeError(f"make has no argument {key!r}; {remedy}{nearest}")


def _start_ocean(env: Any, count: int, threads: int | None, gpu: Any, **settings: Any) -> VecEnv:
    from puffer.ocean import cuda
    from puffer.ocean.definition import Definition
    from puffer.ocean.env import OceanEnv

    if gpu is None:
        return OceanEnv(Definition.load(env), count, threads=threads, **settings)
    _refuse("a GPU has a thread for each env", threads=threads)
    return cuda.make(Definition.load(env), count, gpu, **settings)


def _start(
    backend: type[VecEnv] | None,
    name: str,
    creators: Sequence[Creator],
    settings: dict[str, Any],
    for_workers: dict[str, Any],
    most_workers: int,
) -> VecEnv:
    """Start Python envs on `backend`, or on the one that suits them if that is None."""
    if backend is Serial:
        workers = checked_int("num_workers", for_workers.pop("num_workers", 1))
        _refuse('it needs workers, and backend="serial" has none', **for_workers)
        if workers > 1:  # the results are the same, so this is no reason to stop
            warnings.warn(f'num_workers={workers} is unused by backend="serial"', stacklevel=3)
    elif backend is Ray:
        return Ray(name, creators, **settings, **for_workers)
    elif backend is Multiprocessing or for_workers:
        workers = min(checked_int("num_workers", for_workers.get("num_workers", 1)), len(creators))
        if workers > most_workers:
            raise ValueError(f"overwork=False allows {most_workers} workers here, not {workers}")
        return Multiprocessing(name, creators, **settings, **for_workers)
    elif envs := on_workers(name, creators, most_workers, settings):
        return envs
    return Serial(name, creators, **settings)


def _backend_class(backend: Any) -> type[VecEnv] | None:
    if backend in (PufferEnv, "PufferEnv"):  # PufferLib's way to say "in this process"
        return Serial
    if isinstance(backend, str):
        if backend.lower() not in _BACKENDS:
            raise ValueError(f"unknown backend {backend!r}; {suggestion(backend, _BACKENDS)}")
        return _BACKENDS[backend.lower()]
    if backend is None or backend not in _BACKENDS.values():
        raise TypeError(f"backend must be a name or a class from puffer.vector, not {backend!r}")
    return backend


def _options(drop: Any, encoders: Any, max_agents: Any, action_masks: Any) -> Options:
    if drop is not None and not isinstance(drop, Iterable):
        raise TypeError(f"drop must be a key or a list of keys, not {drop!r}")
    if encoders is not None and not isinstance(encoders, Mapping):
        raise TypeError(f"encoders must be a dict from keys to encoders, not {encoders!r}")
    if action_masks is not None and not isinstance(action_masks, bool):
        raise TypeError(f"action_masks must be True, False or None, not {action_masks!r}")
    return Options(
        (drop,) if isinstance(drop, str) else tuple(drop or ()),
        dict(encoders or {}),
        None if max_agents is None else checked_int("max_agents", max_agents, 1, 2**24),
        action_masks,
    )


def _given(**arguments: Any) -> dict[str, Any]:
    return {argument: value for argument, value in arguments.items() if value is not None}


def _refuse(reason: str, **arguments: Any) -> None:
    for argument, value in _given(**arguments).items():
        raise ValueError(f"{argument}={value!r} does not apply: {reason}")
