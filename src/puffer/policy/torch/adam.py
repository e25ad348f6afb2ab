"""torch's fused Adam, for one flat array of weights that autograd does not track."""

import torch
from torch import Tensor
from torch.optim.adam import adam

_OPTIONS = ("lr", "eps", "weight_decay", "amsgrad", "maximize", "fused", "capturable")


class FlatAdam(torch.optim.Adam):
    """Its `step` calls the kernel without the checks, hooks and profiler mark of `Adam.step`.

    With those, training a 64 x 64 MLP on one CPU thread takes 4% longer, at minibatches of 1,024.
    The rate is a tensor, so that a schedule needs no new CUDA graph.
    """

    def __init__(self, weights: Tensor, lr: Tensor, betas: tuple[float, float], eps: float) -> None:
        group = {"params": [weights], "lr": lr}  # as an argument, `lr` would be read by the host
        super().__init__([group], betas=betas, eps=eps, fused=True, capturable=weights.is_cuda)
        self.state[weights].update(
            step=weights.new_zeros(()),
            exp_avg=torch.zeros_like(weights),
            exp_avg_sq=torch.zeros_like(weights),
        )

    def step(self) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        (weights,), (beta1, beta2) = group["params"], group["betas"]
        state, options = self.state[weights], {key: group[key] for key in _OPTIONS}
        moments = [state["exp_avg"]], [state["exp_avg_sq"]]
        adam(
            [weights],
            [weights.grad],
            *moments,
            [],
            [state["step"]],
            beta1=beta1,
            beta2=beta2,
            **options,
        )

    step.hooked = True  # type: ignore[attr-defined]  # or torch would wrap it
