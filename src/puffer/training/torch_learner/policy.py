"""A trained policy that needs torch, and the way between a network and a checkpoint's tensors."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
import torch

from puffer.errors import checked_int
from puffer.training.policies.architecture import missing_module
from puffer.training.policies.mlp import Tensors
from puffer.training.policies.normalizer import Normalizer
from puffer.training.policies.policy import Policy
from puffer.training.policies.spaces import PolicySpaces
from puffer.training.settings.config import PolicyConfig
from puffer.training.torch_learner.custom import Custom
from puffer.training.torch_learner.inputs import Reader
from puffer.training.torch_learner.networks import Network, Standard


def build_network(reader: Reader, config: PolicyConfig, module: Any, seed: int = 0) -> Network:
    """A network on the default device. It leaves torch's random stream as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Standard(reader, config) if module is None else Custom(reader, config, module)


def require_shapes(network: Network, weights: Tensors) -> None:
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    for name in sorted({*shapes, *weights}):
        if name not in shapes or name not in weights:
            owner = "the network" if name in shapes else "the checkpoint"
            raise ValueError(f"the checkpoint is for another network: only {owner} has {name}")
        if (weights[name].shape or (1,)) != (shapes[name] or (1,)):  # a scalar is stored as [1]
            raise ValueError(
                f"{name} has shape {weights[name].shape} in the checkpoint, "
                f"but {shapes[name]} in the network"
            )


def load_weights(network: Network, weights: Tensors) -> None:
    require_shapes(network, weights)
    for name, tensor in network.state_dict().items():
        tensor.copy_(torch.tensor(weights[name]).reshape(tensor.shape))


class TorchPolicy(Policy):
    """Acts on the CPU. With the "custom" encoder it needs its `module` before it can."""

    def __init__(
        self,
        spaces: PolicySpaces,
        config: PolicyConfig,
        weights: Tensors,
        normalizer: Normalizer | None,
        module: Any = None,
    ) -> None:
        super().__init__(spaces, config, weights, normalizer)
        self._module = module
        self._reader = Reader(spaces, config.encoder, torch.device("cpu"))
        features = (self._reader.features,)
        for array in (normalizer.mean, normalizer.variance) if normalizer else ():
            if array.shape != features:
                raise ValueError(f"the normaliser has shape {array.shape}, not {features}")
        self._reader.set_normalizer(normalizer)

    @classmethod
    def _checked(
        cls,
        spaces: PolicySpaces,
        config: PolicyConfig,
        weights: Tensors,
        normalizer: Normalizer | None,
    ) -> "TorchPolicy":
        """Refuses weights for another network, without allocating what the settings claim."""
        if config.encoder != "custom":
            with torch.device("meta") as meta:
                require_shapes(Standard(Reader(spaces, config.encoder, meta), config), weights)
        return cls(spaces, config, weights, normalizer)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without tensors, which would be shared with a sending process that may then end."""
        parts = self._spaces, self._config, self._weights, self._normalizer, self._module
        return TorchPolicy, parts

    def initial_state(self, n: int) -> np.ndarray:
        return np.zeros((checked_int("n", n, 0), self._network.state_size), np.float32)

    def _with_module(self, module: Any) -> Policy:
        if self._config.encoder != "custom":
            return super()._with_module(module)
        policy = TorchPolicy(self._spaces, self._config, self._weights, self._normalizer, module)
        policy.initial_state(0)  # a module that is missing or does not fit is refused now
        return policy

    @cached_property
    def _network(self) -> Network:
        if self._config.encoder == "custom" and self._module is None:
            raise missing_module()
        network = build_network(self._reader, self._config, self._module)
        if isinstance(network, Custom):  # the caller's module may still be in training
            network = copy.deepcopy(network).cpu()
        load_weights(network, self._weights)
        return network

    @torch.no_grad()
    def _outputs(self, rows: np.ndarray, state: np.ndarray | None, starts: Any) -> np.ndarray:
        network, reader = self._network, self._reader
        memory = self._checked_state(state, starts, len(rows))
        if len(rows) == 0:
            return np.zeros((0, self._spaces.action_outputs), np.float32)
        exact = reader.images or not self._spaces.is_numeric
        typed = np.array(rows, self._spaces.observation_dtype if exact else np.float32, order="C")
        if reader.images and rows.dtype != typed.dtype and not np.array_equal(rows, typed):
            raise ValueError(f"these observations must fit {typed.dtype} exactly")
        inputs, differences = reader.read(torch.from_numpy(typed))
        for row in np.flatnonzero(~np.isfinite(differences.numpy()).all(axis=1)):
            raise ValueError(f"the observation in row {row} is not finite")
        outputs, _, after = network(inputs, torch.from_numpy(memory))
        if state is not None and network.state_size:
            state[...] = after.numpy()
        return outputs.detach().numpy()

    def _checked_state(self, state: Any, starts: Any, count: int) -> np.ndarray:
        """A copy of the state, cleared where episodes start."""
        shape = (count, self._network.state_size)
        if shape[1] == 0:
            return np.zeros(shape, np.float32)
        if not isinstance(state, np.ndarray) or state.dtype != np.float32:
            raise ValueError("this policy is recurrent; pass state=policy.initial_state(n)")
        if state.shape != shape:
            raise ValueError(f"state must have shape {shape}, not {state.shape}")
        clear = np.zeros(count, bool) if starts is None else np.asarray(starts, bool)
        if clear.shape != (count,):
            raise ValueError(f"starts must have shape ({count},), not {clear.shape}")
        return np.where(clear[:, None], np.float32(0), state)
