"""Muon, which torch 2.7 does not have."""

import math

import torch
from torch import Tensor, nn

from puffer.policy.torch.adam import FlatAdam

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Muon's quintic, by Keller Jordan
_ADAM_STEP_SIZE = 0.2  # the usual root mean square of Adam's step, which Muon's is scaled to


class Muon(FlatAdam):
    """Steps `matrices` along their orthogonalised Nesterov momentum, and `weights` with Adam."""

    def __init__(
        self,
        matrices: list[Tensor],
        weights: Tensor,
        lr: Tensor,
        betas: tuple[float, float],
        eps: float,
    ) -> None:
        super().__init__(weights, lr, betas, eps)
        self.add_param_group({"params": matrices, "lr": lr})
        for matrix in matrices:
            self.state[matrix].update(
                exp_avg=torch.zeros_like(matrix), exp_avg_sq=torch.zeros_like(matrix)
            )

    def step(self) -> None:  # type: ignore[override]
        super().step()
        group = self.param_groups[1]
        beta1, beta2 = group["betas"]
        for matrix in group["params"]:
            gradient, state = matrix.grad, self.state[matrix]
            average = state["exp_avg"].lerp_(gradient, 1 - beta1)
            # Only checkpoints read it. They hold both moments of every weight.
            state["exp_avg_sq"].lerp_(gradient.square(), 1 - beta2)
            direction = orthogonalised(gradient.lerp(average, beta1))
            size = _ADAM_STEP_SIZE * math.sqrt(max(matrix.shape))
            matrix.addcmul_(direction, group["lr"], value=-size)

    step.hooked = True  # type: ignore[attr-defined]


def hidden_matrices(network: nn.Module) -> list[str]:
    """The trained weights that Muon suits: matrices, but not embeddings, heads or single rows."""
    tables = {id(part.weight) for part in network.modules() if isinstance(part, nn.Embedding)}
    return [
        name
        for name, weight in network.named_parameters()
        if weight.requires_grad and weight.ndim >= 2 and len(weight) > 1
        if id(weight) not in tables and "head" not in name
    ]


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
