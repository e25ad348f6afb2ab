"""Puffer: a vectorized environment engine and trainer for reinforcement learning.

The public names are those in `__all__`, here and in `puffer.ocean`, `puffer.vector`,
`puffer.emulation` and `puffer.pytorch`. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from puffer.adapters import registry as _registry
from puffer.errors import CompileError, EnvError, UsageError

if TYPE_CHECKING:
    from puffer import emulation, ocean, vector
    from puffer.adapters.gymnasium_vector import to_gymnasium
    from puffer.adapters.optional import to_pettingzoo, to_sb3
    from puffer.core.vec_env import VecEnv
    from puffer.core.vec_wrapper import VecWrapper
    from puffer.emulation.clip_action import ClipAction
    from puffer.emulation.episode_stats import EpisodeStats
    from puffer.emulation.old_gym import GymToGymnasium
    from puffer.emulation.puffer_env import PufferEnv
    from puffer.policy.policy import Policy
    from puffer.runs.progress import Progress
    from puffer.training.api import train
    from puffer.training.evaluation import evaluate, load
    from puffer.training.outputs import export, plot
    from puffer.training.result import Run
    from puffer.training.scores import Evaluation, Match
    from puffer.vector import make

__version__ = "0.1.0"
__all__ = [
    "ClipAction",
    "CompileError",
    "EnvError",
    "EpisodeStats",
    "Evaluation",
    "GymToGymnasium",
    "Match",
    "Policy",
    "Progress",
    "PufferEnv",
    "Run",
    "UsageError",
    "VecEnv",
    "VecWrapper",
    "emulation",
    "evaluate",
    "export",
    "load",
    "make",
    "ocean",
    "plot",
    "to_gymnasium",
    "to_pettingzoo",
    "to_sb3",
    "train",
    "vector",
]

# Loaded on first use, so that `puffer --help` does not wait for NumPy and Gymnasium.
_HOMES = {
    "Policy": "policy.policy",
    "Progress": "runs.progress",
    "Run": "training.result",
    "Evaluation": "training.scores",
    "Match": "training.scores",
    "evaluate": "training.evaluation",
    "load": "training.evaluation",
    "train": "training.api",
    "PufferEnv": "emulation.puffer_env",
    "ClipAction": "emulation.clip_action",
    "EpisodeStats": "emulation.episode_stats",
    "GymToGymnasium": "emulation.old_gym",
    "VecEnv": "core.vec_env",
    "VecWrapper": "core.vec_wrapper",
    "export": "training.outputs",
    "plot": "training.outputs",
    "make": "vector",
    "to_gymnasium": "adapters.gymnasium_vector",
    "to_pettingzoo": "adapters.optional",
    "to_sb3": "adapters.optional",
}

_registry.register_on_import()


def _load(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'puffer' has no attribute {name!r}")
    if name not in _HOMES:
        return import_module(f"puffer.{name}")
    value = globals()[name] = getattr(import_module(f"puffer.{_HOMES[name]}"), name)
    return value


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted({*__all__, "__version__"})
