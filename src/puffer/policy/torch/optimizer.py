"""Steps a network's weights with Adam or Muon, with all their state on the device."""

import contextlib
import math
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from puffer.config.train import TrainConfig
from puffer.errors import InvalidType, InvalidValue
from puffer.policy.torch.adam import FlatAdam
from puffer.policy.torch.muon import Muon, hidden_matrices

BYTES_A_WEIGHT = 32  # itself, the optimizer's arrays and their temporaries


class FlatOptimizer:
    """Moves a network's parameters into `weights`. `step` reads `gradient`, laid out likewise.

    With one array, the clipping, Adam and a sum over ranks each take one call.
    """

    def __init__(
        self, network: nn.Module, train: TrainConfig, others: dict[str, nn.Parameter] | None = None
    ) -> None:
        every = dict(network.named_parameters()) | (others or {})
        named = {name: p for name, p in every.items() if p.requires_grad}
        for name, parameter in named.items():
            if parameter.dtype != torch.float32:
                raise InvalidType(f"the policy's {name} must be float32, not {parameter.dtype}")
        matrices = hidden_matrices(network) if train.optimizer == "muon" else []
        # Muon's go first, and then the roundest sizes, so that large matrices are aligned.
        order = sorted(named, key=lambda n: (n not in matrices, -math.gcd(named[n].numel(), 64)))
        self._parameters = {name: named[name] for name in order}
        self._nonempty = [p for p in self._parameters.values() if p.numel()]
        self.weights = torch.cat([p.detach().flatten() for p in self._parameters.values()])
        for name, view in self.views(self.weights).items():
            named[name].data = view
        self._addresses = {name: p.data_ptr() for name, p in named.items()}
        self._rnns = [part for part in network.modules() if isinstance(part, nn.RNNBase)]
        self.gradient, self.moment1, self.moment2 = (
            torch.zeros_like(self.weights) for _ in range(3)
        )
        self.learning_rate = self.weights.new_zeros(())
        self.norms = self.weights.new_zeros(())  # their sum: not finite once any was not
        self.steps = self.weights.new_zeros((), dtype=torch.int64)
        self._adam_steps = self.weights.new_zeros(())  # float32, so it stops counting at 2**24
        self._max_norm = self.weights.new_tensor(train.max_grad_norm)

        self._optimizer = self._built(matrices, train)

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        """A flat array as a tensor for each parameter."""
        parts = torch.split(flat, [parameter.numel() for parameter in self._parameters.values()])
        return {
            name: part.view(parameter.shape)
            for (name, parameter), part in zip(self._parameters.items(), parts, strict=True)
        }

    def moments(self) -> dict[str, Tensor]:
        """Views, by their names in a checkpoint's state."""
        return {
            f"optimizer.{moment}.{name}": view
            for moment in ("moment1", "moment2")
            for name, view in self.views(getattr(self, moment)).items()
        }

    @contextlib.contextmanager
    def holding_parameters(self) -> Iterator[None]:
        """For the network's passes. A parameter that left `weights` would silently never learn.

        On a GPU, an RNN's `flatten_parameters` would move its own, and cuDNN advises that call.
        """
        with contextlib.ExitStack() as stack:
            for rnn in self._rnns:
                stack.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", "RNN module weights are not part of single")
                vars(rnn)["flatten_parameters"] = _stay
                stack.callback(vars(rnn).pop, "flatten_parameters")
            yield
        for name, address in self._addresses.items():
            if self._parameters[name].data_ptr() != address:
                raise InvalidValue(
                    f"the policy moved its parameter {name} to other memory, where it would never "
                    "be trained. Change parameters in place, as with `copy_`"
                )

    def backward(self, loss: Tensor) -> None:
        """Set `gradient` to that of a scalar loss."""
        self.backward_from([(loss, None)])

    def backward_from(self, roots: list[tuple[Tensor, Tensor | None]]) -> None:
        """The same, given some results of the network, each with the loss's gradient for it."""
        results, given = zip(*[root for root in roots if root[0].requires_grad], strict=True)
        gradients = torch.autograd.grad(results, self._nonempty, given, materialize_grads=True)
        self.gradient.copy_(torch.cat([gradient.reshape(-1) for gradient in gradients]))

    def step(self) -> None:
        """Clip and descend. A gradient that is not finite counts as 0, and shows in `norms`."""
        norm = torch.linalg.vector_norm(self.gradient)
        self.norms += norm
        self.gradient.mul_(self._max_norm.div(norm + 1e-6).clamp_(max=1)).nan_to_num_(0, 0, 0)
        self.steps += 1
        self._optimizer.step()

    def set_steps(self, steps: int) -> None:
        self.steps.fill_(steps)
        self._adam_steps.fill_(steps)

    def flush_subnormals(self) -> None:
        """A dead unit's moments would decay into subnormals, which many CPUs handle slowly."""
        for moment in (self.moment1, self.moment2):
            moment.masked_fill_(moment.abs() < 1e-30, 0.0)

    def _built(self, names: list[str], train: TrainConfig) -> FlatAdam:
        """An optimizer whose tensors are views of ours. Muon gets the matrices in `names`."""
        flats = self.weights, self.gradient, self.moment1, self.moment2
        parts = [[self.views(flat)[name].flatten(1) for flat in flats] for name in names]
        matrices = [part[0] for part in parts]
        first = sum(matrix.numel() for matrix in matrices)
        rest = [flat[first:] for flat in flats]
        betas = float(train.adam_beta1), float(train.adam_beta2)
        arguments = rest[0], self.learning_rate, betas, train.adam_eps
        optimizer = Muon(matrices, *arguments) if matrices else FlatAdam(*arguments)
        optimizer.state[rest[0]]["step"] = self._adam_steps
        for weights, gradient, moment1, moment2 in (*parts, rest):
            weights.grad = gradient
            optimizer.state[weights].update(exp_avg=moment1, exp_avg_sq=moment2)
        return optimizer


def _stay() -> None:
    """Stands in for `flatten_parameters`."""
