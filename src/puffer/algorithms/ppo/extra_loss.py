"""A user's own loss, which the torch learner adds to PPO's. docs/extending.md describes it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from puffer.errors import InvalidType, InvalidValue
from puffer.policy.net_spec import Tensors
from puffer.policy.torch.custom import AsModule, Custom, require_arguments
from puffer.policy.torch.distribution import DistributionFamily
from puffer.policy.torch.inputs import ObservationEncoder
from puffer.policy.torch.networks import Network
from puffer.rollout.torch import gpu

PREFIX = "extra_loss"  # of its names in a run's state


@dataclass(frozen=True)
class LossBatch:
    """The samples of one minibatch. Gradients flow through `logits` and `values`."""

    observations: Any
    next_observations: Any
    actions: Tensor
    action_masks: Tensor | None
    rewards: Tensor
    returns: Tensor
    advantages: Tensor
    logits: Tensor
    values: Tensor


class ExtraLoss:
    """`trained` has the parameters that it adds to the policy's, by their names in the state."""

    def __init__(self, function: Any, network: Network, encoder: ObservationEncoder) -> None:
        self._function, self._encoder = function, encoder
        self._family = DistributionFamily(encoder.spaces, network.log_std)
        self._policy = network.module if isinstance(network, Custom) else AsModule(network, encoder)
        self._module = function.to(encoder.device) if isinstance(function, nn.Module) else None
        require_arguments(function if self._module is None else function.forward, "module", "batch")
        shared = {id(tensor) for tensor in network.state_dict(keep_vars=True).values()}
        own = {} if self._module is None else self._module.state_dict(keep_vars=True)
        self._own = {name: tensor for name, tensor in own.items() if id(tensor) not in shared}
        named = () if self._module is None else self._module.named_parameters()
        self.trained = {f"{PREFIX}.{k}": weight for k, weight in named if k in self._own}
        self._sums = network.log_std.new_zeros(2, dtype=torch.float64)  # of losses, and of calls

    def __call__(self, old: dict[str, Tensor], outputs: Tensor, values: Tensor) -> Tensor:
        """`old` is a minibatch with padding, and the others are the network's results for it."""
        counts = old["counts"].nonzero()[:, 0]
        old, names = {name: array[counts] for name, array in old.items()}, self._encoder.layout()
        shape = (len(counts), *self._encoder.spaces.action_shape)
        batch = LossBatch(
            self._encoder.for_module({name: old[name] for name in names}),
            self._encoder.for_module({name: old[f"next.{name}"] for name in names}),
            self._family.for_env(old).reshape(shape),
            action_masks=old.get("legal"),
            rewards=old["reward"],
            returns=old["target"],
            advantages=old["advantage"],
            logits=outputs[counts],
            values=values[counts],
        )
        loss = self._function(self._policy, batch)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(loss)
            raise InvalidType(f"extra_loss must return a tensor of one number, not {found}")
        if not loss.isfinite():
            raise FloatingPointError(f"extra_loss returned {loss.item()}")
        self._sums += torch.stack([loss.detach().reshape(()), loss.new_ones(())])
        return loss.reshape(())

    def take_mean(self) -> float:
        total, calls = gpu.fetch(self._sums).tolist()
        self._sums.zero_()
        return total / max(calls, 1)

    def tensors(self) -> dict[str, Tensor]:
        """Its module's live weights and buffers, and a mark that the run has such a loss."""
        own = {f"{PREFIX}.{name}": tensor.detach() for name, tensor in self._own.items()}
        return own | {PREFIX: self._sums.new_ones(1)}

    def load_state(self, state: Tensors, to_load: dict[str, Tensor]) -> None:
        """Add its tensors to those that are to be loaded, or take its moments out if it is new."""
        ours, saved = self.tensors(), {name for name in state if name.startswith(f"{PREFIX}.")}
        if not saved:
            for name in self.trained:
                del to_load[f"optimizer.moment1.{name}"], to_load[f"optimizer.moment2.{name}"]
        elif odd := sorted(saved ^ (ours.keys() - {PREFIX})):
            raise InvalidValue(f"the run's extra_loss was another module: only one has {odd[0]}")
        else:
            to_load |= ours
