"""What an actor's worker calls to make envs that run as C: Ocean's, or compiled ones."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from puffer.core.engine import Engine
from puffer.core.recipe import EnvRecipe, EnvSource, VecOptions
from puffer.core.vec_env import engine_of
from puffer.emulation.group import Creator
from puffer.ocean import catalog


@dataclass(frozen=True)
class OceanOpener:
    """A user's header travels as text, with those that it includes, and each node builds it."""

    name: str
    sources: dict[str, bytes]  # by relative path, the header first; none for a built-in env
    values: dict[str, Any]
    threads: int

    @classmethod
    def of(cls, recipe: EnvRecipe, threads: int) -> "OceanOpener":
        from puffer.ocean.compile import own_sources

        definition, sources = recipe.source.definition, {}
        if not catalog.find(definition.name):
            paths = own_sources(definition.header)
            root = os.path.commonpath([path.parent for path in paths])
            sources = {str(path.relative_to(root)): path.read_bytes() for path in paths}
        return cls(definition.name, sources, dict(recipe.kwargs), threads)

    def __call__(self, creators: Sequence[Creator], envs: range, seeds: np.ndarray) -> Engine:
        from puffer.ocean.definition import Definition
        from puffer.ocean.env import OceanEngine

        with tempfile.TemporaryDirectory(prefix="puffer-") as folder:
            paths = [Path(folder, name) for name in self.sources]
            for path, text in zip(paths, self.sources.values(), strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text)
            definition = Definition.load(paths[0] if paths else self.name)
        definition.name = self.name
        return OceanEngine(definition, len(envs), self.values, self.threads)


@dataclass(frozen=True)
class CompiledOpener:
    """Each node builds the env, or finds it in its own cache. "auto" may decline, with None."""

    recipe: EnvRecipe
    compile: bool | str
    threads: int

    @classmethod
    def of(cls, recipe: EnvRecipe, vec: VecOptions, threads: int) -> "CompiledOpener":
        saved = recipe.record()  # it keys the cache; the creators have their own arguments
        bare = EnvRecipe(EnvSource(saved.name), kwargs=saved.parameters, options=recipe.options)
        return cls(bare, vec.compile, threads)

    def __call__(
        self, creators: Sequence[Creator], envs: range, seeds: np.ndarray
    ) -> Engine | None:
        from puffer.vector.compiled.opening import open_compiled

        vec = VecOptions(
            batch_size=len(envs), seed=seeds, compile=self.compile, threads=self.threads
        )
        made = open_compiled(self.recipe, creators, vec, None, envs.start)
        return engine_of(made) if made else None
