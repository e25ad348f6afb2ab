"""A model that needs torch, and the way between a network and a checkpoint's tensors."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from puffer.errors import InvalidValue
from puffer.policy.architecture import missing_module
from puffer.policy.model import Model, NumpyModel, Outputs, require_finite
from puffer.policy.net_spec import NetSpec, Tensors
from puffer.policy.normalizer import Normalizer
from puffer.policy.spaces import PolicySpaces
from puffer.policy.torch.custom import Custom
from puffer.policy.torch.inputs import ObservationEncoder
from puffer.policy.torch.networks import Critics, Network, Standard


def build_network(encoder: ObservationEncoder, net: NetSpec, module: Any, seed: int = 0) -> Network:
    """A network on the default device. It leaves torch's random stream as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Standard(encoder, net) if module is None else Custom(encoder, net, module)


def initial_network(
    encoder: ObservationEncoder,
    net: NetSpec,
    module: Any,
    seed: int,
    check: Callable[[Network], None],
) -> Network:
    """On the encoder's device. `check` may refuse it first, before a built-in one is allocated."""
    with torch.device("cpu" if module is not None else "meta"):
        network = build_network(encoder, net, module, seed)
    check(network)
    if module is None:
        network = build_network(encoder, net, None, seed)
    if net.is_native:  # the native learner's first weights
        load_weights(network, net.initial_weights(seed))
    return network.to(encoder.device)


def build_critics(encoder: ObservationEncoder, net: NetSpec, seed: int) -> Critics:
    """Beside a user's own actor, they read images as the built-in network does."""
    if net.encoder == "custom":
        net = replace(net, encoder="fields" if encoder.images else "flat")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        critics = Critics(encoder, net)
    if net.is_native:
        load_weights(critics, net.initial_weights(seed))
    return critics


def model_from(
    network: Network, net: NetSpec, spaces: PolicySpaces, normalizer: Normalizer | None, module: Any
) -> Model:
    """With a copy of the network's weights."""
    weights = {k: v.detach().to("cpu", copy=True).numpy() for k, v in network.state_dict().items()}
    if net.is_native:
        return NumpyModel(net, spaces, weights, normalizer)
    return TorchModel(net, spaces, weights, normalizer, module)


def require_shapes(network: Network, weights: Tensors) -> None:
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    for name in sorted({*shapes, *weights}):
        if name not in shapes or name not in weights:
            owner = "the network" if name in shapes else "the checkpoint"
            raise InvalidValue(f"the checkpoint is for another network: only {owner} has {name}")
        if (weights[name].shape or (1,)) != (shapes[name] or (1,)):  # a scalar is stored as [1]
            raise InvalidValue(
                f"{name} has shape {weights[name].shape} in the checkpoint, "
                f"but {shapes[name]} in the network"
            )


def load_weights(network: Network, weights: Tensors) -> None:
    require_shapes(network, weights)
    for name, tensor in network.state_dict().items():
        tensor.copy_(torch.tensor(weights[name]).reshape(tensor.shape))


@dataclass(frozen=True, eq=False)
class TorchModel(Model):
    """Runs on the CPU. With the "custom" encoder it needs its `module` before it can."""

    module: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """Without tensors, which would be shared with a sending process that may then end."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def require_sound(self) -> None:
        """Refuse tensors for another network, without allocating what `net` claims."""
        with torch.device("meta") as meta:
            encoder = ObservationEncoder(self.spaces, self.net.encoder, meta)
            if self.net.encoder != "custom":
                require_shapes(Standard(encoder, self.net), self.weights)
        for array in (self.normalizer.mean, self.normalizer.variance) if self.normalizer else ():
            if array.shape != (encoder.features,):
                raise InvalidValue(
                    f"the normaliser has shape {array.shape}, not {(encoder.features,)}"
                )

    @cached_property
    def encoder(self) -> ObservationEncoder:
        encoder = ObservationEncoder(self.spaces, self.net.encoder, torch.device("cpu"))
        encoder.set_normalizer(self.normalizer)
        return encoder

    @cached_property
    def network(self) -> Network:
        if self.net.encoder == "custom" and self.module is None:
            raise missing_module()
        network = build_network(self.encoder, self.net, self.module)
        if isinstance(network, Custom):  # the caller's module may still be in training
            network = copy.deepcopy(network).cpu()
        load_weights(network, self.weights)
        return network

    def initial_state(self, rows: int) -> np.ndarray:
        return np.zeros((rows, self.network.state_size), np.float32)

    @torch.no_grad()
    def forward(
        self, obs: np.ndarray, state: np.ndarray, heads: Sequence[str] = ("action",)
    ) -> tuple[Outputs, np.ndarray]:
        network, encoder = self.network, self.encoder
        if len(obs) == 0:
            sizes = {head: self.net.path_to(head)[1].outputs for head in heads}
            return {head: np.zeros((0, size), np.float32) for head, size in sizes.items()}, state
        exact = encoder.images or not self.spaces.is_numeric
        typed = np.array(obs, self.spaces.observation_dtype if exact else np.float32, order="C")
        if encoder.images and obs.dtype != typed.dtype and not np.array_equal(obs, typed):
            raise InvalidValue(f"these observations must fit {typed.dtype} exactly")
        inputs, differences = encoder.read(torch.from_numpy(typed))
        require_finite(differences.numpy())
        outputs, values, after = network(inputs, torch.from_numpy(state.copy()))
        found = {"action": outputs, "value": values[:, None]}
        return {head: found[head].detach().numpy() for head in heads}, after.numpy()

    def with_module(self, module: Any) -> Model:
        if self.net.encoder != "custom":
            return super().with_module(module)
        model = replace(self, module=module)
        model.initial_state(0)  # a module that is missing or does not fit is refused now
        return model
