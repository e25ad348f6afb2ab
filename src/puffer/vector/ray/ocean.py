"""Ocean envs on the nodes of a Ray cluster."""

from dataclasses import replace
from typing import Any

from puffer.core.recipe import EnvRecipe, VecOptions
from puffer.ocean.common import OceanParameters
from puffer.ocean.parameters import Parameters
from puffer.vector.ray.backend import RayEngine
from puffer.vector.ray.openers import OceanOpener


class RayOceanEngine(OceanParameters, RayEngine):
    """`vec` is as `open_envs` has settled it."""

    def __init__(self, recipe: EnvRecipe, vec: VecOptions) -> None:
        self.definition = definition = recipe.source.definition
        values = definition.values(recipe.kwargs)
        no_creators: list[Any] = [None] * len(vec.seed)
        RayEngine.__init__(self, replace(recipe, kwargs=values), no_creators, vec)
        self.structure = None  # type: ignore[assignment]
        if self.batch_size == self.num_envs:  # as in one process, so that the weights are the same
            self.block_envs = definition.shape(values)["block_envs"]

    @property
    def why_no_snapshot(self) -> str:
        return f"{self.name} envs have no snapshots while they are on Ray"

    def _opener(self, recipe: EnvRecipe, vec: VecOptions) -> OceanOpener:
        return OceanOpener.of(recipe, self.threads)

    def _change(self, name: str, parameters: Parameters) -> None:
        firsts = [shard.envs.start for shard in self.pool.shards]
        RayEngine.set_attr(self, name, parameters.own.get(name, parameters.shared[name]), firsts)
