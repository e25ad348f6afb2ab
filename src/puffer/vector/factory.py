"""`puffer.make`: sorts its arguments into a recipe and options, and opens the envs."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Never

from puffer.core.recipe import EnvRecipe, EnvSource, Options, VecOptions
from puffer.core.vec_env import VecEnv
from puffer.errors import InvalidType, checked_int, suggestion
from puffer.vector.backends import ocean_reason, open_envs, refuse
from puffer.vector.creators import locate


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
    compile: bool | Literal["auto"] = False,
    **unknown: Never,
) -> VecEnv:
    """Make a vector env: `num_envs` envs that step together.

    Args:
        env: An Ocean name, the path of a C header, a Gymnasium id, "module:Id", "module:callable",
            a callable, or a list with a callable for each env. A callable returns a Gymnasium env,
            a PettingZoo env or a `PufferEnv`, and is given `buf` and `seed` if it has parameters
            with those names.
        num_envs: By default 1, or the length of the list.
        backend: What steps Python envs: a name, or a class from `puffer.vector`. "auto" times a
            spare env to choose between "serial" and "multiprocessing". "ray" also takes Ocean
            envs and compiled ones.
        num_workers: How many processes step Python envs. By default, or with "auto", one for each
            usable core.
        overwork: Whether this machine may have more workers than usable cores.
        threads: How many threads step an Ocean env or a compiled one; on Ray, in each actor.
        batch_size: How many Python envs each `recv` returns, while the others keep stepping.
            "auto" is half of them, or all on backend="serial".
        first_ready: Whether `recv` returns the envs that finish first, rather than those whose
            turn it is. The order is then not reproducible.
        zero_copy: PufferLib's switch. True refuses batches that would need gathering from several
            places; False allows them. Neither changes `copy` or the order.
        seed: For the first reset, if that is given none. None takes one from the system's entropy.
        env_args: For the callable. With a list of callables, it may hold a list for each.
        env_kwargs: For the callable or `gymnasium.make`, or an Ocean env's parameters and data. It
            may be a list with a dict for each Python env.
        copy: Whether results are the caller's to keep. If False they are views that the next step
            overwrites, even inside a tensor made by `torch.as_tensor`.
        timeout: The seconds that one Python env may take over a step or a reset.
        on_failure: What to do when an env raises, dies or times out: "raise" an EnvError, or
            "restart" its worker and truncate that worker's episodes.
        drop: Observation keys to leave out, with dots between nested keys.
        encoders: For an observation key or a class of space: a (space, function) pair that gives
            it a fixed size, a function that returns an array, or a string's size in bytes.
        max_agents: The rows for each PettingZoo env whose population is open-ended.
        action_masks: Whether the env gives action masks. By default its infos show that, or an
            `action_masks` method.
        device: "cuda" or "cuda:N" runs an Ocean env on that GPU, with torch tensors for arrays.
        preprocess: "atari" gives an Atari id its standard wrappers: 4 stacked 84 x 84 grey frames.
        address: For "ray": a cluster's "host:port", "auto" for the one that this machine is part
            of, or "local" to start one. By default, the one that `ray.init` has connected to.
        resources: For "ray": what each actor reserves, such as {"CPU": 2, "GPU": 0.5}.
        compile: Whether to translate an env's Python into C that gives the same bytes.
            True raises CompileError if it cannot be; "auto" then steps it in Python, and says why.
        unknown: Any other keyword is refused. The env's own go in `env_kwargs`.
    """
    arguments = {name: value for name, value in locals().items() if name in ARGUMENTS}
    for key in unknown:
        raise _unknown_argument(key)
    return open_envs(*sort_arguments(locate(env), arguments))


ARGUMENTS = tuple(inspect.signature(make).parameters)[1:-1]  # those between `env` and `unknown`


def sort_arguments(source: EnvSource, arguments: Mapping[str, Any]) -> tuple[EnvRecipe, VecOptions]:
    """Arguments of `make`, as what the env is and where it runs."""
    for key in arguments:
        if key not in ARGUMENTS:
            raise _unknown_argument(key)
    vec = {key: value for key, value in arguments.items() if key in vars(VecOptions())}
    own = {key: value for key, value in arguments.items() if key not in vec}
    return _recipe(source, **own), VecOptions(**vec)


def _recipe(
    source: EnvSource,
    env_args: Any = None,
    env_kwargs: Any = None,
    preprocess: str | None = None,
    **options: Any,
) -> EnvRecipe:
    if source.is_ocean:
        refuse(ocean_reason(source), env_args=env_args or None, **options, preprocess=preprocess)
    if env_args is not None and not isinstance(env_args, list | tuple):
        raise InvalidType(f"env_args must be a list or tuple, not {env_args!r}")
    kwargs = dict(env_kwargs) if isinstance(env_kwargs, Mapping) else env_kwargs
    return EnvRecipe(source, env_args or (), kwargs or {}, preprocess, _options(**options))


def _options(
    drop: Any = None, encoders: Any = None, max_agents: Any = None, action_masks: Any = None
) -> Options:
    if drop is not None and not isinstance(drop, Iterable):
        raise InvalidType(f"drop must be a key or a list of keys, not {drop!r}")
    if encoders is not None and not isinstance(encoders, Mapping):
        raise InvalidType(f"encoders must be a dict from keys to encoders, not {encoders!r}")
    if action_masks is not None and not isinstance(action_masks, bool):
        raise InvalidType(f"action_masks must be True, False or None, not {action_masks!r}")
    return Options(
        (drop,) if isinstance(drop, str) else tuple(drop or ()),
        dict(encoders or {}),
        None if max_agents is None else checked_int("max_agents", max_agents, 1, 2**24),
        action_masks,
    )


def _unknown_argument(key: str) -> TypeError:
    hint = suggestion(key, ARGUMENTS)
    remedy = f"if it is the env's own, pass env_kwargs={{{key!r}: ...}}"
    nearest = f"; or {hint}" if hint.endswith("?") else ""
    return InvalidType(f"make has no argument {key!r}; {remedy}{nearest}")
