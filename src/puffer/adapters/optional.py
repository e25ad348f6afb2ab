"""The adapters whose libraries are optional, and are imported only when one is asked for."""

import importlib.util
import os
from typing import TYPE_CHECKING, Any, Literal

from puffer.core.vec_env import VecEnv

if TYPE_CHECKING:
    from puffer.adapters.sb3 import StableBaselinesEnv


def to_sb3(envs: VecEnv) -> "StableBaselinesEnv":
    """A vector env as a Stable-Baselines3 `VecEnv` with the env's own spaces, which owns it.

    Each agent of a multi-agent env appears as an env of its own, so all must act on every step.
    """
    _require("stable_baselines3", "to_sb3")
    from puffer.adapters.sb3 import StableBaselinesEnv

    return StableBaselinesEnv(envs)


def to_pettingzoo(
    env: str | os.PathLike[str] | VecEnv,
    *,
    api: Literal["auto", "aec", "parallel"] = "auto",
    render_mode: str | None = None,
    **params: Any,
) -> Any:
    """One Ocean env as a PettingZoo env.

    Args:
        env: An Ocean name, the path of a header, or one such env from `puffer.make`.
        api: "auto" gives an `AECEnv` if the agents take turns, and otherwise a `ParallelEnv`.
        render_mode: None or "rgb_array".
        params: The env's parameters.
    """
    _require("pettingzoo", "to_pettingzoo")
    from puffer.adapters.pettingzoo import adapt

    return adapt(env, api, render_mode, params)


def _require(module: str, adapter: str) -> None:
    if importlib.util.find_spec(module) is None:
        package = module.replace("_", "-")
        raise ModuleNotFoundError(f"{adapter} needs {package}: pip install {package}", name=module)
