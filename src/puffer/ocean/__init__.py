"""Ocean: envs written in C, stepped a whole batch at a time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from puffer.errors import InvalidValue
from puffer.ocean import catalog
from puffer.ocean.catalog import names

if TYPE_CHECKING:
    from puffer.core.vec_env import VecEnv

__all__ = ["env_creator", "names"]


def env_creator(name: str) -> "Callable[..., VecEnv]":
    """A function that makes a built-in env: `env_creator("cartpole")(num_envs=1024)`.

    It takes `num_envs`, `seed`, `threads` and `copy` as `puffer.make` does, and the env's
    parameters as further keywords. PufferLib's `buf` can only be None.
    """
    name = catalog.require(name)

    def create(
        num_envs: int = 1,
        *,
        seed: Any = None,
        threads: int | None = None,
        copy: bool = True,
        buf: None = None,
        **params: Any,
    ) -> "VecEnv":
        from puffer.ocean.env import OceanEnv

        if buf is not None:
            raise InvalidValue(
                f"{name} keeps its own arrays, so leave out buf; for many envs in one batch, "
                f'use puffer.make("{name}", num_envs)'
            )
        return OceanEnv(name, num_envs, params=params, threads=threads, seed=seed, copy=copy)

    return create
