"""Adam and Muon over one flat array of weights, with all their state on the device."""

import math

import torch
from torch import Tensor, nn

from puffer.training.settings.config import TrainConfig
from puffer.training.torch_learner.networks import Network

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Muon's quintic, by Keller Jordan
_ADAM_STEP_SIZE = 0.2  # the usual root mean square of Adam's step, which Muon's is scaled to


class Optimizer:
    """Moves the network's parameters into `weights`. `step` reads `gradient`, laid out likewise."""

    def __init__(self, network: Network, train: TrainConfig) -> None:
        self._train = train
        named = [(name, p) for name, p in network.named_parameters() if p.requires_grad]
        # The roundest sizes go first, so that large matrices start on aligned addresses.
        self.parameters = dict(sorted(named, key=lambda item: -math.gcd(item[1].numel(), 64)))
        for name, parameter in named:
            if parameter.dtype != torch.float32:
                raise TypeError(f"the policy's {name} must be float32, not {parameter.dtype}")
        self.weights = torch.cat([p.detach().flatten() for p in self.parameters.values()])
        for name, view in self.views(self.weights).items():
            self.parameters[name].data = view
        self.gradient, self.moment1, self.moment2, self._direction = (
            torch.zeros_like(self.weights) for _ in range(4)
        )
        self.learning_rate = self.weights.new_zeros(())
        self.steps = self.weights.new_zeros((), dtype=torch.float64)
        self.norms = self.weights.new_zeros(())  # their sum: not finite once any was not
        self._betas = self.steps.new_tensor([train.adam_beta1, train.adam_beta2])
        views = [self.views(flat) for flat in (self.gradient, self.moment1, self._direction)]
        self._matrices = [
            [view[name].flatten(1) for view in views]
            for name in (_hidden_matrices(network) if train.optimizer == "muon" else [])
            if name in self.parameters
        ]

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        """A flat array as a tensor for each parameter."""
        parts = torch.split(flat, [parameter.numel() for parameter in self.parameters.values()])
        return {
            name: part.view(parameter.shape)
            for (name, parameter), part in zip(self.parameters.items(), parts, strict=True)
        }

    def step(self) -> None:
        train, gradient = self._train, self.gradient
        norm = torch.linalg.vector_norm(gradient)
        self.norms += norm
        gradient.mul_((train.max_grad_norm / (norm + 1e-6)).clamp_(max=1)).nan_to_num_(0, 0, 0)
        self.steps += 1
        correction1, correction2 = (1 - self._betas**self.steps).float().unbind()
        self.moment1.lerp_(gradient, 1 - train.adam_beta1)
        self.moment2.mul_(train.adam_beta2).addcmul_(gradient, gradient, value=1 - train.adam_beta2)
        spread = (self.moment2 / correction2).sqrt_().add_(train.adam_eps).mul_(correction1)
        torch.div(self.moment1, spread, out=self._direction)
        for own, momentum, direction in self._matrices:
            size = _ADAM_STEP_SIZE * math.sqrt(max(own.shape))
            torch.mul(orthogonalised(own.lerp(momentum, train.adam_beta1)), size, out=direction)
        self.weights.addcmul_(self._direction, self.learning_rate, value=-1)

    def flush_subnormals(self) -> None:
        """A dead unit's moments would decay into subnormals, which many CPUs handle slowly."""
        for moment in (self.moment1, self.moment2):
            moment.masked_fill_(moment.abs() < 1e-30, 0.0)


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x = matrix / (torch.linalg.vector_norm(matrix) + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _hidden_matrices(network: Network) -> list[str]:
    """The weights that Muon suits: matrices, but not embeddings, heads or single rows."""
    tables = {id(part.weight) for part in network.modules() if isinstance(part, nn.Embedding)}
    return [
        name
        for name, weight in network.named_parameters()
        if weight.ndim >= 2 and len(weight) > 1 and id(weight) not in tables and "head" not in name
    ]
