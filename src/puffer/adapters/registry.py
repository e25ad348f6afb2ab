"""Puts Ocean's single-agent envs in Gymnasium's registry, without importing Gymnasium early."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def register_on_import() -> None:
    """Register the envs now if Gymnasium is loaded, and otherwise as soon as it is."""
    if sys.modules.get("gymnasium"):
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _Watcher())


def _register(gymnasium: ModuleType) -> None:
    from puffer.ocean import catalog

    for name in catalog.names():
        env_id = f"puffer/{name}-v0"
        if env_id in gymnasium.registry or catalog.defines(catalog.header(name), "ENV_AGENTS"):
            continue
        gymnasium.register(
            env_id,
            entry_point="puffer.adapters.ocean:OceanGymEnv",
            vector_entry_point="puffer.adapters.ocean:make_vector",
            kwargs={"name": name},
        )


class _Watcher:
    """An import finder that leaves the finding to the others, and hooks Gymnasium's loader."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "gymnasium":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                loader: Any = _Loader(spec.loader)
                spec.loader = spec.loader and loader
                return spec
        return None


class _Loader:
    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._own
        self._own.exec_module(module)
        _register(module)
