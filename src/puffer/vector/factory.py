"""`puffer.make`: picks the backend for an env."""

from typing import Any

from puffer.base import VecEnv
from puffer.ocean import catalog


def make(
    env: Any,
    num_envs: int = 1,
    *,
    threads: int | None = None,
    seed: Any = None,
    env_kwargs: dict[str, Any] | None = None,
    copy: bool = True,
) -> VecEnv:
    """Make `num_envs` envs that step together."""
    from puffer.ocean.env import OceanEnv

    return OceanEnv(
        catalog.require(env), num_envs, params=env_kwargs, threads=threads, seed=seed, copy=copy
    )
