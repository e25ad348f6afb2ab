"""Puffer: a vectorized environment engine and PPO trainer for reinforcement learning.

The public names are those in `__all__`, here and in `puffer.ocean`, `puffer.vector` and
`puffer.emulation`. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from puffer.adapters import registry as _registry
from puffer.errors import EnvError, UsageError

if TYPE_CHECKING:
    from puffer import emulation, ocean, vector
    from puffer.adapters.gymnasium_vector import to_gymnasium
    from puffer.adapters.optional import to_pettingzoo, to_sb3
    from puffer.base import VecEnv
    from puffer.emulation.puffer_env import PufferEnv
    from puffer.training.learning.loop import Progress
    from puffer.training.policies.policy import Policy
    from puffer.training.running.api import train
    from puffer.training.running.result import Run
    from puffer.training.scoring.evaluation import evaluate, load
    from puffer.training.scoring.results import Evaluation, Match
    from puffer.vector import make

__version__ = "0.1.0"
__all__ = [
    "EnvError",
    "Evaluation",
    "Match",
    "Policy",
    "Progress",
    "PufferEnv",
    "Run",
    "UsageError",
    "VecEnv",
    "emulation",
    "evaluate",
    "load",
    "make",
    "ocean",
    "to_gymnasium",
    "to_pettingzoo",
    "to_sb3",
    "train",
    "vector",
]

# Loaded on first use, so that `puffer --help` does not wait for NumPy and Gymnasium.
_HOMES = {
    "Policy": "training.policies.policy",
    "Progress": "training.learning.loop",
    "Run": "training.running.result",
    "Evaluation": "training.scoring.results",
    "Match": "training.scoring.results",
    "evaluate": "training.scoring.evaluation",
    "load": "training.scoring.evaluation",
    "train": "training.running.api",
    "PufferEnv": "emulation.puffer_env",
    "VecEnv": "base",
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
