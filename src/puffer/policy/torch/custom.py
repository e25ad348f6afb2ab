"""Fits a user's `nn.Module` to the learner. docs/policies.md describes the interface."""

import copy
import inspect
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from puffer.errors import InvalidType, InvalidValue, checked_int
from puffer.policy.net_spec import NetSpec
from puffer.policy.torch.cores import SequenceMask
from puffer.policy.torch.inputs import Inputs, ObservationEncoder, module_shape
from puffer.policy.torch.networks import Network, no_values
from puffer.util.modules import import_user_module


class Custom(Network):
    """`source` is a module, a callable that makes one, or the "module:name" of either."""

    def __init__(self, encoder: ObservationEncoder, net: NetSpec, source: Any) -> None:
        super().__init__(encoder, net)
        self._encoder, self._outputs = encoder, net.path_to("action")[1].outputs
        self._needs_values = len(net.heads) > 1
        fields = encoder.spaces.fields
        module = _imported(source) if isinstance(source, str) else source
        if callable(module) and not isinstance(module, nn.Module):
            require_arguments(module, "shape", "outputs")
            shapes = self._encoder.nested([module_shape(field) for field in fields])
            module = module(shapes, self._outputs)
        if not isinstance(module, nn.Module):
            raise InvalidType(
                "policy must be a dict of [policy] settings, a torch.nn.Module or a callable that "
                f"makes one, but it gave {module!r}"
            )
        self.module = module
        self.state_size = checked_int("state_size", getattr(module, "state_size", 0), 0)
        require_arguments(module.forward, "obs", *["state"] * bool(self.state_size))
        if next(module.parameters(), None) is None:
            raise InvalidValue(f"the policy {type(module).__name__} has no parameters to train")
        # Dropout and batch statistics would make an update disagree with its own rollout.
        module.eval()
        for part in module.modules():
            if isinstance(part, nn.RNNBase) and not part.dropout:
                part.train()  # cuDNN has no backward pass otherwise

    def forward(
        self, inputs: Inputs, state: Tensor, sequences: SequenceMask | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        obs = self._encoder.for_module(inputs)
        fields = [*obs.values()] if isinstance(obs, dict) else [obs]
        if sequences is None:
            return self._step(fields, state)
        steps, results = list(zip(*map(sequences.split, fields), strict=True)), []

        def advance(step: int, before: Tensor) -> Tensor:
            results.append(self._step(list(steps[step]), before))
            return results[-1][2]

        state = sequences.unroll(advance, state)[-1]
        outputs, values, _ = zip(*results, strict=True)
        return torch.cat(outputs), torch.cat(values), state

    def _step(self, fields: list[Tensor], state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count = len(fields[0])
        shapes = {"outputs": (count, self._outputs), "values": (count,)}
        if self.state_size:
            shapes["state"] = (count, self.state_size)
        results = self.module(self._encoder.nested(fields), *([state] if self.state_size else []))
        name = type(self.module).__name__
        if isinstance(results, Tensor) and results.ndim == 2 and not self._needs_values:
            results = results, no_values(results)
        if not (
            isinstance(results, tuple | list)
            and len(results) == len(shapes)
            and all(isinstance(result, Tensor) for result in results)
        ):
            raise InvalidType(f"{name}.forward must return the tensors ({', '.join(shapes)})")
        outputs, values, *after = results
        values = values.squeeze(1) if values.shape == (count, 1) else values
        for (what, shape), result in zip(shapes.items(), (outputs, values, *after), strict=True):
            if result.shape != shape:
                raise InvalidValue(
                    f"{name} returned {what} of shape {tuple(result.shape)} for {count} "
                    f"observations, but they must have shape {shape}"
                )
        return outputs.float(), values.float(), after[0].float() if after else state


class AsModule(nn.Module):
    """The built-in network, with the interface of a user's module."""

    def __init__(self, network: Network, encoder: ObservationEncoder) -> None:
        super().__init__()
        self.network, self.state_size, self._encoder = network, network.state_size, encoder

    def forward(self, obs: Any, state: Tensor | None = None) -> tuple[Tensor, ...]:
        inputs = self._encoder.from_module(obs)
        if state is None:
            state = inputs["features"].new_zeros((len(inputs["features"]), self.state_size))
        return self.network(inputs, state)[: 3 if self.state_size else 2]


def require_arguments(function: Any, *names: str) -> None:
    try:
        inspect.signature(function).bind(*names)
    except ValueError:  # compiled code may have no signature to check
        return
    except TypeError as error:
        name = getattr(function, "__qualname__", "the policy")
        raise InvalidType(f"{name} must take ({', '.join(names)}): {error}") from None


def _imported(name: str) -> Any:
    module_name, _, member = name.partition(":")
    if not module_name or not member or module_name.startswith("."):
        raise InvalidValue(f"unknown policy {name!r}; the form is my_package:MyModule")
    module = import_user_module(module_name, f"policy {name!r}")
    try:
        found = reduce(getattr, member.split("."), module)
    except AttributeError as error:
        raise InvalidValue(f"cannot import the policy {name!r}: {error}") from None
    # Training changes a module in place, and the next seed in this process must start afresh.
    return copy.deepcopy(found) if isinstance(found, nn.Module) else found
