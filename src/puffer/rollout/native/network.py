"""A `NetSpec` as MLPs in C, and their weights by the names that it gives them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from puffer.native._binding import ActorCritic, Mlp, RolloutSpec, Runtime, Tensor
from puffer.native.memory import Heap
from puffer.policy.model import Model, NumpyModel, Outputs, require_finite
from puffer.policy.net_spec import NetSpec, Stack, Tensors
from puffer.policy.normalizer import CLIP, Normalizer

_WHOLE = slice(None)


class NativeMlps:
    """Each stack is an MLP, whose output layer is that stack's heads, one after another.

    Attributes:
        tensors: All of their weights, for an optimizer.
        matrices: Those of them that are hidden layers' weights, and have more than one unit.
    """

    def __init__(self, net: NetSpec, runtime: Runtime) -> None:
        self.tensors: list[Tensor] = []
        self.matrices: list[Tensor] = []
        self._places: dict[str, tuple[Tensor, slice | tuple[int, slice]]] = {}
        self.mlps = {stack: self._add_mlp(net, stack, runtime) for stack in net.stacks}

    def views(self, array_of: Callable[[Tensor], np.ndarray] = lambda t: t.weights) -> Tensors:
        """The weights by name, or else other arrays that have their layout."""
        return {
            name: tensor.unpadded(array_of(tensor))[part]
            for name, (tensor, part) in self._places.items()
        }

    def _add_mlp(self, net: NetSpec, stack: Stack, runtime: Runtime) -> Mlp:
        heads = [head.layer for head in net.heads if head.stack == stack.name]
        sizes = [*(layer.outputs for layer in stack.layers), sum(head.outputs for head in heads)]
        mlp = Mlp(runtime, stack.layers[0].inputs, sizes, net.activation, bool(stack.gates))
        *hidden, output = mlp.layers()
        layers = filter(None, [*stack.layers, stack.gates])
        for layer, (weight, bias) in zip(layers, hidden, strict=True):
            self._name(layer.name, weight, bias, _WHOLE)
            self.tensors += weight, bias
            if layer.outputs > 1:
                self.matrices.append(weight)
        first = 0
        for head in heads:
            self._name(head.name, *output, slice(first, first + head.outputs))
            first += head.outputs
        self.tensors += output
        return mlp

    def _name(self, layer: str, weight: Tensor, bias: Tensor, outputs: slice) -> None:
        self._places[f"{layer}.weight"] = weight, outputs
        self._places[f"{layer}.bias"] = bias, (0, outputs)


class NativeNetwork(NativeMlps):
    """An actor-critic. Its `behaviour` samples from the "action" head, and has a "value" head."""

    def __init__(self, net: NetSpec, spec: RolloutSpec) -> None:
        super().__init__(net, spec.runtime)
        self.normalizer: Normalizer | None = None
        actor, critic = (self.mlps[net.path_to(head)[0]] for head in ("action", "value"))
        self.behaviour = ActorCritic(spec, actor, critic)
        self.tensors.append(log_std := self.behaviour.log_std())
        self._places["log_std"] = log_std, (0, _WHOLE)

    def load(self, model: Model) -> None:
        assign(self.views(), model.weights)
        self.set_normalizer(model.normalizer)

    def set_normalizer(self, normalizer: Normalizer | None) -> None:
        self.normalizer = normalizer
        if normalizer:
            self.behaviour.set_normalizer(*normalizer.coefficients, CLIP)
        else:
            self.behaviour.clear_normalizer()


def behaviour_of(net: NetSpec, spec: RolloutSpec) -> ActorCritic:
    return NativeNetwork(net, spec).behaviour


@dataclass(frozen=True, eq=False)
class NativeModel(NumpyModel):
    """An MLP whose actions come from C. Unlike NumPy's, a row's do not depend on the other rows."""

    isa: int | None = None

    @classmethod
    def of(cls, model: Model) -> Model:
        """`model` itself, unless it is a plain MLP."""
        if type(model) is not NumpyModel or model.net.has_core:
            return model
        isa = Runtime(1, Heap("a policy")).isa
        return cls(model.net, model.spaces, model.weights, model.normalizer, isa)

    def forward(
        self, obs: np.ndarray, state: np.ndarray, heads: Sequence[str] = ("action",)
    ) -> tuple[Outputs, np.ndarray]:
        if tuple(heads) != ("action",):
            return super().forward(obs, state, heads)
        features = np.ascontiguousarray(self.spaces.encode(obs))
        require_finite(features)
        return {"action": self._behaviour.outputs(features)}, state

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.net, self.spaces, self.weights, self.normalizer, self.isa)

    @cached_property
    def _behaviour(self) -> ActorCritic:
        spec = RolloutSpec(
            Runtime(1, Heap("a copy of this policy"), self.isa),
            features=self.spaces.features,
            obs_dtype="float32",
            choices=self.spaces.choices,
            scaling=self.spaces.action_scaling,
            has_action_masks=False,
            num_envs=1,
            agents=1,
            block_envs=None,
        )
        network = NativeNetwork(self.net, spec)
        network.load(self)
        return network.behaviour


def assign(views: Tensors, tensors: Tensors) -> None:
    for name, view in views.items():
        view[...] = tensors[name]
